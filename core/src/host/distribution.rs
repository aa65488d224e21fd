//! One installed Python package.

use std::path::{Path, PathBuf};

use crate::files::{Files, lexical};
use crate::model::{Owner, OwnerKind};

/// A project's name as installers compare it.
pub fn normalise(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// A Python distribution, from its `.dist-info` folder.
#[derive(Clone, Debug)]
pub struct Distribution {
    /// Its normalised name.
    pub name: String,
    /// Its version, as it gives it.
    pub version: String,
    /// The site-packages folder that it is in.
    pub site: PathBuf,
    /// Its `.dist-info` folder.
    pub metadata: PathBuf,
    /// The shared libraries that it installed.
    pub libraries: Vec<Installed>,
    /// Whether conda installed it.
    pub from_conda: bool,
}

/// A file in a distribution's record.
#[derive(Clone, Debug)]
pub struct Installed {
    /// Where it was put.
    pub path: PathBuf,
    /// Its hash then.
    pub hash: String,
    /// Its size then.
    pub size: Option<u64>,
}

impl Distribution {
    pub(super) fn read(files: &Files, metadata: &Path) -> Option<Self> {
        let site = metadata.parent()?;
        let (name, version) = metadata.file_stem()?.to_str()?.rsplit_once('-')?;
        let record = files.read(metadata.join("RECORD")).unwrap_or_default();
        // A record lists tens of thousands of files, of which a few are libraries.
        let finder = memchr::memmem::Finder::new(".so");
        let lines = record.split_inclusive(|byte| *byte == b'\n');
        let lines: Vec<u8> =
            lines.filter(|line| finder.find(line).is_some()).flatten().copied().collect();
        let rows =
            csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(&lines[..]);
        let libraries = rows.into_deserialize::<(String, String, Option<u64>)>().flatten();
        let libraries = libraries.filter(|(path, ..)| is_library_name(path));
        Some(Self {
            name: normalise(name),
            version: version.to_owned(),
            site: site.to_owned(),
            metadata: metadata.to_owned(),
            libraries: libraries
                .map(|(path, hash, size)| Installed { path: lexical(&site.join(path)), hash, size })
                .collect(),
            from_conda: files
                .text(metadata.join("INSTALLER"))
                .is_some_and(|it| it.trim() == "conda"),
        })
    }

    /// It, as the owner of a file.
    pub fn owner(&self) -> Owner {
        Owner::new(if self.from_conda { OwnerKind::Conda } else { OwnerKind::Pip }, &self.name)
    }

    /// Whether it installed the library at `path`.
    pub fn has(&self, path: &Path) -> bool {
        self.libraries.iter().any(|library| library.path.as_os_str() == path.as_os_str())
    }
}

/// Whether `path` ends in `.so`, or in `.so` and a version.
fn is_library_name(path: &str) -> bool {
    path.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').ends_with(".so")
}
