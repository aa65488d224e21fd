//! Libraries that two distributions have both installed, so that only the later one's is there.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Distribution, Installed, Python};
use crate::files::Files;

/// Two distributions that have different binaries under one path.
#[derive(Clone, Debug)]
pub struct Overlap {
    /// Those paths.
    pub paths: Vec<PathBuf>,
    /// The one whose files are there.
    pub winner: Distribution,
    /// The one whose files are gone.
    pub loser: Distribution,
}

/// Every overlap in `python`, which is reordered so that each file's owner is the true one.
pub(super) fn settle(files: &Files, python: &mut Python) -> Vec<Overlap> {
    let mut claims: HashMap<&Path, (&Distribution, &Installed)> = HashMap::new();
    let mut overlaps: Vec<Overlap> = Vec::new();
    for distribution in &python.distributions {
        for ours in distribution.libraries.iter() {
            let Some((other, theirs)) = claims.insert(&ours.path, (distribution, ours)) else {
                continue;
            };
            if other.name == distribution.name || !differ(ours, theirs) {
                continue;
            }
            // Two builds of a library are never of one size, and hashing a GB is not cheap.
            let is_theirs = theirs.size.is_some()
                && theirs.size != ours.size
                && files.size(&ours.path) == theirs.size;
            let (winner, loser) =
                if is_theirs { (other, distribution) } else { (distribution, other) };
            match overlaps
                .iter_mut()
                .find(|it| it.winner.name == winner.name && it.loser.name == loser.name)
            {
                Some(known) => known.paths.push(ours.path.clone()),
                None => overlaps.push(Overlap {
                    paths: vec![ours.path.clone()],
                    winner: winner.clone(),
                    loser: loser.clone(),
                }),
            }
        }
    }
    python
        .distributions
        .sort_by_key(|it| overlaps.iter().any(|overlap| overlap.loser.name == it.name));
    overlaps
}

/// A library that a requirement is yet to bring has no record, and is another build for certain.
fn differ(one: &Installed, other: &Installed) -> bool {
    if one.hash.is_empty() || other.hash.is_empty() {
        one.size != other.size || one.size.is_none()
    } else {
        one.hash != other.hash
    }
}
