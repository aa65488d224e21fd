//! One installed Python package.

use std::path::{Path, PathBuf};

use crate::files::{Files, lexical};
use crate::model::{Owner, OwnerKind};

/// A project's name as installers compare it.
pub fn normalise(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// A Python distribution, from its `.dist-info` folder.
#[derive(Clone, Debug, Default)]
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
    pub libraries: InstalledFiles,
    /// Whether conda installed it.
    pub from_conda: bool,
    /// Where it would be installed from, if it is not installed yet.
    pub wheel: Option<WheelSource>,
    /// Its `Requires-Dist` lines. They are read only if it has libraries.
    pub requires: Vec<String>,
    /// The extras that it offers, normalised.
    pub extras: Vec<String>,
}

/// Where an installer would get a wheel.
#[derive(Clone, Debug)]
pub enum WheelSource {
    /// From this path or URL.
    Address(String),
    /// From the user's index, by its name and version.
    Index,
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

/// Such files, in the order of their paths. A package may have thousands.
#[derive(Clone, Debug, Default)]
pub struct InstalledFiles(Vec<Installed>);

impl InstalledFiles {
    /// The one at `path`.
    pub fn get(&self, path: &Path) -> Option<&Installed> {
        let found = self.0.binary_search_by_key(&path.as_os_str(), |it| it.path.as_os_str());
        self.0.get(found.ok()?)
    }

    /// Each of them.
    pub fn iter(&self) -> impl Iterator<Item = &Installed> + Clone {
        self.0.iter()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<Installed> for InstalledFiles {
    fn from_iter<I: IntoIterator<Item = Installed>>(files: I) -> Self {
        let mut files = Vec::from_iter(files);
        files.sort_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
        Self(files)
    }
}

impl Distribution {
    /// The normalised name and the version in the name of a `.dist-info` folder.
    pub fn name_of(metadata: &Path) -> Option<(String, String)> {
        let (name, version) = metadata.file_stem()?.to_str()?.rsplit_once('-')?;
        Some((normalise(name), version.to_owned()))
    }

    /// Reads a `.dist-info` folder.
    pub fn read(files: &Files, metadata: &Path) -> Option<Self> {
        let (site, (name, version)) = (metadata.parent()?, Self::name_of(metadata)?);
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
        let mut distribution = Self {
            name,
            version,
            site: site.to_owned(),
            metadata: metadata.to_owned(),
            libraries: libraries
                .map(|(path, hash, size)| Installed { path: lexical(&site.join(path)), hash, size })
                .collect(),
            from_conda: files
                .text(metadata.join("INSTALLER"))
                .is_some_and(|it| it.trim() == "conda"),
            ..Self::default()
        };
        if !distribution.libraries.is_empty() {
            distribution.read_requirements(files);
        }
        Some(distribution)
    }

    /// Reads `requires` and `extras`.
    pub fn read_requirements(&mut self, files: &Files) {
        let text = files.text(self.metadata.join("METADATA")).unwrap_or_default();
        // The headers end at the first empty line, and the description follows.
        let headers = text
            .lines()
            .take_while(|line| !line.is_empty())
            .filter_map(|line| line.split_once(':'));
        let values = |name: &'static str| {
            headers
                .clone()
                .filter(move |(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, it)| it.trim())
        };
        self.requires = values("Requires-Dist").map(str::to_owned).collect();
        self.extras = values("Provides-Extra").map(normalise).collect();
    }

    /// 12, of `cupy-cuda12x`, `nvidia-cublas-cu12` or `mxnet-cu121`.
    pub fn cuda_in_name(&self) -> Option<u32> {
        self.name.split('-').skip(1).find_map(|word| {
            let number: u32 =
                word.strip_prefix("cuda").or(word.strip_prefix("cu"))?.get(..2)?.parse().ok()?;
            // `cu92` is 9.2.
            Some(if number < 70 { number } else { number / 10 })
        })
    }

    /// It, as the owner of a file.
    pub fn owner(&self) -> Owner {
        Owner::new(if self.from_conda { OwnerKind::Conda } else { OwnerKind::Pip }, &self.name)
    }

    /// Whether it installed the library at `path`.
    pub fn has(&self, path: &Path) -> bool {
        self.libraries.get(path).is_some()
    }
}

/// Whether `path` ends in `.so`, or in `.so` and a version.
pub fn is_library_name(path: &str) -> bool {
    path.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').ends_with(".so")
}
