//! The folders where CUDA libraries are installed. We look in these and never crawl the disk.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Environment, LoaderSetup, SearchHints};
use crate::catalog;
use crate::files::Files;

/// Top folders of toolkits.
const TOOLKITS: &[&str] = &[
    "usr/local/cuda*",
    "opt/cuda*",
    "usr/lib/cuda",
    "opt/nvidia/hpc_sdk/Linux_*/*/cuda/*",
    "opt/nvidia/hpc_sdk/Linux_*/*/math_libs/*",
];

/// Library folders in a toolkit, or in a conda environment.
const IN_TOOLKIT: &[&str] = &[
    "lib64",
    "lib",
    "targets/*/lib",
    "extras/CUPTI/lib64",
    "nvvm/lib64",
    "compat*",
    "cuda-compat",
    "lib*/stubs",
    "targets/*/lib/stubs",
];

/// Folders under the system's own that NVIDIA's and Debian's packages use.
const IN_SYSTEM: &[&str] =
    &["nvidia", "nvidia/current", "tegra", "stubs", "nvshmem/*", "libcu[st]*/*"];

pub(super) const NIX_DRIVER: &str = "/run/opengl-driver/lib";

const ELSEWHERE: &[&str] = &[
    "usr/local/lib",
    "usr/local/lib64",
    "usr/lib64-nvidia",
    "usr/lib/wsl/lib",
    "usr/local/nvidia/lib64",
    ".singularity.d/libs",
    "run/opengl-driver/lib",
    "opt/nvidia/hpc_sdk/Linux_*/*/comm_libs/*/*/lib",
    "usr/local/[Tt]ensor[Rr][Tt]*/lib",
];

/// Library folders under site-packages, for wheels whose record is lost.
const IN_SITE: &[&str] = &["nvidia/*/lib", "torch/lib", "tensorrt_libs", "cutensor/lib"];

/// The top folder of every toolkit.
pub(super) fn toolkits(files: &Files, environments: &[Environment]) -> Vec<PathBuf> {
    let mut roots: Vec<PathBuf> = TOOLKITS.iter().flat_map(|it| files.glob("/", it)).collect();
    for environment in environments {
        roots.extend(environment.folders("CUDA_HOME").chain(environment.folders("CUDA_PATH")));
        let compilers =
            environment.folders("PATH").filter_map(|it| files.canonical(it.join("nvcc")));
        roots.extend(compilers.filter_map(|nvcc| Some(nvcc.ancestors().nth(2)?.to_owned())));
    }
    let roots = roots.into_iter().filter_map(|root| files.canonical(root));
    roots.filter(|root| root != Path::new("/usr") && files.is_folder(root)).unique().collect()
}

/// Every folder to look in, each once, by the path that a person would use.
pub(super) fn folders(
    files: &Files,
    setup: &LoaderSetup,
    hints: &SearchHints,
    toolkits: &[PathBuf],
) -> Vec<PathBuf> {
    let mut all = Vec::new();
    let mut add = |top: &Path, patterns: &[&str]| {
        all.extend(patterns.iter().flat_map(|pattern| files.glob(top, pattern)));
    };
    for python in &hints.pythons {
        python.sites.iter().for_each(|site| add(site, IN_SITE));
        if python.is_conda
            && let Some(prefix) = &python.prefix
        {
            add(prefix, IN_TOOLKIT);
        }
    }
    let conda = hints.environments.iter().flat_map(|it| it.folders("CONDA_PREFIX")).collect_vec();
    conda.iter().chain(toolkits).for_each(|root| add(root, IN_TOOLKIT));
    setup.default_folders.iter().for_each(|folder| add(folder, IN_SYSTEM));
    add(Path::new("/"), ELSEWHERE);

    let distributions = hints.pythons.iter().flat_map(|python| &python.distributions);
    let recorded =
        distributions.flat_map(|it| it.libraries.iter()).map(|library| library.path.as_path());
    let known = recorded.chain(setup.cache.entries().map(|(_, path)| path));
    let cuda = known.filter(|path| catalog::is_cuda(&path.to_string_lossy()));
    all.extend(cuda.filter_map(Path::parent).map(Path::to_owned).sorted());
    all.extend(setup.default_folders.iter().cloned());
    all.extend(configured(files));
    for environment in &hints.environments {
        all.extend(environment.folders("LD_LIBRARY_PATH"));
        // A library folder on PATH is a common slip.
        all.extend(
            environment.folders("PATH").filter(|it| it.ends_with("lib64") || it.ends_with("lib")),
        );
    }
    all.extend(hints.folders.iter().cloned());
    all.into_iter().unique().filter_map(|folder| files.canonical(folder)).unique().collect()
}

/// The folders that `ld.so.conf` lists. The loader knows of them only once `ldconfig` has run.
pub(super) fn configured(files: &Files) -> Vec<PathBuf> {
    let mut pending = vec![PathBuf::from("/etc/ld.so.conf")];
    let (mut next, mut folders) = (0, Vec::new());
    while let Some(path) = pending.get(next) {
        next += 1;
        for line in files.text(path).unwrap_or_default().lines() {
            let line = line.split('#').next().unwrap_or_default().trim();
            if let Some(pattern) = line.strip_prefix("include").map(str::trim) {
                let included =
                    files.glob(if pattern.starts_with('/') { "/" } else { "/etc" }, pattern);
                pending = pending.iter().cloned().chain(included).unique().collect();
            } else if line.starts_with('/') {
                folders.push(PathBuf::from(line));
            }
        }
    }
    folders
}
