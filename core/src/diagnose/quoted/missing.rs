//! A library was not found. The log says which, and its name says what to install.

use itertools::Itertools;

use crate::catalog;
use crate::diagnose::{Diagnosis, Remedy, names, not_installed, subject};
use crate::logs::{Log, LoggedHost};
use crate::model::{Code, CudaVersion, Finding, Fix, Request, Severity, Soname, Status, prose};

/// One finding for the driver, one for CUDA and one for the rest. `all` has what loaded too.
pub(super) fn find<'a>(log: &Log, all: &[Request], open: &[&'a Request]) -> Vec<Diagnosis<'a>> {
    let setting = log.host();
    let missing =
        open.iter().copied().filter(|it| it.status == Status::Missing && it.harmless.is_none());
    let kind =
        |it: &&Request| (!catalog::is_driver(&it.name), !catalog::is_cuda(&it.name), it.uncertain);
    let diagnose = |((is_other, is_foreign, is_uncertain), requests): (_, Vec<&'a Request>)| {
        let mut diagnosis = match (is_other, is_foreign) {
            (false, _) => driver(&requests, &setting),
            (true, false) => cuda(&requests, all, &setting),
            (true, true) => foreign(&requests, &setting),
        };
        let finding = &mut diagnosis.finding;
        finding.libraries = names(&requests);
        finding.evidence = requests
            .iter()
            .filter_map(|it| Some(format!("the log says: {}", it.error.as_ref()?)))
            .collect();
        if is_uncertain {
            finding.severity = Severity::Warning;
        }
        Diagnosis { requests, ..diagnosis }
    };
    missing
        .into_group_map_by(kind)
        .into_iter()
        .sorted_by_key(|(kind, _)| *kind)
        .map(diagnose)
        .collect()
}

fn error<'a>(
    code: Code,
    summary: String,
    cause: String,
    fixes: impl IntoIterator<Item = Fix>,
) -> Diagnosis<'a> {
    Diagnosis::from(Finding::new(code, Severity::Error, summary, cause))
        .with(fixes.into_iter().map(Remedy::Ready))
}

fn driver<'a>(requests: &[&Request], setting: &LoggedHost) -> Diagnosis<'a> {
    let (name, decide) = (
        requests[0].file_name(),
        Fix::command("See which it is, and get the command for that machine", "cudatrace doctor"),
    );
    if requests.iter().all(|it| it.name.ends_with(".so")) {
        let cause = format!(
            "the driver's own name is {name}.1, and the plain one is a link that WSL, containers and some packages leave out or keep off the search path. Otherwise there is no driver"
        );
        let wsl = Fix::command(
            "Under WSL, name the driver's folder",
            "export LD_LIBRARY_PATH=/usr/lib/wsl/lib\"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\"",
        );
        let link =
            Fix::command("Elsewhere, get the command that makes the link", "cudatrace PROGRAM");
        return error(
            Code::UnversionedName,
            format!("{name} is asked for without a version number"),
            cause,
            [wsl, link],
        );
    }
    let summary = format!(
        "{} of the NVIDIA driver, and not found",
        subject(requests, "is a part", "are parts")
    );
    let (cause, fix) = match &setting.driver {
        _ if setting.is_windows => ("Windows has no NVIDIA driver, which is normal without an NVIDIA GPU".to_owned(), Fix::advice("Install NVIDIA's driver for Windows")),
        Some(driver) => (format!("nvidia-smi shows driver {driver}, so most likely this is a container without the compute capability; otherwise the driver's libraries are a package of their own, or off the search path"), decide),
        None => ("most likely first: a container that was started without --gpus; the driver is not installed; the machine has no NVIDIA GPU, and then this is normal. No pip, conda or toolkit package can supply it".to_owned(), decide),
    };
    error(Code::NoDriver, summary, cause, [fix])
}

