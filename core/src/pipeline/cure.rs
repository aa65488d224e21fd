//! `cudatrace --fix`: the change to make before a program starts.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::analysis::Analysis;
use super::target::{self, Target, TargetSystem};
use crate::evidence::{Evidence, LoadSource};
use crate::host::Python;
use crate::loader::Change;
use crate::model::{Fix, Severity};
use crate::predict::{PreviousLoad, Subject};

/// What can be done for a program with the files that the machine has.
#[derive(Default)]
pub struct LocalFix {
    /// The change to make, if one helps.
    pub change: Option<Change>,
    /// How to make it for good.
    pub permanent: Option<Fix>,
    /// Whether an error is foreseen at all.
    pub has_error: bool,
}

/// Plans for `program` from its environment and from `previous_loads`, with any links in `folder`.
pub fn plan_local_fix(program: &Path, previous_loads: &[PreviousLoad], folder: &Path) -> LocalFix {
    let target = Target::default();
    let Ok(system) = target.system() else { return LocalFix::default() };
    let TargetSystem { files, environment, .. } = &system;
    let Some(program) = files.which(program, environment.value("PATH"), &environment.directory)
    else {
        return LocalFix::default();
    };
    let interpreter =
        interpreter(&system, &program).map(|it| target::behind_launcher(files, &it).unwrap_or(it));
    let python = interpreter.map(|path| Python::of_interpreter(files, &path, environment));
    let subjects =
        python.iter().flat_map(|it| &it.distributions).map(Subject::installed).collect_vec();
    let previous_loads = [&[PreviousLoad::start(&files.tidy(&program))], previous_loads].concat();
    let near = previous_loads
        .iter()
        .flat_map(PreviousLoad::folders)
        .unique()
        .flat_map(super::folders_near);
    let machine = target.survey(&system, files, Vec::from_iter(python), near.collect());
    let mut sources = LoadSource::packages(system.loader(), environment, &machine, subjects, false);
    sources.push(LoadSource::PreviousRun(&previous_loads));
    // The program is about to start, and has no time for the driver.
    let evidence = Evidence::gather(system.loader(), environment, machine, sources, false);
    let analysis = Analysis::of(&evidence);
    let (change, permanent) = analysis.local_change(folder).unzip();
    let has_error = analysis.causes().any(|finding| finding.severity == Severity::Error);
    LocalFix { change, permanent: permanent.flatten().map(Fix::from), has_error }
}

/// The Python that `program` is, or names in its first line. Any other script may run the active one.
fn interpreter(system: &TargetSystem, program: &Path) -> Option<PathBuf> {
    let TargetSystem { files, environment, .. } = system;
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
