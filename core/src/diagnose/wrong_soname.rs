//! A library has been linked or copied to the name of another version.

use itertools::Itertools;

use super::{Case, Diagnosis, Remedy, Unexplained, not_installed, subject};
use crate::catalog;
use crate::model::{Code, Fault, FilePath, Finding, Request, Severity, prose};

const DANGER: &str = "Their functions differ, so it may load and then crash or give wrong results";

pub(super) fn find<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests = unexplained.claim(|it| matches!(it.fault, Some(Fault::Disguised { .. })))?;
    let (first, summary) = (
        requests[0],
        format!("{} another version under a false name", subject(&requests, "is", "are")),
    );
    let cause = format!(
        "{} is really {} ({}), and {} needs {}. {DANGER}",
        first.path.as_ref()?,
        first.winner()?.soname,
        not_installed::release(&first.winner()?.soname, None),
        case.wanted_by(&requests),
        not_installed::releases(&requests),
    );
    let loads = !requests.iter().any(|it| it.failed());
    let remedies = match requests.iter().all(|it| it.alternatives().next().is_some()) {
        true => vec![Remedy::DropPathEntries, Remedy::Reach],
        false => vec![Remedy::Replace],
    };
    let mut diagnosis = case.explain(Code::WrongSoname, requests, summary, cause).with(remedies);
    if loads {
        diagnosis.finding.severity = Severity::Warning;
    }
    Some(diagnosis)
}

/// False names that nothing has asked for yet.
pub(super) fn unrequested<'a>(case: &Case<'a>) -> Option<Diagnosis<'a>> {
    let is_asked =
        |path: &FilePath| case.requests.iter().any(|it: &Request| it.path.as_ref() == Some(path));
    let mut false_names = Vec::new();
    for library in case.machine.libraries.iter().filter(|_| case.is_about_machine) {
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
