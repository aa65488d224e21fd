//! Targets that stand for wheels elsewhere: URLs, requirements and lock files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use url::Url;

use super::inputs::{WheelInput, is_library_name, split_extras};
use super::parallel::{CONNECTIONS, in_parallel};
use super::{Progress, Scan};
use crate::files::Archive;
use crate::host::{Python, WheelSource, parse_requirement};
use crate::index::{self, Destination, Locked, Pin, Requirements, Resolver, Settings};
use crate::model::{FilePath, prose, text_of};
use crate::pipeline::InputError;
use crate::pipeline::target::TargetSystem;
use crate::remote::{Client, Downloads, Remote};

/// One such target.
pub(super) enum RemoteTarget<'a> {
    /// A wheel's URL, and its extras.
    Url(Url, Vec<String>),
    /// A requirement, and the name in it.
    Requirement(&'a str, String),
    /// A file of requirements.
    List(&'a Path),
    Lock(&'a Path),
}

impl<'a> RemoteTarget<'a> {
    /// What `word` orders, unless it is a path to judge. A file of that name comes before a package.
    pub(super) fn of(word: &'a Path, scan: &Scan, system: &TargetSystem) -> Option<Self> {
        let (text, (bare, extras)) = (word.to_str()?.trim(), split_extras(word));
        if let Ok(url) = text_of(&bare).parse::<Url>()
            && ["http", "https", "file"].contains(&url.scheme())
        {
            return Some(Self::Url(url, extras));
        }
        let is_file = is_library_name(&bare)
            || [".whl", ".gz", ".tgz", ".zip"].iter().any(|end| text_of(&bare).ends_with(end))
            || bare.symlink_metadata().is_ok()
            || system.files.exists(scan.target.inside(system, &bare));
        match word.extension().map(|extension| text_of(extension).to_lowercase()).as_deref() {
            Some("toml" | "lock") => Some(Self::Lock(word)),
            Some("txt" | "in") => Some(Self::List(word)),
            _ if is_file && !text.contains("://") => None,
            _ => Some(Self::Requirement(text, parse_requirement(text)?.name.to_string())),
        }
    }

    /// How a report names it, if its wheel does not.
    pub(super) fn title(&self) -> Option<String> {
        match self {
            Self::Url(..) => None,
            Self::Requirement(text, _) => Some((*text).to_owned()),
            Self::List(path) | Self::Lock(path) => Some(text_of(path)),
        }
    }
}

/// The wheels that `remote_targets` come to, and what is wrong with the rest.
pub(super) fn fill(
    remote_targets: &[RemoteTarget],
    scan: &Scan,
    system: &TargetSystem,
    python: &Python,
) -> Vec<Result<WheelInput, InputError>> {
    let destination = Destination { python, setup: &system.setup, is_here: system.is_here };
    let shell = crate::host::Environment::current();
    let prefix = if system.is_here { python.prefix.as_deref() } else { None };
    let settings = Settings::read(&shell, prefix);
    let (mut requirements, mut errors) = (Requirements::default(), Vec::new());
    let (mut direct, mut sets) = (Vec::new(), Vec::new());
    for target in remote_targets {
        match target {
            RemoteTarget::Url(url, extras) => direct.push((url, Some(extras))),
            RemoteTarget::Requirement(text, _) => requirements.add(text),
            RemoteTarget::List(path) => errors.extend(
                requirements.add_file(path).err().map(|(path, it)| InputError::new(&path, it)),
            ),
            RemoteTarget::Lock(path) => sets.push(read_lock(path, destination)),
        }
    }
    errors.extend(requirements.unbuilt.iter().map(|line| {
        InputError::new(
            line.as_ref(),
            "is left out: it would have to be built, which runs its code",
        )
    }));
    let listed = remote_targets
        .iter()
        .filter(|it| matches!(it, RemoteTarget::Requirement(..) | RemoteTarget::List(_)));
    let titles = PathBuf::from(prose::some_of(listed.filter_map(RemoteTarget::title), 3));
    if requirements.lines.iter().any(|line| !line.starts_with('-')) {
        let resolver = Resolver::find(&shell, destination);
        let resolver = resolver.ok_or(
            "is no file here, and resolving a requirement needs uv or pip, of which neither \
             is installed"
                .to_owned(),
        );
        let resolved = resolver.and_then(|resolver| {
            (scan.progress)(Progress::Resolving(resolver.name()));
            let locked = resolver.resolve(&requirements.lines, destination, &settings);
            locked.map_err(|error| format!("cannot be resolved to wheels; {error}"))
        });
        sets.push(resolved.map_err(|reason| InputError::new(&titles, reason)));
    } else if errors.is_empty() && titles != Path::new("") {
        errors.push(InputError::new(&titles, "has no requirement in it"));
    }
    let client = Arc::new(Client::new(settings.access(&requirements.lines)));
    let located = sets.into_iter().map(|set| locate(set?, &client, destination));
    let (sets, failures): (Vec<Locked>, Vec<_>) = located.partition_result();
    errors.extend(failures);
    let unsuited = sets.iter().flat_map(|set| &set.unsuited);
    errors.extend(unsuited.map(|name| {
        InputError::new(name.as_ref(), "is left out: it has no wheel for this Python and system")
    }));

    let addresses =
        direct.into_iter().chain(sets.iter().flat_map(|set| &set.wheels).map(|url| (url, None)));
    let addresses = addresses.unique_by(|(url, _)| *url).collect_vec();

    let is_named = |name: &str| {
        remote_targets
            .iter()
            .any(|target| matches!(target, RemoteTarget::Requirement(_, it) if it == name))
    };
    let open = |(url, extras): &(&Url, Option<&Vec<String>>)| {
        let input = open(url, &client, scan)?;
        Ok(match extras {
            Some(extras) => WheelInput { extras: (*extras).clone(), ..input },
            None => {
                WheelInput { supply: WheelSource::Index, is_named: is_named(&input.name), ..input }
            }
        })
    };
    let opened = in_parallel(&addresses, CONNECTIONS, open, || {});
    // A set with a wheel missing would be blamed for what that wheel brings.
    let is_whole = addresses
        .iter()
        .zip(&opened)
        .all(|((_, extras), result)| extras.is_some() || result.is_ok());
    let kept = opened.into_iter().filter(|it| {
        is_whole || !it.as_ref().is_ok_and(|it| matches!(it.supply, WheelSource::Index))
    });
    errors.into_iter().map(Err).chain(kept).collect()
}

/// `set`, with a wheel for each of its pins.
fn locate(
    mut set: Locked,
    client: &Client,
    destination: Destination,
) -> Result<Locked, InputError> {
    let find = |pin: &Pin| {
        pin.locate(client, destination).map_err(|it| InputError::new(pin.to_string().as_ref(), it))
    };
    let wheels: Vec<Url> =
        in_parallel(&set.pins, CONNECTIONS, find, || {}).into_iter().try_collect()?;
    set.wheels.extend(wheels);
    Ok(set)
}

fn read_lock(path: &Path, destination: Destination) -> Result<Locked, InputError> {
    if path.ends_with("pyproject.toml") || path.extension().is_some_and(|it| it == "lock") {
        return Err(InputError::new(
            path,
            "is not a pylock.toml; export one, as with `uv export -o pylock.toml`",
        ));
    }
    let text = index::read_text(path)
        .map_err(|error| InputError::new(path, format!("cannot be read: {error}")))?;
    let folder = std::path::absolute(path).unwrap_or_default().with_file_name("");
    index::wheels_of_lock(&text, &folder, destination)
        .map_err(|reason| InputError::new(path, reason))
}

fn open(url: &Url, client: &Arc<Client>, scan: &Scan) -> Result<WheelInput, InputError> {
    if url.scheme() == "file"
        && let Ok(path) = url.to_file_path()
    {
        return WheelInput::local(&path, &scan.read_mode);
    }
    let shown = format!(
        "{}{}",
        url.origin().ascii_serialization(),
        percent_decode_str(url.path()).decode_utf8_lossy()
    );
    let shown = PathBuf::from(shown);
    let name = FilePath::from(shown.as_path()).name();
    let progress = |done, total| (scan.progress)(Progress::Downloading(&name, done, total));
    let store = scan
        .downloads
        .ok_or_else(|| InputError::new(&shown, "cannot be fetched: no folder can be written to"))?;
    let remote = Remote::open(client, url, Downloads { store, progress: &progress })
        .map_err(|error| InputError::new(&shown, error))?;
    WheelInput::open(&shown, Archive::Remote(remote.into()), &scan.read_mode)
}
