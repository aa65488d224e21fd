//! The memory that traced processes write their events to.
//!
//! It is a memory file, which they open through our `/proc` entry. So it needs no writable folder,
//! cannot fill a disk, is left behind by no crash, and is closed to other users.

use std::ffi::OsString;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use cudatrace_event::{LOG_VARIABLE, Log};
use memmap2::MmapRaw;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::resource::{Resource, getrlimit};
use rustix::fs::{MemfdFlags, memfd_create};

const SIZE_VARIABLE: &str = "CUDATRACE_LOG_MB";
/// Only the part that is written takes memory. Importing a framework writes under 100 kB.
const DEFAULT_MEGABYTES: u64 = 64;

pub(super) struct EventLog {
    _file: File,
    path: PathBuf,
    memory: MmapRaw,
}

/// A new memory file, and the path by which our children can open it.
pub(super) fn memory_file(name: &str) -> io::Result<(File, PathBuf)> {
    // This makes the system call itself, for which glibc 2.17 has no function.
    let file = File::from(memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
    // In a process namespace that shares its parent's /proc, this is not our process id.
    let own = PathBuf::from("/proc").join(fs_err::read_link("/proc/self")?);
    let path = own.join(format!("fd/{}", file.as_raw_fd()));
    Ok((file, path))
}

impl EventLog {
    pub(super) fn create() -> io::Result<Self> {
        let megabytes = match std::env::var(SIZE_VARIABLE) {
            Ok(text) => {
                text.trim().parse().ok().filter(|size| (1..=1 << 16).contains(size)).ok_or_else(
                    || {
                        io::Error::other(format!(
                            "{SIZE_VARIABLE} is `{text}`, and not a number from 1 to 65536"
                        ))
                    },
                )?
            }
            Err(_) => DEFAULT_MEGABYTES,
        };
        Self::of_size(megabytes << 20)
            .map_err(|error| io::Error::other(format!("the event log could not be made: {error}")))
    }

    fn of_size(bytes: u64) -> io::Result<Self> {
        let (file, path) = memory_file("cudatrace-log")?;
        let bytes = bytes.min(getrlimit(Resource::RLIMIT_FSIZE)?.0);
        if bytes < 1 << 16 {
            return Err(io::Error::other("the limit on file size (ulimit -f) is too low"));
        }
        // We map all of it, and need the rest of our memory for the report.
        let bytes = bytes.min(crate::limits::memory().unwrap_or(u64::MAX) / 16);
        file.set_len(bytes)?;
        fcntl(&file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW))?;
        let log = Self { memory: MmapRaw::map_raw(&file)?, _file: file, path };
        log.view().token().store(RandomState::new().hash_one(()) | 1, Ordering::Relaxed);
        Ok(log)
    }

    pub(super) fn view(&self) -> Log<'_> {
        // SAFETY: the mapping is page-aligned, cannot shrink, and is only ever accessed atomically.
        #[expect(clippy::cast_ptr_alignment, reason = "a mapping is page-aligned")]
        let words = unsafe {
            std::slice::from_raw_parts(
                self.memory.as_ptr().cast::<AtomicU64>(),
                self.memory.len() / 8,
            )
        };
        Log::new(words).expect("the log is larger than its header")
    }

    pub(super) fn megabytes(&self) -> u64 {
        (self.memory.len() as u64).div_ceil(1 << 20)
    }

    /// The variable that leads the shim here.
    pub(super) fn variable(&self) -> (&'static str, OsString) {
        let token = self.view().token().load(Ordering::Relaxed);
        (LOG_VARIABLE, format!("{token:016x}{}", self.path.display()).into())
    }
}
