//! The real packages that `scripts/fetch-inputs` keeps in a cache.

use std::env::var_os;
use std::path::PathBuf;

/// A path in that cache.
pub(crate) fn input(path: &str) -> String {
    let home = || PathBuf::from(var_os("HOME").unwrap()).join(".cache");
    let usual =
        || var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("cudatrace-inputs");
    let path = var_os("CUDATRACE_INPUTS").map_or_else(usual, PathBuf::from).join(path);
    assert!(path.exists(), "{} is missing; run scripts/fetch-inputs", path.display());
    path.to_str().unwrap().to_owned()
}

/// The interpreter of one of its environments.
pub(crate) fn python(environment: &str) -> String {
    input(&format!("{environment}/bin/python"))
}
