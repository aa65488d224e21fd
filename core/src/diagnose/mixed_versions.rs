//! The parts of one product come from two installs.

use super::{Case, Diagnosis, Remedy, Unexplained, shadowed};
use crate::catalog;
use crate::model::{Code, Ending, Fault, Finding, Library, Severity, prose};

pub(super) fn find<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests = unexplained.claim(|it| matches!(it.fault, Some(Fault::Mixed { .. })))?;
    let first = requests[0];
    let Some(Fault::Mixed { with }) = &first.fault else { return None };
    let (front, stray) =
        (case.machine.libraries.iter().find(|it| it.path == *with)?, first.winner()?);
    let title = &catalog::identify(&first.name)?.component.title;
    let version =
        |copy: &Library| copy.version.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
    let cause = format!(
        "{}{} is from {}, and {}{} is not: {}. They share private interfaces, and must be of one release",
        with.name(),
        version(front),
        with.folder(),
        first.file_name(),
        version(stray),
        shadowed::how_it_won(first)?,
    );
    let is_sure =
        front.version.is_some() && stray.version.is_some() && case.ending != Some(Ending::Exit(0));
    let remedies = match requests.iter().all(|it| it.alternatives().next().is_some()) {
        true => vec![Remedy::DropPathEntries, Remedy::Reach],
        false => vec![
            Remedy::DropPathEntries,
            Remedy::advice(format!(
                "Remove the {title} in {}, or upgrade the other to its release",
                stray.path.folder()
            )),
        ],
    };
    let summary = format!("{title} is loaded from two different installs");
    let mut diagnosis = case.explain(Code::MixedVersions, requests, summary, cause).with(remedies);
    if !is_sure {
        diagnosis.finding.severity = Severity::Warning;
    }
    Some(diagnosis)
}

/// `PATH` and `LD_LIBRARY_PATH` lead into different toolkits.
pub(super) fn toolkits<'a>(case: &Case<'a>) -> Option<Diagnosis<'a>> {
    let compilers = case.machine.compilers.as_ref().filter(|_| case.is_about_machine)?;
    let active = compilers.active()?;
    let mut searched = compilers.toolkits.iter().filter(|it| !it.entries.is_empty());
    let other = searched.clone().next().filter(|_| searched.all(|it| it.cuda != active.cuda))?;
    let (cuda, theirs) = (active.cuda?, other.cuda?);
    let cause = format!(
        "nvcc is CUDA {cuda}, in {}, and LD_LIBRARY_PATH has CUDA {theirs}, in {}. What one builds runs with the libraries of the other",
        active.root.display(),
        prose::list(other.entries.iter().map(|it| it.display())),
    );
    let finding = Finding::new(
        Code::MixedVersions,
        Severity::Warning,
        "PATH and LD_LIBRARY_PATH lead to different toolkits",
        cause,
    );
    Some(Diagnosis::from(finding).with([Remedy::SwapToolkit { from: other, to: active }]))
}
