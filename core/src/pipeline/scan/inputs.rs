//! What a path on the command line of `scan` names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use crate::binary::BinaryError;
use crate::files::{Archive, Files, OpenError, ReadMode, Wheel};
use crate::host::{Distribution, Python, WheelSource, normalise};
use crate::model::text_of;
use crate::pipeline::target::TargetSystem;
use crate::pipeline::{InputError, Scan};
use crate::remote::Remote;

/// The most files that are looked at under one folder.
const MAX_FILES: usize = 200_000;

pub(super) enum Input {
    Wheel(WheelInput),
    /// A Python environment, by its interpreter.
    Environment(PathBuf),
    /// A folder of installed distributions.
    Site(PathBuf),
    /// A file, or a folder, and the binaries in it.
    Loose(PathBuf, Vec<PathBuf>),
}

pub(super) struct WheelInput {
    /// Its path, or its URL without credentials.
    pub(super) path: PathBuf,
    pub(super) name: String,
    pub(super) wheel: Wheel,
    pub(super) extras: Vec<String>,
    pub(super) supply: WheelSource,
    /// Whether the user asked for it, rather than for something that requires it.
    pub(super) is_named: bool,
    pub(super) remote: Option<Arc<Remote>>,
}

impl WheelInput {
    /// The wheel in `archive`, which is at `path`.
    pub(super) fn open(
        path: &Path,
        archive: Archive,
        read_mode: &ReadMode,
    ) -> Result<Self, InputError> {
        let remote =
            if let Archive::Remote(remote) = &archive { Some(Arc::clone(remote)) } else { None };
        let wheel = Wheel::open(archive, read_mode.clone()).map_err(|error| {
            match remote.as_ref().and_then(|it| it.failure()) {
                Some(failure) => InputError::new(path, failure),
                None => InputError::new(path, error),
            }
        })?;
        let (name, _) = Distribution::name_of(&wheel.metadata).ok_or_else(|| {
            InputError::new(
                path,
                "is not a wheel: its .dist-info folder has no version in its name",
            )
        })?;
        let supply = WheelSource::Address(text_of(path));
        Ok(Self {
            path: path.into(),
            name,
            wheel,
            extras: Vec::new(),
            supply,
            is_named: true,
            remote,
        })
    }

    /// The wheel in the file at `path`.
    pub(super) fn local(path: &Path, read_mode: &ReadMode) -> Result<Self, InputError> {
        // Opening a pipe would wait for ever.
        let open = |metadata: std::fs::Metadata| {
            if metadata.is_file() {
                std::fs::File::open(path)
            } else {
                Err(std::io::ErrorKind::InvalidInput.into())
            }
        };
        let file = path
            .metadata()
            .and_then(open)
            .map_err(|error| InputError::new(path, OpenError::from(error)))?;
        let supply =
            WheelSource::Address(text_of(std::path::absolute(path).unwrap_or(path.into())));
        Ok(Self { supply, ..Self::open(path, Archive::Local(file.into()), read_mode)? })
    }
}

/// The inputs that `word` names, or why one of them cannot be used.
pub(super) fn resolve(
    word: &Path,
    scan: &Scan,
    system: &TargetSystem,
) -> Vec<Result<Input, InputError>> {
    let (path, extras) = split_extras(word);
    // A pattern with an extra after it has to be quoted, so the shell leaves it to us.
    let pattern = path.to_str().filter(|it| it.contains(['*', '?']) && !path.exists());
    let matches =
        pattern.and_then(|it| glob::glob(it).ok()).into_iter().flatten().flatten().collect_vec();
    let paths = if matches.is_empty() { vec![path] } else { matches };
    let wheels_in = |folder: &Path| {
        Files::real().glob(std::path::absolute(folder).unwrap_or_default(), "*.whl")
    };
    let paths = paths
        .into_iter()
        .flat_map(|path| Some(wheels_in(&path)).filter(|it| !it.is_empty()).unwrap_or(vec![path]));
    paths.map(|path| one(&path, &extras, scan, system)).collect()
}

