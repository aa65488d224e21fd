//! Our own folder, the only place that we write to unasked.

use std::fs::DirBuilder;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use cudatrace_core::store::Store;

/// Makes the folder if need be. It holds code that we inject, so no other user may write to it.
pub(crate) fn folder() -> io::Result<PathBuf> {
    let absolute =
        |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let folder = base
        .ok_or_else(|| io::Error::other("neither XDG_CACHE_HOME nor HOME is set"))?
        .join("cudatrace");
    let blame = |reason: &dyn std::fmt::Display| {
        io::Error::other(format!("{}: {reason}", folder.display()))
    };
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(|error| blame(&error))?;
    let metadata = fs_err::metadata(&folder)?;
    if metadata.uid() != nix::unistd::geteuid().as_raw() || metadata.mode() & 0o022 != 0 {
        return Err(blame(&"another user can write to it"));
    }
    Ok(folder)
}

/// A folder of its own in the cache for one kind of thing.
pub(crate) fn subfolder(name: &str) -> io::Result<PathBuf> {
    let path = folder()?.join(name);
    fs_err::create_dir_all(&path).map(|()| path)
}

/// A store of up to `megabytes` in the cache.
pub(crate) fn store(name: &str, megabytes: u64) -> io::Result<Store> {
    // Two builds of one version may read a file differently.
    let program = fs_err::metadata("/proc/self/exe")?;
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), program.size(), program.mtime()).hash(&mut hasher);
    Ok(Store { folder: subfolder(name)?, build: hasher.finish(), limit: megabytes << 20 })
}
