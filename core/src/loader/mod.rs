//! glibc's loader, as a pure function of the files, the environment and what is already loaded.
//!
//! Unlike glibc it goes on past a failure, so that one load shows all that is missing.

mod binding;
mod change;
mod load;
mod process;
mod search;

pub use change::Change;
pub use load::{Load, Outcome, Step};
pub use process::{ObjectId, Process};

use crate::files::Files;
use crate::host::LoaderSetup;

/// The machine that programs are loaded on.
#[derive(Clone, Copy)]
pub struct Loader<'a> {
    /// Its files.
    pub files: &'a Files,
    /// Its loader.
    pub setup: &'a LoaderSetup,
}
