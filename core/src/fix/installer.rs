//! How packages are installed here.

use std::path::Path;

use super::shell::{quote, words};
use crate::host::{Family, Platform, Python};

/// The command that installs wheels into `python`, with `options` before the requirements.
pub(super) fn pip(python: Option<&Python>, options: &str, requirements: &[String]) -> String {
    let command = pip_command(python, "install", "");
    format!("{} {}", format!("{command} {options}").trim_end(), words(requirements))
}

/// The command that takes distributions out of `python`.
pub(super) fn pip_uninstall(python: Option<&Python>, names: &[String]) -> String {
    format!("{} {}", pip_command(python, "uninstall", " -y"), words(names))
}

fn pip_command(python: Option<&Python>, verb: &str, consent: &str) -> String {
    let interpreter =
        quote(python.and_then(|it| it.interpreter.as_deref()).unwrap_or(Path::new("python3")));
    // An environment that uv made has no pip in it.
    match python.filter(|python| python.is_uv && python.distribution("pip").is_none()) {
        Some(_) => format!("uv pip {verb} --python {interpreter}"),
        None => format!("{interpreter} -m pip {verb}{consent}"),
    }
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
    Some(format!("{}{install} {}", sudo(platform), words(packages)))
}

/// A container's user is usually root, and it usually has no sudo.
pub(super) fn sudo(platform: &Platform) -> &'static str {
    if platform.container || platform.image { "" } else { "sudo " }
}
