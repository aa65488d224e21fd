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

/// The wheel whose file name begins with `start`, for Linux on x86-64 if there are several.
pub(crate) fn wheel(start: &str) -> String {
    let paths = std::fs::read_dir(input("wheels")).unwrap().map(|entry| entry.unwrap().path());
    let named = paths.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with(start));
    named
        .map(|path| path.to_str().unwrap().to_owned())
        .max_by_key(|path| path.ends_with("x86_64.whl"))
        .unwrap()
}
