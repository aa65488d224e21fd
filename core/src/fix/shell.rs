//! Commands as text to paste.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use itertools::Itertools;
use os_display::Quotable;

use crate::host::Environment;
use crate::loader::Change;

/// `word`, quoted if a shell needs it to be.
pub(super) fn quote(word: impl AsRef<OsStr>) -> String {
    word.as_ref().maybe_quote().to_string()
}

/// Each of `words`, quoted, with spaces between.
pub(super) fn words(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    words.into_iter().map(quote).unique().join(" ")
}

fn joined(paths: &[PathBuf]) -> String {
    quote(paths.iter().map(OsString::from).collect_vec().join(OsStr::new(":")))
}

/// The line that puts `paths` first in `variable`. An empty entry would mean the working directory, so
/// the colon comes only with a value.
pub fn prepend(variable: &str, paths: &[PathBuf]) -> String {
    format!("export {variable}={}\"${{{variable}:+:${variable}}}\"", joined(paths))
}

/// The one line that makes `change` in a shell that has `environment`.
pub(super) fn command(change: &Change, environment: &Environment) -> String {
    let folders = change.links.iter().filter_map(|(link, _)| link.parent()).unique();
    let mut steps = folders.map(|folder| format!("mkdir -p {}", quote(folder))).collect_vec();
    steps.extend(
        change
            .links
            .iter()
            .map(|(link, target)| format!("ln -sf {} {}", quote(target), quote(link))),
    );
    if !change.remove.is_empty() {
        steps.push(match &[change.prepend.clone(), change.kept(environment)].concat()[..] {
            [] => "unset LD_LIBRARY_PATH".to_owned(),
            entries => format!("export LD_LIBRARY_PATH={}", joined(entries)),
        });
    } else if !change.prepend.is_empty() {
        steps.push(prepend("LD_LIBRARY_PATH", &change.prepend));
    }
    if !change.preload.is_empty() {
        steps.push(prepend("LD_PRELOAD", &change.preload));
    }
    steps.join(" && ")
}