pub(super) fn split_extras(word: &Path) -> (PathBuf, Vec<String>) {
    match word
        .to_str()
        .filter(|_| !word.exists())
        .and_then(|it| it.strip_suffix(']')?.rsplit_once('['))
    {
        Some((path, extras)) => (
            path.trim_end().into(),
            extras.split(',').map(|it| normalise(it.trim())).filter(|it| !it.is_empty()).collect(),
        ),
        None => (word.to_owned(), Vec::new()),
    }
}

fn one(
    path: &Path,
    extras: &[String],
    scan: &Scan,
    system: &TargetSystem,
) -> Result<Input, InputError> {
    let (files, inside) = (&system.files, scan.target.inside(system, path));
    let name = text_of(path).to_lowercase();
    let is_archive = [".whl", ".zip", ".gz", ".tgz"].iter().any(|end| name.ends_with(end))
        || files.read_start(&inside, 4).is_ok_and(|start| start == b"PK\x03\x04");
    if is_archive && !path.is_dir() {
        return WheelInput::local(path, &scan.read_mode)
            .map(|it| Input::Wheel(WheelInput { extras: extras.to_vec(), ..it }));
    }
    if !extras.is_empty() && files.exists(&inside) {
        return Err(InputError::new(path, "is not a wheel, so it has no extras to choose"));
    }
    if let Some(folder) = files.canonical(&inside).filter(|it| files.is_folder(it)) {
        return Ok(match Python::interpreter_in(files, &folder) {
            Some(interpreter) => Input::Environment(interpreter),
            None if !files.glob(&folder, "*.dist-info").is_empty() => Input::Site(folder),
            None => match binaries_under(files, folder.clone())
                .map_err(|it| InputError::new(path, it))?
            {
                none if none.is_empty()
                    && crate::catalog::framework(&normalise(&name)).is_some() =>
                {
                    return Err(InputError::new(
                        path,
                        format!("is a folder with no binaries; for the package, write '{name}>0'"),
                    ));
                }
                binaries => Input::Loose(folder, binaries),
            },
        });
    }
    let file = files.tidy(&inside);
    match files.links(&file) {
        Ok(_) => Ok(Input::Loose(file.clone(), vec![file])),
        Err(error) => Err(InputError::new(path, error)),
    }
}

/// Links are left out, so no file is judged twice and no loop is followed.
fn binaries_under(files: &Files, folder: PathBuf) -> Result<Vec<PathBuf>, String> {
    let (mut pending, mut binaries, mut seen) = (vec![folder], Vec::new(), 0);
    while let Some(path) = pending.pop() {
        seen += 1;
        if seen > MAX_FILES {
            return Err(format!(
                "has more than {MAX_FILES} files; name a package or an environment in it"
            ));
        } else if files.link_target(&path).is_some() {
        } else if files.is_folder(&path) {
            pending.extend(files.list(&path).into_iter().rev());
        } else if is_library_name(&path)
            || files.mode(&path).is_some_and(|mode| mode & 0o111 != 0)
                && files.binary(&path).is_ok()
        {
            binaries.push(path);
        }
    }
    Ok(binaries)
}

pub(super) fn is_library_name(path: &Path) -> bool {
    let name = text_of(path);
    crate::host::is_library_name(&name) || name.ends_with(".pyd") || name.ends_with(".dll")
}

/// Why a binary cannot be judged, as a predicate. A linker script is not meant to be loaded.
pub(super) fn fault(files: &Files, path: &Path) -> Option<String> {
    match files.links(path) {
        Ok(_) | Err(OpenError::Invalid(BinaryError::LinkerScript | BinaryError::OtherClass)) => {
            None
        }
        Err(error) => Some(error.to_string()),
    }
}
