//! Whether an installer would take a wheel, by its tags.

use itertools::{Itertools, iproduct};

use super::{LoaderSetup, Python};

/// Why it would not, from the least to the most foreign.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TagMismatch {
    /// The wheel is for this Python, as in `3.12` or `3.13t`.
    Python(String),
    /// It needs glibc 2 of this minor.
    Glibc(u32),
    /// It is for this system or CPU, as in `win_amd64`.
    Platform(String),
}

/// How exactly a wheel suits: the higher, the sooner it is taken.
pub type TagRank = (u32, u32);

/// The rank of the best of `tags`, each like `cp311-abi3-manylinux_2_28_x86_64`, or else how the
/// nearest differs. There is no answer if none is a tag.
pub fn rank_tags<'t>(
    tags: impl IntoIterator<Item = &'t str>,
    python: &Python,
    setup: &LoaderSetup,
) -> Option<Result<TagRank, TagMismatch>> {
    let mut results = Vec::new();
    for (platforms, abi, pythons) in tags.into_iter().filter_map(|tag| tag.rsplit('-').next_tuple())
    {
        for (interpreter, platform) in iproduct!(pythons.split('.'), platforms.split('.')) {
            let platform = rank_platform(platform, setup);
            results.push(
                platform
                    .and_then(|platform| Ok((rank_python(interpreter, abi, python)?, platform))),
            );
        }
    }
    let (ranks, mismatches): (Vec<_>, Vec<_>) = results.into_iter().partition_result();
    ranks.into_iter().max().map(Ok).or(mismatches.into_iter().min().map(Err))
}

fn rank_python(tag: &str, abi: &str, python: &Python) -> Result<u32, TagMismatch> {
    let minor = python.version.as_ref().map(crate::model::Version::minor);
    let is_free_threaded = abi.ends_with('t');
    match tag.strip_prefix("cp3").and_then(|built| built.parse::<u32>().ok()) {
        None if tag.starts_with("py3") => Ok(0),
        Some(built) if abi == "abi3" && minor.is_none_or(|minor| built <= minor) => Ok(1),
        Some(built) if minor.is_none_or(|minor| built == minor) && !is_free_threaded => Ok(built),
        Some(built) if is_free_threaded => Err(TagMismatch::Python(format!("3.{built}t"))),
        Some(built) => Err(TagMismatch::Python(format!("3.{built}"))),
        None => Err(TagMismatch::Python(tag.replace("cp2", "2.").replace("py2", "2"))),
    }
}

fn rank_platform(tag: &str, setup: &LoaderSetup) -> Result<u32, TagMismatch> {
    let glibc = match tag.strip_suffix(setup.architecture.name()).unwrap_or(tag) {
        "any" => Some(0),
        "linux_" => Some(1),
        "manylinux1_" => Some(5),
        "manylinux2010_" => Some(12),
        "manylinux2014_" => Some(17),
        other => {
            other.strip_prefix("manylinux_2_").and_then(|it| it.strip_suffix('_')?.parse().ok())
        }
    };
    match (glibc, &setup.glibc) {
        (None, _) => Err(TagMismatch::Platform(tag.to_owned())),
        (Some(needed), Some(there)) if needed > there.minor() => Err(TagMismatch::Glibc(needed)),
        (Some(needed), _) => Ok(needed),
    }
}
