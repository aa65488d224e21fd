//! A GPU framework is installed in a build that has no CUDA in it.

use super::{Case, Diagnosis, Remedy};
use crate::model::{Code, Finding, Request, Severity, Status, Via};
use crate::predict::Build;

pub(super) fn find<'a>(case: &Case<'a>, known: &[Diagnosis]) -> Vec<Diagnosis<'a>> {
    let diagnose = |build: &'a Build| {
        let framework = build.framework.filter(|it| !build.uses_cuda && it.gpu_build.is_some())?;
        let mut installed = case.machine.pythons.iter().flat_map(|python| &python.distributions);
        let is_same = |other: &Build| {
            other.uses_cuda && other.framework.is_some_and(|it| it.name == framework.name)
        };
        let is_overwriter = case
            .machine
            .overlaps
            .iter()
            .any(|it| [&it.winner.name, &it.loser.name].contains(&&build.name));
        let summary = summary(&build.title);
        if is_overwriter
            || known.iter().any(|it| it.finding.summary == summary)
            || installed.any(|it| framework.gpu_in.matches(&it.name))
            || case.builds.iter().any(is_same)
        {
            return None;
        }
        let cause = "it links against no CUDA library and holds no GPU code, so no driver or toolkit can make it use a GPU";
        let python = case.machine.python_of(&build.site);
        let installed = python.and_then(|python| python.distribution(&build.name));
        Some(
            Diagnosis::from(Finding::new(Code::CpuOnlyBuild, Severity::Warning, summary, cause))
                .with([Remedy::GpuBuild { framework, python, installed }]),
        )
    };
    case.builds.iter().filter_map(diagnose).collect()
}

/// An extension's failure may have told this already, and is known by these words.
pub(super) fn summary(title: &str) -> String {
    format!("{title} is a build for the CPU only")
}

/// Whether a package that has one library for each kind of machine has opened that for the CPU.
pub fn is_fallback(request: &Request) -> bool {
    request.via == Via::Dlopen
        && request.status == Status::Ok
        && request.process.is_some()
        && request.name.ends_with("_cpu.so")
}

/// Such a package has libraries for CUDA too, and chose none of them.
pub(super) fn fallback<'a>(case: &Case<'a>) -> Option<Diagnosis<'a>> {
    let request = case.requests.iter().find(|request| is_fallback(request))?;
    let (path, distribution) =
        (request.path.as_ref()?, case.machine.distribution_of(request.path.as_ref()?)?);
    let start = path.to_string().replace("_cpu.so", "_cuda");
    let is_sibling = |path: &std::path::Path| path.to_string_lossy().starts_with(&start);
    let was_tried = case.requests.iter().any(|it| it.by.as_deref().is_some_and(is_sibling));
    let summary = format!("{} fell back to its library for the CPU", distribution.name);
    let cause = format!(
        "it opened {}, so its own search for a GPU or for CUDA's libraries failed",
        path.name()
    );
    let finding = Finding {
        libraries: vec![path.name()],
        ..Finding::new(Code::CpuOnlyBuild, Severity::Warning, summary, cause)
    };
    let remedy = Remedy::advice(format!(
        "Cure any error above; if there is none, upgrade {}",
        distribution.name
    ));
    (distribution.libraries.iter().any(|it| is_sibling(&it.path)) && !was_tried)
        .then(|| Diagnosis::from(finding).with([remedy]))
}
