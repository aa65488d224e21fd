//! A change to how a program is started, which the model can try out.

use std::ffi::OsString;
use std::path::PathBuf;

use itertools::Itertools;

use crate::files::{Files, lexical};
use crate::host::Environment;

/// What a fix changes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Change {
    /// Folders to put first on `LD_LIBRARY_PATH`.
    pub prepend: Vec<PathBuf>,
    /// Folders to take off it.
    pub remove: Vec<PathBuf>,
    /// Libraries to add to `LD_PRELOAD`.
    pub preload: Vec<PathBuf>,
    /// Links to make, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Change {
    /// The entries of `LD_LIBRARY_PATH` that stay.
    pub fn kept(&self, environment: &Environment) -> Vec<PathBuf> {
        let value = environment.value("LD_LIBRARY_PATH");
        let entries = std::env::split_paths(value).filter(|_| !value.is_empty());
        entries
            .filter(|it| !self.remove.contains(&lexical(&environment.directory.join(it))))
            .collect()
    }

    /// `environment` with the change made.
    pub fn environment(&self, environment: &Environment) -> Environment {
        let preloaded = environment.value("LD_PRELOAD");
        let preloaded = (!preloaded.is_empty()).then(|| PathBuf::from(preloaded));
        let path = self.prepend.iter().cloned().chain(self.kept(environment));
        let mut changed = environment.clone();
        changed.variables.insert("LD_LIBRARY_PATH".into(), join(path));
        changed
            .variables
            .insert("LD_PRELOAD".into(), join(self.preload.iter().cloned().chain(preloaded)));
        changed
    }

    /// `files` with the links made.
    pub fn files(&self, files: &Files) -> Files {
        let mut changed = files.clone();
        self.links.iter().for_each(|(link, target)| changed.lay_link(link, target));
        changed
    }
}

/// Unlike `join_paths`, this lets a colon through, to split an entry as it would in a shell.
fn join(paths: impl Iterator<Item = PathBuf>) -> OsString {
    paths.map(PathBuf::into_os_string).collect_vec().join(":".as_ref())
}
