//! A GPU framework is installed in a build that has no CUDA in it.

use super::{Case, Diagnosis, Remedy};
use crate::model::{Code, Finding, Severity};
use crate::predict::Build;

pub(super) fn find<'a>(case: &Case<'a>) -> Vec<Diagnosis<'a>> {
    let diagnose = |build: &'a Build| {
        let framework = build.framework.filter(|it| !build.uses_cuda && it.gpu_build.is_some())?;
        let mut installed = case.machine.pythons.iter().flat_map(|python| &python.distributions);
        let is_same = |other: &Build| {
            other.uses_cuda && other.framework.is_some_and(|it| it.name == framework.name)
        };
        if installed.any(|it| framework.gpu_in.matches(&it.name)) || case.builds.iter().any(is_same)
        {
            return None;
        }
        let summary = format!("{} is a build for the CPU only", build.title);
        let cause = "it links against no CUDA library and holds no GPU code, so no driver or toolkit can make it use a GPU";
        Some(
            Diagnosis::from(Finding::new(Code::CpuOnlyBuild, Severity::Warning, summary, cause))
                .with([Remedy::GpuBuild(build)]),
        )
    };
    case.builds.iter().filter_map(diagnose).collect()
}
