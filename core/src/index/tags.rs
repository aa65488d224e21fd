//! Which of a release's wheels an installer would take.

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use url::Url;

use super::Destination;
use crate::model::Version;

pub(super) fn file_name(url: &Url) -> String {
    percent_decode_str(url.path().rsplit('/').next().unwrap_or_default())
        .decode_utf8_lossy()
        .into_owned()
}

/// How well the wheel at `url` suits `destination` by the tags in its name, if it does at all.
pub(super) fn preference(url: &Url, destination: Destination) -> Option<(u32, u32)> {
    let name = file_name(url);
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
