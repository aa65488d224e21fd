//! The facts of each binary, read once.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::{FileId, Files, Memo, Node, Origin};
use crate::binary::{self, BinaryError, Contents, Elf, Import, Source};
use crate::catalog;

#[derive(Default)]
pub(super) struct Binaries {
    facts: Memo<FileId, Result<Arc<Binary>, OpenError>>,
    contents: Memo<FileId, Result<Arc<Contents>, OpenError>>,
}

/// An ELF file.
pub struct Binary {
    /// Which file it is.
    pub id: FileId,
    /// Its facts.
    pub elf: Elf,
    bytes: Bytes,
    imports: OnceLock<Vec<Import>>,
}

/// How to get at a file again. No descriptor is kept, since a program may load thousands.
struct Bytes {
    origin: Origin,
    on_disk: PathBuf,
}

impl Bytes {
    fn open(&self) -> io::Result<Box<dyn Source>> {
        Ok(match &self.origin {
            Origin::Disk => Box::new(std::fs::File::open(&self.on_disk)?),
            Origin::Wheel(member) => Box::new(member.source()),
            Origin::Expected(_) => Box::new(Vec::new()),
        })
    }
}

/// Why there is no binary at a path. It reads as a predicate, like [`BinaryError`].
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
    /// What is there is not the kind of file that was asked for.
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

impl From<io::Error> for OpenError {
    fn from(error: io::Error) -> Self {
        error.kind().into()
    }
}

impl Files {
    fn bytes(&self, path: &Path) -> Result<(FileId, Bytes), OpenError> {
        match self.resolve(path)? {
            (real, Node::File { id, origin, .. }) => {
                Ok((id, Bytes { origin, on_disk: self.on_disk(&real) }))
            }
            _ => Err(BinaryError::OtherFormat.into()),
        }
    }

    /// The ELF file at `path`.
    pub fn binary(&self, path: impl AsRef<Path>) -> Result<Arc<Binary>, OpenError> {
        let (id, bytes) = self.bytes(path.as_ref())?;
        self.binaries.facts.get_or(&id, || {
            let elf = match bytes.origin {
                Origin::Expected(cpu) => Elf::named(
                    &bytes.on_disk.file_name().unwrap_or_default().to_string_lossy(),
                    cpu,
                ),
                _ => Elf::read(&*bytes.open()?)?,
            };
            Ok(Arc::new(Binary { id, elf, bytes, imports: OnceLock::new() }))
        })
    }

    /// The GPU code and the CUDA names in the file at `path`. This reads all of it.
    pub fn contents(&self, path: &Path) -> Result<Arc<Contents>, OpenError> {
        let (id, bytes) = self.bytes(path)?;
        self.binaries
            .contents
            .get_or(&id, || Ok(Arc::new(Contents::read(&*bytes.open()?, catalog::is_cuda)?)))
    }

    /// The libraries that the ELF or PE file at `path` links against.
    pub fn links(&self, path: &Path) -> Result<Vec<String>, OpenError> {
        match self.binary(path) {
            Ok(binary) => Ok(binary.elf.needed.iter().map(crate::model::text_of).collect()),
            Err(OpenError::Invalid(BinaryError::OtherFormat)) => {
                Ok(binary::dll_imports(&*self.bytes(path)?.1.open()?)?)
            }
            Err(error) => Err(error),
        }
    }
}

impl Binary {
    /// Whether it is not there yet, so that only its name is known.
    pub fn is_expected(&self) -> bool {
        matches!(self.bytes.origin, Origin::Expected(_))
    }

    /// The symbols that it needs. None if its tables cannot be read.
    pub fn imports(&self) -> &[Import] {
        let read = || self.elf.imports(&*self.bytes.open()?);
        self.imports.get_or_init(|| read().unwrap_or_default())
    }

    /// Those of `wanted` that it is known not to define.
    pub fn lacking(&self, wanted: &[Import]) -> Vec<Import> {
        if self.is_expected() || wanted.is_empty() {
            // It will have all that belongs to its product.
            let own = self.elf.soname.as_ref().and_then(|name| catalog::identify(name.to_str()?));
            let is_its_own = |import: &&Import| match &import.library {
                Some(library) => {
                    self.elf.soname.as_ref().is_some_and(|soname| *soname == **library)
                }
                None => catalog::component_of_symbol(&import.name) == own.map(|it| it.component),
            };
            return wanted.iter().filter(|import| !is_its_own(import)).cloned().collect();
        }
        let look = || self.elf.lacking(&*self.bytes.open()?, wanted);
        look().unwrap_or_default()
    }
}