fn cuda<'a>(requests: &[&'a Request], all: &[Request], setting: &LoggedHost) -> Diagnosis<'a> {
    let range = |request: &Request| catalog::identify(&request.name)?.cuda();
    let loaded = all.iter().filter(|it| it.status == Status::Ok).filter_map(range);
    let loaded = loaded
        .reduce(|one, next| *one.start().max(next.start())..=*one.end().min(next.end()))
        .filter(|it| !it.is_empty());
    let is_outside = |cuda: &std::ops::RangeInclusive<CudaVersion>| {
        requests
            .iter()
            .filter_map(|it| range(it))
            .any(|it| it.end() < cuda.start() || cuda.end() < it.start())
    };
    let wanted = wanted(requests);
    let summary = format!("{} not found: {wanted}", subject(requests, "was", "were"));
    let it = prose::agree(names(requests).len(), "it", "them");
    let (code, cause) = match (setting.toolkit, loaded, &requests[0].by) {
        (_, Some(loaded), Some(by)) if is_outside(&loaded) => {
            let (name, ours) = (by.name(), loaded.start().major);
            let cause = format!("the {name} that was found is a build for {wanted}, which has the same name, and the program's other libraries are CUDA {ours}'s");
            let fix = Fix::command(format!("Take that copy off the path, and restore the one for CUDA {ours}; this shows both"), format!("cudatrace libs {}", Soname::family(&name)));
            return error(Code::MixedVersions, summary, cause, [fix]);
        }
        (Some(toolkit), ..) if is_outside(&(toolkit..=toolkit)) => {
            (Code::OtherVersion, format!("the toolkit there is CUDA {toolkit}, which does not have {it}. Versions can stand side by side, and a link from one to another is not safe"))
        }
        (Some(toolkit), ..) if requests.iter().all(|it| range(it).is_some()) && !setting.is_windows => {
            let cause = format!("the toolkit there, CUDA {toolkit}, has {it}, so most likely its folder is not on LD_LIBRARY_PATH");
            let export = "export LD_LIBRARY_PATH=\"$(dirname \"$(command -v nvcc)\")/../lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\"";
            return error(Code::NotOnSearchPath, summary, cause, [Fix::command("Put it there", export), decide(requests)]);
        }
        _ if setting.is_windows => {
            let cause = "most likely first: Windows has another version, which will not do; it is not installed; or its folder is not searched, since from Python 3.8 PATH is not".to_owned();
            let look = Fix::command("See whether it is there. If so, give its folder to os.add_dll_directory() before the import", format!("where {}", requests[0].file_name()));
            return error(Code::MissingLibrary, summary, cause, [look, Fix::advice(format!("Install {wanted} beside any other version"))]);
        }
        _ => (
            Code::MissingLibrary,
            "most likely first: only another version is installed, which will not do; the right one is in a folder that the loader does not search; or none is installed. Versions can stand side by side, and the runtime package is enough".to_owned(),
        ),
    };
    let first = (code == Code::MissingLibrary).then(|| decide(requests));
    error(code, summary, cause, first).with([Remedy::InstallAnywhere])
}

/// The releases that `requests` are from. Libraries of one toolkit narrow each other's range.
fn wanted(requests: &[&Request]) -> String {
    let ranges = requests.iter().filter_map(|it| catalog::identify(&it.name)?.cuda());
    let common = ranges
        .reduce(|one, next| *one.start().max(next.start())..=*one.end().min(next.end()))
        .filter(|it| !it.is_empty());
    let title = |request: &&Request| match (catalog::identify(&request.name), &common) {
        (Some(identity), Some(common)) if identity.cuda().is_some() => {
            catalog::describe_range(common)
        }
        (Some(identity), _) if identity.soname().is_none() => identity.component.title.clone(),
        _ => not_installed::release(request.file_name(), None),
    };
    prose::some_of(requests.iter().map(title), 4)
}

