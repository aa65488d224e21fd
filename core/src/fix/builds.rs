//! Cures that change which build of a package is installed.

use super::{FixPlanner, installer};
use crate::catalog::{self, Framework};
use crate::host::{Distribution, Python};
use crate::model::Fix;
use crate::predict::Build;

/// A build of the same package that suits this driver and GPU.
pub(super) fn suitable(planner: &FixPlanner, build: &Build) -> Fix {
    let (case, machine) = (planner.case, planner.case.machine);
    let gpu = machine.devices.gpus.iter().filter_map(|gpu| gpu.capability).max();
    let name = build.framework.map_or(&build.name, |framework| &framework.name);
    let known = catalog::build_for(name, case.driver().as_ref(), gpu, None)
        .filter(|_| machine.summary.architecture == "x86_64");
    match (known, gpu) {
        (Some(requirement), _) => Fix::command(
            format!("Install a {name} that suits this machine, and then its extensions again"),
            installer::pip(machine.python_of(&build.site), "", &[requirement]),
        ),
        (None, Some(gpu)) => Fix::advice(format!(
            "Install a {name} that is built for {gpu} and this driver, or build it from source"
        )),
        (None, None) => Fix::advice(format!("Install a {name} that is built for an older CUDA")),
    }
}

/// The build with CUDA, in place of any that is installed.
pub(super) fn with_cuda(
    planner: &FixPlanner,
    framework: &Framework,
    python: Option<&Python>,
    installed: Option<&Distribution>,
) -> Option<Fix> {
    let case = planner.case;
    let others = case.builds.iter().filter(|it| it.uses_cuda).filter_map(|it| Some(it.cuda?.major));
    let wanted = catalog::build_for(&framework.name, case.driver().as_ref(), None, others.max())
        .or(framework.gpu_build.clone())?;
    let install = installer::pip(python, "", &[wanted]);
    // The two builds have the same files, so the old one must go first. A plug-in only adds some.
    let command = match installed.filter(|it| it.wheel.is_none() && framework.gpu_in.is_empty()) {
        Some(old) => format!(
            "{} && {install}",
            installer::pip_uninstall(python, std::slice::from_ref(&old.name))
        ),
        None => install,
    };
    Some(Fix::command(format!("Install {}, with CUDA", framework.name), command))
}

/// The build of an extension that goes with its framework.
pub(super) fn matching(
    planner: &FixPlanner,
    extension: Option<&Distribution>,
    framework: Option<&str>,
) -> Fix {
    let machine = planner.case.machine;
    let fixes = || {
        let (python, extension) = (machine.python_of(&extension?.site)?, extension?);
        let framework = python.distribution(framework?)?;
        let requirements = extension.requirements(python, &[]);
        let pinned = requirements
            .iter()
            .any(|it| it.name == framework.name && !it.admits(&framework.version));
        let summary =
            format!("Install the {} that goes with this {}", extension.name, framework.name);
        let public = framework.version.split('+').next()?;
        Some(if pinned {
            // With the framework pinned, the resolver finds the release that pins it too.
            let pins = [format!("{}=={public}", framework.name), extension.name.clone()];
            Fix::command(summary, installer::pip(Some(python), "--upgrade", &pins))
        } else {
            let options =
                "--force-reinstall --no-deps --no-cache-dir --no-build-isolation --no-binary :all:";
            let summary = format!("{summary}, or build it here, which needs nvcc");
            Fix::command(
                summary,
                installer::pip(Some(python), options, std::slice::from_ref(&extension.name)),
            )
        })
    };
    fixes()
        .unwrap_or_else(|| Fix::advice("Build it again against the libraries that are installed"))
}

/// Uninstalling one of two that share files takes away the other's too, so both must go first.
pub(super) fn only_one(planner: &FixPlanner, keep: &Distribution, drop: &Distribution) -> Fix {
    let python = planner.case.machine.python_of(&keep.site);
    let is_installed = |it: &&Distribution| it.wheel.is_none() && it.metadata.is_absolute();
    let names: Vec<String> =
        [drop, keep].into_iter().filter(is_installed).map(|it| it.name.clone()).collect();
    let removal = installer::pip_uninstall(python, &names);
    match (is_installed(&keep), is_installed(&drop)) {
        (true, true) => Fix::command(
            format!("Uninstall both, and install {} alone", keep.name),
            format!(
                "{removal} && {}",
                installer::pip(python, "--no-deps", &[format!("{}=={}", keep.name, keep.version)])
            ),
        ),
        (false, true) => Fix::command(format!("Uninstall {} first", drop.name), removal),
        (_, false) => {
            Fix::advice(format!("Install {} alone, and leave {} out", keep.name, drop.name))
        }
    }
}
