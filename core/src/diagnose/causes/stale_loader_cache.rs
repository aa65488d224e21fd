//! The loader reads `ld.so.cache`, not `ld.so.conf`, and nobody has run `ldconfig`.

use super::Cause;
use crate::diagnose::words::libraries_are;
use crate::diagnose::{Diagnosis, Failures, Remedy};
use crate::evidence::Evidence;
use crate::model::{Code, Finding, Library, Request, Rule, Severity, Status, prose};

pub(super) const CAUSE: Cause = Cause {
    of_failures: find,
    of_evidence: |evidence, found| Vec::from_iter(unasked(evidence, found)),
    ..Cause::NONE
};

fn unlisted<'r>(evidence: &Evidence, request: &'r Request) -> Option<&'r Library> {
    let was_asked = request.tried.iter().any(|place| place.rule == Rule::Cache);
    let mut copies = request.alternatives().filter(|it| was_asked && it.soname == request.name);
    copies.find(|copy| evidence.machine.stale_cache.unlisted.contains(&copy.path))
}

fn find<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let requests =
        failures.select(|it| it.status == Status::Missing && unlisted(evidence, it).is_some())?;
    let summary = format!(
        "{} installed, and not in the loader's cache",
        libraries_are(&requests, "is", "are")
    );
    let cause = format!(
        "ld.so.conf lists {}, and ldconfig has not run since the install",
        unlisted(evidence, requests[0])?.path.folder()
    );
    Some(
        Diagnosis::of_failures(evidence, Code::StaleLoaderCache, requests, summary, cause)
            .with([Remedy::Ldconfig(None), Remedy::UseRightCopies]),
    )
}

/// The same, where nothing has asked for those libraries yet.
fn unasked<'a>(evidence: &'a Evidence<'a>, known: &[Diagnosis]) -> Option<Diagnosis<'a>> {
    let stale = &evidence.machine.stale_cache;
    // A cluster may mount the driver after ldconfig has run, and name its folder in the variable.
    let files = evidence.loader().files;
    let on_path: Vec<_> =
        evidence.shell.folders("LD_LIBRARY_PATH").filter_map(|it| files.canonical(it)).collect();
    let unlisted: Vec<_> = stale
        .unlisted
        .iter()
        .filter(|path| !on_path.contains(&path.folder().to_path_buf()))
        .collect();
    let (severity, cause) = match (unlisted.first(), stale.gone.first()) {
        _ if !evidence.is_about_machine()
            || known.iter().any(|it| it.finding.code == Code::StaleLoaderCache) =>
        {
            return None;
        }
        (Some(path), _) => (
            Severity::Warning,
            format!(
                "it lacks {}, such as {path}, whose folder ld.so.conf lists",
                prose::count(unlisted.len(), "library")
            ),
        ),
        (None, path) => (Severity::Note, format!("it still lists {}, which is gone", path?)),
    };
    let mut finding =
        Finding::new(Code::StaleLoaderCache, severity, "the loader's cache is out of date", cause);
    finding.libraries =
        unlisted.into_iter().chain(&stale.gone).map(crate::model::FilePath::name).collect();
    Some(Diagnosis::from(finding).with([Remedy::Ldconfig(None)]))
}