fn decide(requests: &[&Request]) -> Fix {
    let family = requests
        .iter()
        .filter_map(|it| catalog::identify(&it.name))
        .map(|it| &it.component.key)
        .all_equal_value();
    let pattern = family
        .ok()
        .filter(|key| requests[0].name.to_lowercase().contains(*key))
        .map(|key| format!(" {key}"));
    Fix::command(
        "On that machine, see which it is. If the right one is there, put its folder on LD_LIBRARY_PATH",
        format!("cudatrace libs{}", pattern.unwrap_or_default()),
    )
}

fn foreign<'a>(requests: &[&'a Request], setting: &LoggedHost) -> Diagnosis<'a> {
    let summary = format!("{} not found", subject(requests, "was", "were"));
    let mut providers =
        requests.iter().map(|it| Some(&catalog::framework_providing(it.file_name())?.name));
    if let Ok(Some(name)) = providers.all_equal_value() {
        let (early, other) = (
            format!("the extension that needs it was imported before {name}"),
            format!(
                "the {name} there is for the CPU, or is another release than the extension was built for"
            ),
        );
        let is_for_gpu = requests.iter().any(|it| it.name.contains("cuda"));
        let likely = if is_for_gpu { [other, early] } else { [early, other] }.join("; ");
        let cause = format!(
            "that is a part of {name}, not of CUDA. Most likely first: {likely}; {name} is not installed"
        );
        let order = Fix::advice(format!("Import {name} before the extension"));
        let decide = Fix::command("On that machine, see which it is", "cudatrace PROGRAM");
        return error(Code::MissingLibrary, summary, cause, [decide, order]);
    }
    let cause = "that is no part of CUDA. Either its package is not installed, or its folder is not searched".to_owned();
    let fix = match setting.is_windows {
        true => Fix::advice("Install it from its maker, into a folder that Windows searches"),
        false => {
            Fix::command("On that machine, see who needs it and where it is", "cudatrace PROGRAM")
        }
    };
    error(Code::MissingLibrary, summary, cause, [fix])
}

/// Adds to a finding about missing libraries what else the log, and their names, tell.
pub(super) fn add_remarks(log: &Log, diagnosis: &mut Diagnosis) {
    let missing = diagnosis.requests.iter().filter(|it| it.status == Status::Missing).collect_vec();
    let Some(first) = missing.first().filter(|_| diagnosis.finding.code != Code::MixedVersions)
    else {
        return;
    };
    let setting = log.host();
    let blamed = first.by.as_ref().map(|by| format!("{} is there, and is not at fault", by.name()));
    // The number in a name is not the CUDA version, and can change within one.
    let renamed = missing.iter().exactly_one().ok().and_then(|request| {
        let last = *catalog::identify(&request.name)?.cuda()?.end();
        let next = catalog::soname_in(request.family(), CudaVersion { minor: last.minor + 1, ..last })?;
        (catalog::identify(&request.name)?.cuda()?.start().major != last.major)
            .then(|| format!("The number in the name is not CUDA's: CUDA {last} is the last to have it, and later ones have {next}"))
    });
    let floor =
        missing.iter().filter_map(|it| Some(*catalog::identify(&it.name)?.cuda()?.start())).max();
    let floor = floor
        .and_then(catalog::driver_floor)
        .zip(setting.driver.as_ref())
        .filter(|(floor, driver)| driver.is_before(floor));
    let driver = floor.map(|(floor, driver)| {
        format!("That CUDA also needs driver {floor} or later, and the driver is {driver}")
    });
    let lore = missing
        .iter()
        .filter_map(|it| catalog::identify(&it.name)?.component.remark.clone())
        .unique()
        .filter(|_| missing.len() <= 2);
    let signs = log
        .clues
        .iter()
        .filter_map(|clue| clue.wording.remark.clone())
        .unique()
        .filter(|_| !first.uncertain);
    let cause = &mut diagnosis.finding.cause;
    *cause = [cause.clone()]
        .into_iter()
        .chain(blamed)
        .chain(renamed)
        .chain(driver)
        .chain(lore)
        .chain(signs)
        .join(". ");
}
