//! `cudatrace --fix`: the change to make before a program starts.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::judge::{Hearing, Scope};
use super::target::{self, Stage, Target};
use crate::host::Python;
use crate::loader::Change;
use crate::model::{Fix, Severity};
use crate::predict::{Recalled, Subject};

/// What can be done for a program with the files that the machine has.
#[derive(Default)]
pub struct Plan {
    /// The change to make, if one helps.
    pub change: Option<Change>,
    /// How to make it for good.
    pub permanent: Option<Fix>,
    /// Whether an error is foreseen at all.
    pub has_error: bool,
}

/// Plans for `program` from its environment and from `recalled`, with any links in `folder`.
pub fn plan_cure(program: &Path, recalled: &[Recalled], folder: &Path) -> Plan {
    let target = Target::default();
    let Ok(stage) = target.stage() else { return Plan::default() };
    let Stage { files, environment, .. } = &stage;
    let Some(program) = files.which(program, environment.value("PATH"), &environment.directory)
    else {
        return Plan::default();
    };
    let interpreter =
        interpreter(&stage, &program).map(|it| target::behind_launcher(files, &it).unwrap_or(it));
    let python = interpreter.map(|path| Python::of_interpreter(files, &path, environment));
    let subjects =
        python.iter().flat_map(|it| &it.distributions).map(Subject::installed).collect_vec();
    let recalled = [&[Recalled::start(&files.tidy(&program))], recalled].concat();
    let near = recalled.iter().flat_map(Recalled::folders).unique().flat_map(super::folders_near);
    let machine = target.survey(&stage, files, Vec::from_iter(python), near.collect());
    let mut hearing = Hearing::new(&stage, files, machine, subjects, Scope::Program);
    hearing.recalled = &recalled;
    hearing.deliberate(|workshop, diagnoses| {
        let (change, permanent) = workshop.cure(diagnoses, folder).unzip();
        let has_error = diagnoses.iter().any(|it| it.finding.severity == Severity::Error);
        Plan { change, permanent: permanent.flatten(), has_error }
    })
}

/// The Python that `program` is, or names in its first line. Any other script may run the active one.
fn interpreter(stage: &Stage, program: &Path) -> Option<PathBuf> {
    let Stage { files, environment, .. } = stage;
    if Python::is_interpreter(program) {
        return Some(program.to_owned());
    }
    let start = files.read_start(program, 1024).ok()?;
    // pip puts a long path on the second line, where a shell runs it.
    let words = start
        .strip_prefix(b"#!")?
        .split(|byte| byte.is_ascii_whitespace() || b"'\"".contains(byte));
    let named = words
        .take(12)
        .map(|word| Path::new(OsStr::from_bytes(word)))
        .find(|it| Python::is_interpreter(it));
    match named {
        Some(name) => files.which(name, environment.value("PATH"), &environment.directory),
        None => Python::active_interpreter(files, environment),
    }
}
