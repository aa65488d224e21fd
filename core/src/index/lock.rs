//! `pylock.toml`, the lock file of PEP 751.

use std::path::Path;

use serde::Deserialize;
use url::Url;

use super::tags::preference;
use super::{Destination, Pin};
use crate::host::parse_requirement;
use crate::model::Version;

/// What a lock or a resolver chose.
#[derive(Default)]
pub struct Locked {
    /// The wheels to install.
    pub wheels: Vec<Url>,
    /// Releases whose wheels are still to be looked up.
    pub pins: Vec<Pin>,
    /// The packages that have none for the destination.
    pub unsuited: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Lock {
    lock_version: Version,
    #[serde(default)]
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    marker: Option<String>,
    #[serde(default)]
    wheels: Vec<File>,
    archive: Option<File>,
}

#[derive(Deserialize)]
struct File {
    url: Option<String>,
    path: Option<String>,
}

/// The wheels that an installer would take from the lock `text`, which lies in `folder`. The error is
/// a predicate.
pub fn wheels_of_lock(
    text: &str,
    folder: &Path,
    destination: Destination,
) -> Result<Locked, String> {
    let lock: Lock = toml::from_str(text).map_err(|error| {
        let line = error
            .span()
            .and_then(|span| text.get(..span.start))
            .map_or(1, |it| it.split('\n').count());
        format!("is not a pylock.toml: {}, at line {line}", error.message())
    })?;
    if lock.lock_version.major() != 1 {
        return Err(format!("has lock-version {}, and only 1.x can be read", lock.lock_version));
    }
    let mut locked = Locked::default();
    for package in lock.packages {
        // A marker about dependency groups cannot be judged, and its package is kept.
        let marker = package.marker.and_then(|marker| parse_requirement(&format!("any; {marker}")));
        if marker.is_some_and(|it| !destination.python.meets(&it.marker, &[])) {
            continue;
        }
        let address = |file: &File| {
            let local =
                file.path.as_ref().and_then(|path| Url::from_file_path(folder.join(path)).ok());
            local.or_else(|| file.url.as_ref()?.parse().ok())
        };
        let addresses = package.wheels.iter().chain(&package.archive).filter_map(address);
        match addresses.filter_map(|url| Some((preference(&url, destination)?, url))).max() {
            Some((_, url)) => locked.wheels.push(url),
            None => locked.unsuited.push(package.name),
        }
    }
    Ok(locked)
}
