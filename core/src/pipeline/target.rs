//! The machine to judge against.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::files::Files;
use crate::host::{Environment, Python};
use crate::model::FilePath;

/// Which machine and which Python environment a command is about.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// An interpreter or an environment's folder, instead of the active one.
    pub python: Option<PathBuf>,
}

/// Why a target cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    /// `--python` names nothing that we know.
    #[error("{0} is not a Python interpreter or environment")]
    NotPython(FilePath),
}

impl Target {
    pub(super) fn python(
        &self,
        files: &Files,
        environment: &Environment,
    ) -> Result<Option<Python>, TargetError> {
        let interpreter = match &self.python {
            None => Python::active_interpreter(files, environment),
            Some(given) => {
                let folder = environment.directory.join(given);
                let inside = ["bin/python", "bin/python3"].map(|name| folder.join(name));
                let found = inside.into_iter().find(|path| files.exists(path));
                let found = found.or_else(|| {
                    files.which(given, environment.value("PATH"), &environment.directory)
                });
                let found = found.filter(|path| {
                    files.canonical(path).iter().chain([path]).any(|it| Python::is_interpreter(it))
                });
                Some(found.ok_or_else(|| TargetError::NotPython(given.clone().into()))?)
            }
        };
        let interpreter = interpreter.map(|path| behind_launcher(files, &path).unwrap_or(path));
        Ok(interpreter.map(|path| Python::of_interpreter(files, &path, environment)))
    }
}

/// The interpreter that a launcher script, such as pyenv's, would choose. Only it can tell. `-I -S`
/// keeps it from running anything that is installed.
fn behind_launcher(files: &Files, launcher: &Path) -> Option<PathBuf> {
    if files.read_start(launcher, 2).ok()? != b"#!" {
        return None;
    }
    let mut command = Command::new(launcher);
    command.args(["-I", "-S", "-c", "import sys; print(sys.executable, end='')"]);
    let output = command.stdin(Stdio::null()).output().ok()?;
    Some(PathBuf::from(String::from_utf8(output.stdout).ok()?)).filter(|path| path.is_absolute())
}
