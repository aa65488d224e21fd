//! How packages are installed here.

use std::path::Path;

use super::shell::{quote, words};
use crate::host::{Family, Platform, Python};

/// The command that installs wheels into `python`, with `options` before the requirements.
pub(super) fn pip(python: Option<&Python>, options: &str, requirements: &[String]) -> String {
    let interpreter =
        python.and_then(|python| python.interpreter.as_deref()).unwrap_or(Path::new("python3"));
    // An environment that uv made has no pip in it.
    let install = match python.filter(|python| python.is_uv && python.distribution("pip").is_none())
    {
        Some(_) => format!("uv pip install --python {}", quote(interpreter)),
        None => format!("{} -m pip install", quote(interpreter)),
    };
    [install, options.to_owned(), words(requirements)]
        .into_iter()
        .filter(|it| !it.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// The command that runs `verb`, such as `install`, on the conda environment at `prefix`.
pub(super) fn conda(verb: &str, prefix: &Path, specifications: &[String]) -> String {
    format!("conda {verb} -y -p {} -c conda-forge {}", quote(prefix), words(specifications))
}

/// The command that installs system packages, if we know the package manager.
pub(super) fn system(platform: &Platform, packages: &[String]) -> Option<String> {
    let install = match platform.family {
        Family::Ubuntu | Family::Debian => "apt install",
        Family::RedHat => "dnf install",
        Family::Arch => "pacman -S",
        Family::Nix | Family::Other => return None,
    };
    // A container's user is usually root, and it usually has no sudo.
    let sudo = if platform.container { "" } else { "sudo " };
    Some(format!("{sudo}{install} {}", words(packages)))
}
