//! A library has been linked or copied to the name of another version.

use itertools::Itertools;

use super::Cause;
use crate::catalog;
use crate::diagnose::words::{self, libraries_are, wanted_by};
use crate::diagnose::{Diagnosis, Failures, Remedy};
use crate::evidence::Evidence;
use crate::model::{Code, Fault, FilePath, Finding, Request, Severity, prose};

pub(super) const CAUSE: Cause = Cause {
    of_failures: find,
    of_evidence: |evidence, _| Vec::from_iter(unrequested(evidence)),
    ..Cause::NONE
};

const DANGER: &str = "Their functions differ, so it may load and then crash or give wrong results";

fn find<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let requests = failures.select(|it| matches!(it.fault, Some(Fault::Disguised { .. })))?;
    let (first, summary) = (
        requests[0],
        format!("{} another version under a false name", libraries_are(&requests, "is", "are")),
    );
    let cause = format!(
        "{} is really {} ({}), and {} needs {}. {DANGER}",
        first.path.as_ref()?,
        first.winner()?.soname,
        words::release(&first.winner()?.soname, None),
        wanted_by(evidence, &requests),
        words::releases(&requests),
    );
    let loads = !requests.iter().any(|it| it.failed());
    let remedies = if requests.iter().all(|it| it.alternatives().next().is_some()) {
        vec![Remedy::DropPathEntries, Remedy::UseRightCopies]
    } else {
        vec![Remedy::Replace]
    };
    let mut diagnosis =
        Diagnosis::of_failures(evidence, Code::WrongSoname, requests, summary, cause)
            .with(remedies);
    if loads {
        diagnosis.finding.severity = Severity::Warning;
    }
    Some(diagnosis)
}

/// False names that nothing has asked for yet.
fn unrequested<'a>(evidence: &'a Evidence<'a>) -> Option<Diagnosis<'a>> {
    let is_asked = |path: &FilePath| {
        evidence.requests.iter().any(|it: &Request| it.path.as_ref() == Some(path))
    };
    let mut false_names = Vec::new();
    let libraries = if evidence.is_about_machine() { &evidence.machine.libraries[..] } else { &[] };
    for library in libraries {
        let names = library.aliases.iter().cloned().chain([library.path.name()]);
        // A real file may have a short name too, such as `libnvrtc.so.11.8`, which nothing asks for.
        let names = names.filter(|it| catalog::identify(it).and_then(|it| it.soname()) == Some(it));
        let paths = names
            .filter(|it| catalog::is_disguise(it, &library.soname))
            .map(|it| library.path.with_file_name(it));
        false_names
            .extend(paths.map(FilePath::from).filter(|it| !is_asked(it)).map(|it| (it, library)));
    }
    let (path, library) = false_names.first()?;
    let names = false_names.iter().map(|(path, _)| path.name()).collect_vec();
    let summary = format!(
        "{} {} another version under a false name",
        prose::some_of(&names, 2),
        prose::agree(names.len(), "is", "are")
    );
    let cause = format!("{path} is really {}. {DANGER}", library.soname);
    let finding = Finding {
        libraries: names,
        ..Finding::new(Code::WrongSoname, Severity::Warning, summary, cause)
    };
    Some(
        Diagnosis::from(finding)
            .with([Remedy::Remove(false_names.into_iter().map(|it| it.0).collect())]),
    )
}
