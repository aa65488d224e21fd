//! The facts of each binary, read once.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::{FileId, Files, Memo, Node};
use crate::binary::{BinaryError, Elf, Import, Source};

pub(super) type Binaries = Memo<FileId, Result<Arc<Binary>, OpenError>>;

/// An ELF file. No descriptor is kept, since a program may load thousands.
pub struct Binary {
    /// Which file it is.
    pub id: FileId,
    /// Its facts.
    pub elf: Elf,
    on_disk: PathBuf,
    imports: OnceLock<Vec<Import>>,
}

/// Why there is no ELF file at a path. It reads as a predicate, like [`BinaryError`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    /// Nothing is there.
    #[error("does not exist")]
    Absent,
    /// This user may not read it.
    #[error("may not be read by this user")]
    Forbidden,
    /// The path cannot be followed.
    #[error("cannot be opened: {0}")]
    Unreachable(ErrorKind),
    /// What is there is no 64-bit ELF file.
    #[error(transparent)]
    Invalid(#[from] BinaryError),
}

impl From<ErrorKind> for OpenError {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Self::Absent,
            ErrorKind::PermissionDenied => Self::Forbidden,
            _ => Self::Unreachable(kind),
        }
    }
}

impl Files {
    /// The ELF file at `path`.
    pub fn binary(&self, path: impl AsRef<Path>) -> Result<Arc<Binary>, OpenError> {
        let (real, Node::File { id, .. }) = self.resolve(path.as_ref())? else {
            return Err(BinaryError::OtherFormat.into());
        };
        self.binaries.get_or(&id, || {
            let on_disk = self.on_disk(&real);
            let elf = Elf::read(&*open(&on_disk).map_err(|error| error.kind())?)?;
            Ok(Arc::new(Binary { id, elf, on_disk, imports: OnceLock::new() }))
        })
    }
}

fn open(path: &Path) -> io::Result<Box<dyn Source>> {
    Ok(Box::new(std::fs::File::open(path)?))
}

impl Binary {
    /// The symbols that it needs. None if its tables cannot be read.
    pub fn imports(&self) -> &[Import] {
        let read = || self.elf.imports(&*open(&self.on_disk)?);
        self.imports.get_or_init(|| read().unwrap_or_default())
    }

    /// Those of `wanted` that it does not define. None if its tables cannot be read, since then
    /// nothing is known to be missing.
    pub fn lacking(&self, wanted: &[Import]) -> Vec<Import> {
        let look = || self.elf.lacking(&*open(&self.on_disk)?, wanted);
        if wanted.is_empty() { Vec::new() } else { look().unwrap_or_default() }
    }
}
