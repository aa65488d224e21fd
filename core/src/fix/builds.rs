//! Fixes that change which build of a package is installed.

use super::FixPlanner;
use crate::action::{Action, Pip, PipMode, PlannedFix};
use crate::catalog::Framework;
use crate::compat;
use crate::host::{Distribution, Python};
use crate::predict::Build;

/// A build of the same package that suits this driver and GPU.
pub(super) fn suitable(planner: &FixPlanner, build: &Build) -> PlannedFix {
    let machine = &planner.evidence.machine;
    let gpu = machine.devices.gpus.iter().filter_map(|gpu| gpu.capability).max();
    let name = build.framework.map_or(&build.name, |framework| &framework.name);
    // The table of builds is for x86-64.
    if machine.summary.architecture == "x86_64"
        && let Some(known) = compat::newest_build(name, driver_version(planner).as_ref(), gpu, None)
    {
        let pip = Pip::of(machine.python_of(&build.site));
        return PlannedFix::new(
            format!(
                "Install a build of {name} that suits this machine, and then its extensions again"
            ),
            [Action::PipInstall(pip, PipMode::Plain, vec![known.pinned()])],
        );
    }
    PlannedFix::advice(match gpu {
        Some(gpu) => {
            format!("Install a build of {name} for {gpu} and this driver, or build it from source")
        }
        None => format!("Install a build of {name} for an older CUDA"),
    })
}

/// The build with CUDA, in place of any that is installed.
pub(super) fn with_cuda(
    planner: &FixPlanner,
    framework: &Framework,
    python: Option<&Python>,
    installed: Option<&Distribution>,
) -> Option<PlannedFix> {
    let evidence = planner.evidence;
    let others =
        evidence.builds.iter().filter(|it| it.uses_cuda).filter_map(|it| Some(it.cuda?.major));
    let wanted = match compat::newest_build(
        &framework.name,
        driver_version(planner).as_ref(),
        None,
        others.max(),
    ) {
        Some(known) => known.pinned(),
        None => framework.gpu_build.clone()?,
    };
    let mut actions = Vec::new();
    // The two builds have the same files, so the old one must go first. A plug-in only adds some.
    if let Some(old) = installed
        && old.wheel.is_none()
        && framework.gpu_in.is_empty()
    {
        actions.push(Action::PipUninstall(Pip::of(python), vec![old.name.clone()]));
    }
    actions.push(Action::PipInstall(Pip::of(python), PipMode::Plain, vec![wanted]));
    Some(PlannedFix::new(format!("Install {}, with CUDA", framework.name), actions))
}

/// The build of an extension that goes with its framework.
pub(super) fn matching(
    planner: &FixPlanner,
    extension: Option<&Distribution>,
    framework: Option<&str>,
) -> PlannedFix {
    let python =
        extension.and_then(|extension| planner.evidence.machine.python_of(&extension.site));
    let framework = python.zip(framework).and_then(|(python, name)| python.distribution(name));
    let (Some(extension), Some(python), Some(framework)) = (extension, python, framework) else {
        return PlannedFix::advice("Build it again against the libraries that are installed");
    };
    let summary = format!("Install the {} that goes with this {}", extension.name, framework.name);
    let pip = Pip::of(Some(python));
    let requirements = extension.requirements(python, &[]);
    if requirements.iter().any(|it| it.name == framework.name && !it.admits(&framework.version)) {
        // With the framework pinned, the resolver finds the release that pins it too.
        let public = framework.version.split('+').next().unwrap_or_default();
        let pins = vec![format!("{}=={public}", framework.name), extension.name.clone()];
        return PlannedFix::new(summary, [Action::PipInstall(pip, PipMode::Upgrade, pins)]);
    }
    let build = Action::PipInstall(pip, PipMode::FromSource, vec![extension.name.clone()]);
    PlannedFix::new(format!("{summary}, or build it here, which needs nvcc"), [build])
}

/// Uninstalling one of two that share files takes away the other's too, so both must go first.
pub(super) fn only_one(
    planner: &FixPlanner,
    keep: &Distribution,
    drop: &Distribution,
) -> PlannedFix {
    let pip = Pip::of(planner.evidence.machine.python_of(&keep.site));
    let is_installed = |it: &Distribution| it.wheel.is_none() && it.metadata.is_absolute();
    if !is_installed(drop) {
        return PlannedFix::advice(format!(
            "Install {} alone, and leave {} out",
            keep.name, drop.name
        ));
    }
    if !is_installed(keep) {
        let removal = Action::PipUninstall(pip, vec![drop.name.clone()]);
        return PlannedFix::new(format!("Uninstall {} first", drop.name), [removal]);
    }
    let actions = [
        Action::PipUninstall(pip.clone(), vec![drop.name.clone(), keep.name.clone()]),
        Action::PipInstall(pip, PipMode::Alone, vec![format!("{}=={}", keep.name, keep.version)]),
    ];
    PlannedFix::new(format!("Uninstall both, and install {} alone", keep.name), actions)
}

fn driver_version(planner: &FixPlanner) -> Option<crate::model::DriverVersion> {
    planner.evidence.driver()?.equivalent_version()
}
