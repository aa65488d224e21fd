//! The right file is on the machine, in a folder that the loader does not try.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::Cause;
use crate::action::PlannedFix;
use crate::catalog;
use crate::diagnose::from_log::{self, MissingCuda};
use crate::diagnose::words::{libraries_are, names, wanted_by};
use crate::diagnose::{Diagnosis, Failures, Remedy};
use crate::evidence::Evidence;
use crate::model::{Code, Request, Rule, Status, prose};

pub(super) const CAUSE: Cause =
    Cause { of_failures: find, of_logged_failures: in_log, ..Cause::NONE };

fn find<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let requests = failures.select(|request| {
        let is_versioned = request.soname().is_some_and(|soname| soname.version.is_some());
        let mut copies = request.alternatives();
        request.status == Status::Missing
            && copies.any(|it| is_versioned || it.is_named(request.file_name()))
    })?;
    let user = wanted_by(evidence, &requests);
    let is_coming =
        requests.iter().all(|it| it.alternatives().next().is_some_and(|copy| copy.expected));
    let (one, many) = if is_coming { ("will be", "will be") } else { ("is", "are") };
    let summary =
        format!("{} installed where {user} does not look", libraries_are(&requests, one, many));
    let cause = cause(evidence, &requests);
    let places = requests.iter().filter_map(|request| {
        let copy = request.alternatives().next()?;
        Some(format!("{} is at {}", request.file_name(), copy.path))
    });
    let places: Vec<String> = places.collect();
    let framework = requests[0]
        .by
        .as_ref()
        .and_then(|by| catalog::framework(&evidence.machine.distribution_of(by)?.name));
    let advice = framework.and_then(|it| it.advice.as_ref()).map(Remedy::advice);
    Some(
        Diagnosis::of_failures(evidence, Code::NotOnSearchPath, requests, summary, cause)
            .citing(places)
            .with([Remedy::UseRightCopies])
            .with(advice),
    )
}

fn cause(evidence: &Evidence, requests: &[&Request]) -> String {
    let request = requests[0];
    let copy = request.alternatives().next();
    if let Some(copy) = copy
        && request.name.contains('/')
    {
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
    let variable = match evidence.variable(request, "LD_LIBRARY_PATH") {
        Some(_) => "does not lead there either",
        None => "is not set",
    };
    let path_mistake = copy.and_then(|copy| path_mistake(evidence, request, &copy.path.folder()));
    format!(
        "{place}; {own_path}, and LD_LIBRARY_PATH {variable}{}",
        path_mistake.map(|it| format!(". {it}")).unwrap_or_default()
    )
}

/// How the user has tried to name `folder`, in a way that does not reach the loader.
fn path_mistake(evidence: &Evidence, request: &Request, folder: &Path) -> Option<&'static str> {
    // A toolkit's `lib64` is a link, so its top folder is as near as names alone can tell.
    let is_it = |entry: PathBuf| {
        entry == folder
            || entry.ends_with("lib64")
                && entry
                    .parent()
                    .is_some_and(|it| it.components().count() > 3 && folder.starts_with(it))
    };
    let shell = evidence.machine.environments.first()?;
    let changed = evidence.process_of(request)?.changed.get("LD_LIBRARY_PATH");
    if changed.is_some_and(|value| std::env::split_paths(value).any(is_it)) {
        Some(
            "The program sets the variable itself, but the loader reads it only when a \
             program starts",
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

/// The toolkit that the log shows has the libraries.
fn in_log<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    const EXPORT: &str = r#"export LD_LIBRARY_PATH="$(dirname "$(command -v nvcc)")/../lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}""#;
    let (missing, host) = (MissingCuda::among(failures)?, &evidence.log.as_ref()?.host);
    let toolkit = host.toolkit?;
    let are_all_toolkits =
        missing.requests.iter().all(|request| from_log::toolkits_of(request).is_some());
    if host.is_windows || !are_all_toolkits || missing.is_outside(&(toolkit..=toolkit)) {
        return None;
    }
    let cause = format!(
        "the toolkit there, CUDA {toolkit}, has {}, so most likely its folder is not on \
         LD_LIBRARY_PATH",
        missing.pronoun()
    );
    let diagnosis = missing.diagnosis(Code::NotOnSearchPath, cause);
    Some(
        diagnosis
            .with_fix(PlannedFix::shell("Put it there", EXPORT))
            .with_fix(missing.list_copies()),
    )
}
