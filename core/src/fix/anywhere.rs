//! Install commands for a machine that we cannot see. Each puts the libraries beside what is there.

use itertools::Itertools;

use super::shell::words;
use crate::catalog::{self, Package, USUAL_CUDA};
use crate::model::{Fix, prose};

/// The ways to install the libraries `names`, the least intrusive first.
pub fn install(names: &[&str]) -> Vec<Fix> {
    let ranges = names.iter().filter_map(|name| catalog::identify(name)?.cuda());
    let cuda =
        ranges.map(|range| *range.end()).min().unwrap_or_else(|| catalog::newest_minor(USUAL_CUDA));
    let Some(packages) = names
        .iter()
        .map(|name| catalog::package(name, cuda))
        .collect::<Option<Vec<_>>>()
        .filter(|it| !it.is_empty())
    else {
        return vec![Fix::advice(format!(
            "Install the NVIDIA release that has {}, from NVIDIA's archive",
            prose::some_of(names, 3)
        ))];
    };
    let all = |each: fn(&Package) -> Vec<String>| {
        Some(
            packages
                .iter()
                .map(each)
                .map(|it| Some(it).filter(|it| !it.is_empty()))
                .collect::<Option<Vec<_>>>()?
                .concat(),
        )
    };
    let name = names[0]
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .trim_start_matches("lib")
        .replace(".so", "");
    let folder = format!(
        "~/.local/lib/cuda-{}-{}",
        packages[0].cuda.major,
        name.replace(|c: char| !c.is_ascii_alphanumeric(), ".")
    );
    let export = |folders: &str| {
        format!("export LD_LIBRARY_PATH={folders}\"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}\"")
    };
    let pip = all(|it| it.wheel.iter().map(|it| format!("{}{}", it.name, it.pin)).collect()).map(
        |wheels| {
            let folders = packages
                .iter()
                .flat_map(|it| &it.wheel)
                .map(|it| format!("{folder}/{}", it.folder))
                .unique()
                .join(":");
            let install =
                format!("python3 -m pip install --upgrade --target {folder} {}", words(wheels));
            Fix::command(
                format!(
                    "Install the wheels for CUDA {} into a folder apart",
                    packages[0].cuda.major
                ),
                format!("{install} && {}", export(&folders)),
            )
        },
    );
    let conda = all(|it| it.conda.clone()).map(|specifications| {
        let install =
            format!("conda create -y -p {folder} -c conda-forge {}", words(specifications));
        Fix::command(
            "Install from conda into a folder apart",
            format!("{install} && {}", export(&format!("{folder}/lib"))),
        )
    });
    let apt = all(|it| it.apt.clone()).map(|it| {
        Fix::command(
            "Install from NVIDIA's apt repository",
            format!("sudo apt install {}", words(it)),
        )
    });
    let dnf = all(|it| it.dnf.clone()).map(|it| {
        Fix::command(
            "Install from NVIDIA's dnf repository",
            format!("sudo dnf install {}", words(it)),
        )
    });
    [pip, conda, apt, dnf].into_iter().flatten().collect()
}
