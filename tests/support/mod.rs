//! What the tests share.

mod deadline;
pub(crate) mod inputs;
pub(crate) mod logs;
mod outcome;
mod sandbox;
pub(crate) mod server;
pub(crate) mod snapshot;
pub(crate) mod traps;

use std::path::{Path, PathBuf};

pub(crate) use outcome::Outcome;
pub(crate) use sandbox::Sandbox;

pub(crate) const CUDATRACE: &str = env!("CARGO_BIN_EXE_cudatrace");

/// A path in this repository.
pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}
