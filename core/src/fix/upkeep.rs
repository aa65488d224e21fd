//! Cures that put the machine's own files and tools in order.

use std::path::Path;

use super::shell::{quote, words};
use super::{FixPlanner, install, installer, shell};
use crate::catalog::{self, USUAL_CUDA};
use crate::host::Toolkit;
use crate::loader::Change;
use crate::model::{FilePath, Fix, Request};
use crate::predict::Build;

pub(super) fn ldconfig(planner: &FixPlanner, folder: Option<&FilePath>) -> Fix {
    let sudo = installer::sudo(&planner.case.machine.platform);
    match folder {
        None => Fix::command("Rebuild the cache", format!("{sudo}ldconfig")),
        Some(folder) => Fix::command(
            "Add the folder to the cache",
            format!(
                "echo {} | {sudo}tee -a /etc/ld.so.conf.d/nvidia-driver.conf && {sudo}ldconfig",
                quote(&**folder)
            ),
        ),
    }
}

fn removal(planner: &FixPlanner, paths: &[FilePath]) -> String {
    let is_systems = paths.iter().any(|path| path.starts_with("/usr") || path.starts_with("/opt"));
    let sudo = if is_systems { installer::sudo(&planner.case.machine.platform) } else { "" };
    format!("{sudo}rm {}", words(paths.iter().map(|path| path.as_os_str())))
}

pub(super) fn remove(planner: &FixPlanner, paths: &[FilePath]) -> Fix {
    Fix::command(
        "Remove the false name, and install that version if something needs it",
        removal(planner, paths),
    )
}

/// Takes away the files that `requests` found, and installs the real ones.
pub(super) fn replace(planner: &FixPlanner, requests: &[&Request]) -> Vec<Fix> {
    let paths: Vec<FilePath> = requests.iter().filter_map(|it| it.path.clone()).collect();
    let after_removal = |fix: Fix| {
        let steps = [Some(removal(planner, &paths)), fix.command].into_iter().flatten();
        Fix::command(
            format!("Remove the false name. {}", fix.summary),
            steps.collect::<Vec<_>>().join(" && "),
        )
    };
    install::missing(planner, requests).into_iter().map(after_removal).collect()
}

pub(super) fn swap_toolkit(planner: &FixPlanner, from: &Toolkit, to: &Toolkit) -> Fix {
    let stale =
        planner.environment.folders("LD_LIBRARY_PATH").filter(|it| from.entries.contains(it));
    let change = Change {
        prepend: vec![to.root.join("lib64")],
        remove: stale.collect(),
        ..Change::default()
    };
    Fix::command(
        "Use the libraries that belong to this nvcc",
        shell::command(&change, planner.environment),
    )
}

pub(super) fn older_gcc(planner: &FixPlanner, newest: u32) -> Fix {
    let machine = planner.case.machine;
    let choose = |path: &Path| {
        let flags = quote(format!("-ccbin {}", path.display()));
        format!("export CUDAHOSTCXX={} NVCC_PREPEND_FLAGS={flags}", quote(path))
    };
    let mut installed = machine.compilers.iter().flat_map(|it| &it.other_gccs);
    if let Some((_, path)) = installed.rfind(|(major, _)| *major <= newest) {
        return Fix::command(
            "Have nvcc use an older one, and leave the system's as it is",
            choose(path),
        );
    }
    let folder = planner.private_folder(&format!("gcc-{newest}"));
    let install = installer::conda("create", &folder, &[format!("gxx={newest}")]);
    Fix::command(
        format!("Install gcc {newest} beside the system's, and have nvcc use it"),
        format!("{install} && {}", choose(&folder.join("bin/g++"))),
    )
}

pub(super) fn libdevice(planner: &FixPlanner, build: &Build) -> Fix {
    let machine = planner.case.machine;
    let point_at = |root: &Path| {
        let flag = quote(format!("--xla_gpu_cuda_data_dir={}", root.display()));
        format!("export XLA_FLAGS={flag}\"${{XLA_FLAGS:+ $XLA_FLAGS}}\"")
    };
    let compilers = machine.compilers.iter().filter(|it| it.ptxas.is_some());
    let found = compilers.flat_map(|it| &it.libdevices).map(|(path, _)| path).next();
    match found.map(|path| {
        (path, path.ancestors().nth(3).filter(|_| path.ends_with("nvvm/libdevice/libdevice.10.bc")))
    }) {
        Some((_, Some(root))) => Fix::command("Tell XLA where it is", point_at(root)),
        Some((path, None)) => {
            let root = planner.private_folder("cuda-xla");
            let change = Change {
                links: vec![(root.join("nvvm/libdevice/libdevice.10.bc"), path.clone())],
                ..Change::default()
            };
            let command =
                format!("{} && {}", shell::command(&change, planner.environment), point_at(&root));
            Fix::command("Give XLA a folder of the shape that it expects", command)
        }
        None => {
            let cuda = build.cuda.unwrap_or(catalog::newest_minor(USUAL_CUDA));
            let (requirement, folder) = match cuda.major {
                ..=11 => ("nvidia-cuda-nvcc-cu11==11.8.*".to_owned(), "nvidia/cuda_nvcc"),
                12 if cuda.minor > 0 => {
                    (format!("nvidia-cuda-nvcc-cu12=={cuda}.*"), "nvidia/cuda_nvcc")
                }
                12 => ("nvidia-cuda-nvcc-cu12==12.*".to_owned(), "nvidia/cuda_nvcc"),
                major => (format!("nvidia-cuda-nvcc=={major}.*"), "nvidia/cu13"),
            };
            let install = installer::pip(machine.python_of(&build.site), "", &[requirement]);
            Fix::command(
                "Install libdevice and ptxas, and tell XLA where",
                format!("{install} && {}", point_at(&build.site.join(folder))),
            )
        }
    }
}

/// The linker reads `LIBRARY_PATH`, so the link changes nothing for a program that runs.
pub(super) fn linker_name(planner: &FixPlanner, driver: &Path) -> Fix {
    let folder = planner.private_folder("cuda-linker");
    let change =
        Change { links: vec![(folder.join("libcuda.so"), driver.to_owned())], ..Change::default() };
    let steps =
        [shell::command(&change, planner.environment), shell::prepend("LIBRARY_PATH", &[folder])];
    Fix::command("Give the linker a libcuda.so", steps.join(" && "))
}
