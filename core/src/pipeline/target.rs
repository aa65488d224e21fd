//! The machine to judge against.

use std::path::{Path, PathBuf};

use crate::files::Files;
use crate::host::{Environment, LoaderSetup, Machine, Python, SearchHints};
use crate::loader::Loader;
use crate::model::{ComputeCapability, DriverVersion, FilePath};
use crate::predict;
use crate::smoke;

/// Where the shell in an image looks for programs, since its own settings are not in its files.
const IMAGE_PATH: &str =
    "/opt/venv/bin:/opt/conda/bin:/usr/local/cuda/bin:/usr/local/bin:/usr/bin:/bin";

/// Which machine and which Python environment a command is about.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// An interpreter or an environment's folder, instead of the active one.
    pub python: Option<PathBuf>,
    /// Another file system, instead of this machine's.
    pub root: Option<PathBuf>,
    /// A working driver to assume.
    pub driver: Option<DriverVersion>,
    /// A working GPU to assume.
    pub gpu: Option<ComputeCapability>,
}

/// Why a command has nothing to judge.
#[derive(Debug, thiserror::Error)]
#[error("{subject} {reason}")]
pub struct InputError {
    /// What the user named.
    pub subject: FilePath,
    /// What is wrong with it, as a predicate.
    pub reason: String,
}

impl InputError {
    /// `subject` and what is wrong with it.
    pub fn new(subject: &Path, reason: impl std::fmt::Display) -> Self {
        Self { subject: subject.into(), reason: reason.to_string() }
    }
}

/// A target's files, ready to be looked at.
pub(super) struct TargetSystem {
    pub(super) files: Files,
    pub(super) setup: LoaderSetup,
    pub(super) environment: Environment,
    /// Whether it is this machine, whose driver can be asked.
    pub(super) is_here: bool,
}

impl TargetSystem {
    pub(super) fn loader(&self) -> Loader<'_> {
        Loader { files: &self.files, setup: &self.setup }
    }
}

impl Target {
    pub(super) fn system(&self) -> Result<TargetSystem, InputError> {
        let mut environment = Environment::current();
        let mut files = Files::real();
        if let Some(root) = &self.root {
            let folder =
                files.canonical(environment.directory.join(root)).filter(|it| files.is_folder(it));
            files = Files::under(folder.ok_or_else(|| InputError::new(root, "is not a folder"))?);
            environment.directory = "/".into();
            let is_local = ["HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "LD_PRELOAD"];
            environment.variables.retain(|name, _| !is_local.iter().any(|local| name == local));
            environment.variables.insert("PATH".into(), IMAGE_PATH.into());
        }
        let setup = LoaderSetup::read(&files);
        predict::assume_c_library(&mut files, &setup);
        if self.assumes() {
            predict::assume_driver(&mut files, &setup);
        }
        Ok(TargetSystem { files, setup, environment, is_here: self.root.is_none() })
    }

    pub(super) fn assumes(&self) -> bool {
        self.driver.is_some() || self.gpu.is_some()
    }

    /// `path` as a program on the target sees it. With another root it may be given from either side.
    pub(super) fn inside(&self, system: &TargetSystem, path: &Path) -> PathBuf {
        let here =
            |path: &Path| crate::files::lexical(&Environment::current().directory.join(path));
        let within = self
            .root
            .as_ref()
            .and_then(|root| Some(Path::new("/").join(here(path).strip_prefix(here(root)).ok()?)));
        within.unwrap_or_else(|| system.environment.directory.join(path))
    }

    pub(super) fn python(&self, system: &TargetSystem) -> Result<Option<Python>, InputError> {
        let TargetSystem { files, environment, .. } = system;
        let interpreter = match &self.python {
            None => Python::active_interpreter(files, environment),
            Some(given) => {
                let path = self.inside(system, given);
                let named = if given.components().nth(1).is_some() { &path } else { given };
                let found = Python::interpreter_in(files, &path);
                let found = found.or_else(|| {
                    files.which(named, environment.value("PATH"), &environment.directory)
                });
                let found = found.filter(|path| {
                    files.canonical(path).iter().chain([path]).any(|it| Python::is_interpreter(it))
                });
                Some(found.ok_or_else(|| {
                    InputError::new(given, "is not a Python interpreter or environment")
                })?)
            }
        };
        let real = |path: PathBuf| {
            self.root.is_none().then(|| behind_launcher(files, &path)).flatten().unwrap_or(path)
        };
        Ok(interpreter.map(real).map(|path| Python::of_interpreter(files, &path, environment)))
    }

    /// The machine, with what the options assume of it.
    pub(super) fn survey(
        &self,
        system: &TargetSystem,
        files: &Files,
        pythons: Vec<Python>,
        folders: Vec<PathBuf>,
    ) -> Machine {
        let hints =
            SearchHints { environments: vec![system.environment.clone()], pythons, folders };
        let mut machine = Machine::survey(files, &system.setup, hints);
        if self.assumes() {
            machine.assume(self.driver.clone(), self.gpu);
        }
        machine
    }
}

/// The interpreter that a launcher script, such as pyenv's, would choose. Only it can tell. `-I -S -B`
/// keeps it from running anything that is installed, and from writing bytecode.
pub(super) fn behind_launcher(files: &Files, launcher: &Path) -> Option<PathBuf> {
    if files.read_start(launcher, 2).ok()? != b"#!" {
        return None;
    }
    let answer = smoke::tool::ask(
        launcher,
        &["-I", "-S", "-B", "-c", "import sys; print(sys.executable, end='')"],
    );
    Some(PathBuf::from(answer.ok()?)).filter(|path| path.is_absolute())
}
