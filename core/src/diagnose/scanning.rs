//! What a scan could not judge, and what is worth knowing before an install.

use super::Case;
use crate::model::{Code, FilePath, Finding, Fix, Severity, prose};
use crate::predict::{Conflict, Staged};

/// Files that could not be read, each with why not, as a predicate.
pub fn incomplete(target: &str, damaged: &[(FilePath, String)]) -> Option<Finding> {
    let lines: Vec<String> =
        damaged.iter().map(|(path, reason)| format!("{path} {reason}")).collect();
    let summary = format!(
        "{target} has {}, so the scan is incomplete",
        prose::count(lines.len(), "damaged file")
    );
    let mut finding = Finding::new(
        Code::DamagedFile,
        Severity::Error,
        summary,
        prose::some_of(lines.first().map(|_| &lines)?, 3),
    );
    finding.libraries = damaged.iter().map(|(path, _)| path.name()).collect();
    finding.fixes.push(Fix::advice("Download or install it again, without any cached copy"));
    Some(Finding { evidence: lines, ..finding })
}

/// A package that is for another system, CPU or Python.
pub fn other_platform(case: &Case, staged: &Staged) -> Option<Finding> {
    let name = &staged.subject.distribution.name;
    let (summary, cause) = match (&staged.subject.foreign, &staged.other_python) {
        (Some(platform), _) => (
            format!("{name} is built for {platform}, so its needs are listed and not judged"),
            format!("this machine is Linux on {}", case.machine.summary.architecture),
        ),
        (None, Some(version)) => (
            format!("this wheel of {name} is for Python {version}"),
            "pip will not install it into this environment; it is judged as if it would".to_owned(),
        ),
        (None, None) => return None,
    };
    Some(Finding::new(Code::OtherPlatform, Severity::Note, summary, cause))
}

/// Installed packages that an install would replace.
pub fn conflicts(conflicts: &[Conflict]) -> Option<Finding> {
    let line = |it: &Conflict| {
        format!("{} requires {}, and {} is installed", it.requirer, it.requirement, it.installed)
    };
    let names = prose::some_of(conflicts.iter().map(|conflict| &conflict.requirement.name), 2);
    let cause = format!("{}. The scan is of what is installed now", line(conflicts.first()?));
    let finding = Finding::new(
        Code::RequirementConflict,
        Severity::Note,
        format!("pip would replace {names}"),
        cause,
    );
    Some(Finding { evidence: conflicts.iter().map(line).collect(), ..finding })
}

/// Targets that have nothing to do with CUDA. Beside ones that do, they are not worth a word.
pub fn no_cuda(case: &Case, targets: &[String]) -> Option<Finding> {
    let is_relevant = case
        .builds
        .iter()
        .any(|build| build.uses_cuda || build.framework.is_some_and(|it| it.gpu_build.is_some()));
    let names = if case.builds.is_empty() {
        targets.to_vec()
    } else {
        case.builds.iter().map(|it| it.title.clone()).collect()
    };
    let summary = format!("there is no CUDA in {}", prose::some_of(names, 3));
    let cause = "no binary links against a CUDA library, names one, or holds GPU code";
    (!is_relevant).then(|| Finding::new(Code::NoCudaRequests, Severity::Note, summary, cause))
}
