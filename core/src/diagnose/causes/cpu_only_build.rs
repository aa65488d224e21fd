//! A GPU framework is installed in a build that has no CUDA in it.

use super::Cause;
use crate::catalog;
use crate::diagnose::{Diagnosis, Remedy};
use crate::evidence::Evidence;
use crate::model::{Code, Finding, Severity};
use crate::predict::Build;

pub(super) const CAUSE: Cause = Cause {
    of_evidence: |evidence, found| {
        find(evidence, found).into_iter().chain(fallback(evidence)).collect()
    },
    ..Cause::NONE
};

fn find<'a>(evidence: &'a Evidence<'a>, known: &[Diagnosis]) -> Vec<Diagnosis<'a>> {
    let diagnose = |build: &'a Build| {
        let framework = build.framework.filter(|it| !build.uses_cuda && it.gpu_build.is_some())?;
        let mut installed =
            evidence.machine.pythons.iter().flat_map(|python| &python.distributions);
        let is_same = |other: &Build| {
            other.uses_cuda && other.framework.is_some_and(|it| it.name == framework.name)
        };
        let is_overwriter = evidence
            .machine
            .overlaps
            .iter()
            .any(|it| [&it.winner.name, &it.loser.name].contains(&&build.name));
        let summary = format!("{} is a build for the CPU only", build.title);
        if is_overwriter
            || known.iter().any(|it| it.is(Code::CpuOnlyBuild, &build.name))
            || installed.any(|it| framework.gpu_in.matches(&it.name))
            || evidence.builds.iter().any(is_same)
        {
            return None;
        }
        let cause = "it links against no CUDA library and holds no GPU code, so no driver or toolkit \
             can make it use a GPU";
        let python = evidence.machine.python_of(&build.site);
        let installed = python.and_then(|python| python.distribution(&build.name));
        Some(
            Diagnosis::new(Code::CpuOnlyBuild, Severity::Warning, summary, cause)
                .with([Remedy::GpuBuild { framework, python, installed }]),
        )
    };
    evidence.builds.iter().filter_map(diagnose).collect()
}

/// A package that has one library for each kind of machine has opened that for the CPU.
fn fallback<'a>(evidence: &'a Evidence<'a>) -> Option<Diagnosis<'a>> {
    let request = evidence.requests.iter().find(|request| catalog::is_cpu_fallback(request))?;
    let (path, distribution) =
        (request.path.as_ref()?, evidence.machine.distribution_of(request.path.as_ref()?)?);
    let start = catalog::gpu_twin_of(&path.to_string())?;
    let is_sibling = |path: &std::path::Path| path.to_string_lossy().starts_with(&start);
    let was_tried = evidence.requests.iter().any(|it| it.by.as_deref().is_some_and(is_sibling));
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
        "Fix any error above; if there is none, upgrade {}",
        distribution.name
    ));
    (distribution.libraries.iter().any(|it| is_sibling(&it.path)) && !was_tried)
        .then(|| Diagnosis::from(finding).with([remedy]))
}
