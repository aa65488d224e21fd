//! `pylock.toml`, the lock file of PEP 751.

use std::path::Path;

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

use super::Destination;
use crate::host::parse_requirement;
use crate::model::{Version, without_secrets};

/// What a lock or a resolver chose.
#[derive(Default)]
pub struct Locked {
    /// The wheels to install.
    pub wheels: Vec<Url>,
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
        format!("is not a pylock.toml: {}, at line {line}", without_secrets(error.message()))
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

/// How well the wheel at `url` suits `destination` by the tags in its name, if it does at all.
fn preference(url: &Url, destination: Destination) -> Option<(u32, u32)> {
    let name = percent_decode_str(url.path()).decode_utf8_lossy();
    let (platforms, abi, pythons) = name.strip_suffix(".whl")?.rsplit('-').next_tuple()?;
    let minor = destination.python.version.as_ref().map(Version::minor);
    let python =
        |tag: &str| match (tag.strip_prefix("cp3").and_then(|it| it.parse::<u32>().ok()), abi) {
            (None, _) => tag.starts_with("py3").then_some(0),
            (Some(built), "abi3") => minor.is_none_or(|minor| built <= minor).then_some(1),
            (Some(built), _) => {
                (minor.is_none_or(|minor| built == minor) && !abi.ends_with('t')).then_some(built)
            }
        };
    let platform = |tag: &str| {
        let glibc = match tag.strip_suffix(destination.setup.architecture.name()).unwrap_or(tag) {
            "any" => 0,
            "linux_" => 1,
            "manylinux1_" => 5,
            "manylinux2010_" => 12,
            "manylinux2014_" => 17,
            other => other.strip_prefix("manylinux_2_")?.strip_suffix('_')?.parse().ok()?,
        };
        destination.setup.glibc.as_ref().is_none_or(|there| glibc <= there.minor()).then_some(glibc)
    };
    pythons.split('.').filter_map(python).max().zip(platforms.split('.').filter_map(platform).max())
}
