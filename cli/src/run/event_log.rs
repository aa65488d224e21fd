//! The memory that traced processes write their events to.
//!
//! It is a memory file, which they open through our `/proc` entry. So it needs no writable folder,
//! cannot fill a disk, is left behind by no crash, and is closed to other users.

use std::ffi::OsString;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use cudatrace_core::trace::LOG_NAME;
use cudatrace_event::{LOG_VARIABLE, Log, OUTPUT_BYTES, Output};
use memmap2::MmapRaw;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::resource::{Resource, getrlimit};
use rustix::fs::{MemfdFlags, memfd_create};

const SIZE_VARIABLE: &str = "CUDATRACE_LOG_MB";
/// Only the part that is written takes memory. Importing a framework writes under 100 kB.
const DEFAULT_MEGABYTES: u64 = 64;
const LARGEST_PAGE: u64 = 64 << 10;

pub(super) struct EventLog {
    file: File,
    path: PathBuf,
    memory: MmapRaw,
    /// Where the events end. The copy of the program's output follows, if there is one.
    events_end: usize,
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
    /// With `listens` it has room for a copy of the output too, if the limits allow.
    pub(super) fn create(listens: bool) -> io::Result<Self> {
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
        Self::of_size(megabytes << 20, listens)
            .map_err(|error| io::Error::other(format!("the event log could not be made: {error}")))
    }

    fn of_size(bytes: u64, listens: bool) -> io::Result<Self> {
        let (file, path) = memory_file(LOG_NAME)?;
        let largest_file = getrlimit(Resource::RLIMIT_FSIZE)?.0;
        let bytes = bytes.min(largest_file);
        if bytes < LARGEST_PAGE {
            return Err(io::Error::other("the limit on file size (ulimit -f) is too low"));
        }
        // We map all of it, and need the rest of our memory for the report.
        let bytes = bytes.min(crate::limits::memory().unwrap_or(u64::MAX) / 16);
        let events_end = bytes - bytes % LARGEST_PAGE;
        let with_output = events_end + OUTPUT_BYTES as u64;
        let listens = listens && with_output <= largest_file;
        file.set_len(if listens { with_output } else { events_end })?;
        fcntl(&file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW))?;
        let memory = MmapRaw::map_raw(&file)?;
        let log = Self {
            memory,
            file,
            path,
            events_end: events_end.try_into().map_err(io::Error::other)?,
        };
        log.view().output_offset().store(if listens { events_end } else { 0 }, Ordering::Relaxed);
        log.view().token().store(RandomState::new().hash_one(()) | 1, Ordering::Relaxed);
        Ok(log)
    }

    pub(super) fn view(&self) -> Log<'_> {
        // SAFETY: the mapping is page-aligned, cannot shrink, and is only ever accessed atomically.
        #[expect(clippy::cast_ptr_alignment, reason = "a mapping is page-aligned")]
        let words = unsafe {
            std::slice::from_raw_parts(
                self.memory.as_ptr().cast::<AtomicU64>(),
                self.events_end / 8,
            )
        };
        Log::new(words).expect("the log is larger than its header")
    }

    pub(super) fn output(&self) -> Option<&Output> {
        // SAFETY: it begins at a page of the mapping, has room, and is all atomic integers.
        #[expect(clippy::cast_ptr_alignment, reason = "a page is aligned")]
        (self.events_end < self.memory.len())
            .then(|| unsafe { &*self.memory.as_ptr().add(self.events_end).cast::<Output>() })
    }

    /// The number by which it is known among the mappings of a process.
    pub(super) fn inode(&self) -> u64 {
        self.file.metadata().map_or(0, |it| it.ino())
    }

    pub(super) fn megabytes(&self) -> u64 {
        (self.events_end as u64).div_ceil(1 << 20)
    }

    /// The variable that leads the shim here.
    pub(super) fn variable(&self) -> (&'static str, OsString) {
        let token = self.view().token().load(Ordering::Relaxed);
        (LOG_VARIABLE, format!("{token:016x}{}", self.path.display()).into())
    }
}
