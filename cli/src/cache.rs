//! The places that we write to unasked: our own folder or, failing that, a temporary one.

use std::fs::{DirBuilder, Metadata, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use cudatrace_core::store::Store;
use nix::unistd::{Group, Uid, User};
use tempfile::TempDir;

const SYSTEM_FOLDER: &str = "/var/cache/cudatrace";

/// Makes the folder if need be. It holds code that we inject, so no other user may write to it.
pub(crate) fn folder() -> io::Result<PathBuf> {
    let base = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let folder = base
        .ok_or_else(|| io::Error::other("neither XDG_CACHE_HOME nor HOME is set"))?
        .join("cudatrace");
    trusted(&folder)
}

/// A folder that every user may pass through, for the shim of a program that root runs: a child
/// that changes user must still be able to open it. That is the cache, unless it lies in a closed
/// folder such as /root and the user has named no place for it.
pub(crate) fn public_folder() -> io::Result<PathBuf> {
    let mut folder = folder()?;
    let is_closed = |above: &Path| above.metadata().is_ok_and(|it| it.mode() & 0o001 == 0);
    if absolute("XDG_CACHE_HOME").is_none() && folder.ancestors().skip(1).any(is_closed) {
        folder = trusted(Path::new(SYSTEM_FOLDER))?;
    }
    // Others may open a file that they know the name of, and each but the shim is closed to them.
    fs_err::set_permissions(&folder, Permissions::from_mode(0o711)).map(|()| folder)
}

fn absolute(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

fn trusted(folder: &Path) -> io::Result<PathBuf> {
    let blame = |reason: &dyn std::fmt::Display| {
        io::Error::other(format!("{}: {reason}", folder.display()))
    };
    let mode = if Uid::effective().is_root() { 0o711 } else { 0o700 };
    DirBuilder::new().recursive(true).mode(mode).create(folder).map_err(|error| blame(&error))?;
    // Whoever may write to a folder above it can put another in its place, unless that is sticky.
    let real = fs_err::canonicalize(folder)?;
    for (height, above) in real.ancestors().enumerate() {
        if is_open_to_others(&fs_err::metadata(above)?, height > 0) {
            return Err(blame(&format!("another user can write to {}", above.display())));
        }
    }
    Ok(real)
}

fn is_open_to_others(folder: &Metadata, is_above: bool) -> bool {
    const STICKY: u32 = 0o1000;
    let user = Uid::effective();
    // Many systems give each user a group of their own, and a umask of 002.
    let is_own_group = || {
        let names = User::from_uid(user)
            .ok()
            .flatten()
            .zip(Group::from_gid(folder.gid().into()).ok().flatten());
        names.is_some_and(|(user, group)| {
            user.name == group.name && group.mem.iter().all(|it| *it == user.name)
        })
    };
    let is_writable = folder.mode() & 0o002 != 0 || folder.mode() & 0o020 != 0 && !is_own_group();
    let is_owned = folder.uid() == user.as_raw() || is_above && folder.uid() == 0;
    !is_owned || is_writable && !(is_above && folder.mode() & STICKY != 0)
}

/// A folder of its own in the cache for one kind of thing.
pub(crate) fn subfolder(name: &str) -> io::Result<PathBuf> {
    let path = folder()?.join(name);
    fs_err::create_dir_all(&path)?;
    fs_err::set_permissions(&path, Permissions::from_mode(0o700)).map(|()| path)
}

/// A store of up to `megabytes` in the cache.
pub(crate) fn store(name: &str, megabytes: u64) -> io::Result<Store> {
    // Two builds of one version may read a file differently.
    let program = fs_err::metadata("/proc/self/exe")?;
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), program.size(), program.mtime()).hash(&mut hasher);
    Ok(Store { folder: subfolder(name)?, build: hasher.finish(), limit: megabytes << 20 })
}

/// An empty folder for one command. A locked-down machine may have few places that take a file.
pub(crate) fn scratch() -> io::Result<TempDir> {
    let attempt = |place: PathBuf| {
        let folder = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(place)?;
        tempfile::tempfile_in(&folder)?.write_all(b"room").map(|()| folder)
    };
    let others = [std::env::temp_dir(), "/dev/shm".into()].into_iter();
    others.fold(folder().and_then(attempt), |found, place| found.or_else(|_| attempt(place)))
}
