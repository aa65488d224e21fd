//! From requirements and lock files to the addresses of wheels. Resolving is uv's or pip's job.

mod lock;
mod pins;
mod requirements;
mod resolver;
mod settings;
mod tags;

use std::io::{self, Read};
use std::path::Path;

pub use lock::{Locked, wheels_of_lock};
pub use pins::Pin;
pub use requirements::Requirements;
pub use resolver::{ResolveError, Resolver};
pub use settings::Settings;

use crate::host::{LoaderSetup, Python};

/// A lock file of 500 packages has 1 MB.
const LARGEST_FILE: u64 = 64 << 20;

/// What the wheels must suit.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    /// The Python.
    pub python: &'a Python,
    /// The CPU and the C library.
    pub setup: &'a LoaderSetup,
    /// Whether it is this machine, whose programs can be run.
    pub is_here: bool,
}

impl Destination<'_> {
    /// The Python's interpreter, if it can be run.
    fn interpreter(&self) -> Option<&Path> {
        if self.is_here { self.python.interpreter.as_deref() } else { None }
    }
}

/// The text of a file that a user has saved, in UTF-8 or with a byte-order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    let file = std::fs::File::open(path)?.take(LARGEST_FILE);
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let text = io::read_to_string(
        decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).strip_bom(true).build(file),
    )?;
    if text.len() as u64 >= LARGEST_FILE {
        Err(io::Error::other(format!("it is larger than {} MB", LARGEST_FILE >> 20)))
    } else {
        Ok(text)
    }
}
