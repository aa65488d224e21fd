//! The right file is on the machine, in a folder that the loader does not try.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Case, Diagnosis, Remedy, Unexplained, names, subject};
use crate::catalog;
use crate::model::{Code, Request, Rule, Status, prose};

pub(super) fn find<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests = unexplained.claim(|request| {
        let is_versioned = request.soname().is_some_and(|soname| soname.version.is_some());
        let mut copies = request.alternatives();
        request.status == Status::Missing
            && copies.any(|it| is_versioned || it.is_named(request.file_name()))
    })?;
    let user = case.wanted_by(&requests);
    let is_coming =
        requests.iter().all(|it| it.alternatives().next().is_some_and(|copy| copy.expected));
    let (one, many) = if is_coming { ("will be", "will be") } else { ("is", "are") };
    let summary = format!("{} installed where {user} does not look", subject(&requests, one, many));
    let cause = cause(case, &requests);
    let places = requests.iter().filter_map(|request| {
        let copy = request.alternatives().next()?;
        Some(format!("{} is at {}", request.file_name(), copy.path))
    });
    let places: Vec<String> = places.collect();
    let framework = requests[0]
        .by
        .as_ref()
        .and_then(|by| catalog::framework(&case.machine.distribution_of(by)?.name));
    let advice = framework.and_then(|it| it.advice.as_ref()).map(Remedy::advice);
    Some(
        case.explain(Code::NotOnSearchPath, requests, summary, cause)
            .citing(places)
            .with([Remedy::Reach])
            .with(advice),
    )
}

fn cause(case: &Case, requests: &[&Request]) -> String {
    let request = requests[0];
    let copy = request.alternatives().next();
    if let Some(copy) = copy.filter(|_| request.name.contains('/')) {
        return format!("it is asked for as {}, and it is at {}", request.name, copy.path);
    }
    if let Some(copy) = copy.filter(|copy| !copy.is_named(request.file_name())) {
        return format!(
            "{} has no link named {}, which is the name that the loader looks for",
            copy.path, request.name
        );
    }
    let mut folders =
        requests.iter().filter_map(|request| Some(request.alternatives().next()?.path.folder()));
    let place = match folders.all_equal_value() {
        Ok(folder) => {
            format!("{} in {folder}", prose::agree(names(requests).len(), "it is", "they are"))
        }
        Err(_) => "they are in folders of their own".to_owned(),
    };
    let own_path = request.tried.iter().find(|it| matches!(it.rule, Rule::Rpath | Rule::Runpath));
    let own_path = match own_path {
        Some(place) => format!("the caller's {} leads elsewhere", place.rule.title()),
        None => "the caller has no search path of its own".to_owned(),
    };
    let variable = match case.variable(request, "LD_LIBRARY_PATH") {
        Some(_) => "does not lead there either",
        None => "is not set",
    };
    let path_mistake = copy.and_then(|copy| path_mistake(case, request, &copy.path.folder()));
    format!(
        "{place}; {own_path}, and LD_LIBRARY_PATH {variable}{}",
        path_mistake.map(|it| format!(". {it}")).unwrap_or_default()
    )
}

/// How the user has tried to name `folder`, in a way that does not reach the loader.
fn path_mistake(case: &Case, request: &Request, folder: &Path) -> Option<&'static str> {
    // A toolkit's `lib64` is a link, so its top folder is as near as names alone can tell.
    let is_it = |entry: PathBuf| {
        entry == folder
            || entry.ends_with("lib64")
                && entry
                    .parent()
                    .is_some_and(|it| it.components().count() > 3 && folder.starts_with(it))
    };
    let shell = case.machine.environments.first()?;
    let changed = case.process_of(request)?.changed.get("LD_LIBRARY_PATH");
    if changed.is_some_and(|value| std::env::split_paths(value).any(is_it)) {
        Some(
            "The program sets the variable itself, but the loader reads it only when a program starts",
        )
    } else if shell.folders("LD_LIBRARY_PATH").any(is_it) {
        Some("This shell's value has the folder, so it was lost on the way to the program")
    } else if shell.folders("PATH").any(is_it) {
        Some("The folder is on PATH, which the loader does not read")
    } else {
        let is_sudo =
            !shell.value("SUDO_USER").is_empty() && shell.value("LD_LIBRARY_PATH").is_empty();
        is_sudo.then_some("sudo drops that variable, so set it after `sudo env`")
    }
}
