//! Which of a release's wheels an installer would take.

use percent_encoding::percent_decode_str;
use url::Url;

use super::Destination;
use crate::host::{TagRank, rank_tags};

pub(super) fn file_name(url: &Url) -> String {
    percent_decode_str(url.path().rsplit('/').next().unwrap_or_default())
        .decode_utf8_lossy()
        .into_owned()
}

/// How well the wheel at `url` suits `destination` by the tags in its name, if it does at all.
pub(super) fn preference(url: &Url, destination: Destination) -> Option<TagRank> {
    let name = file_name(url);
    rank_tags([name.strip_suffix(".whl")?], destination.python, destination.setup)?.ok()
}
