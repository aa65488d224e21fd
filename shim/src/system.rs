//! System calls, made without libc's replaceable functions.

use core::ffi::{c_int, c_long};
use core::mem::MaybeUninit;

use crate::text::CText;

/// Runs `work`, and leaves `errno` as it was.
pub(crate) fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the location is valid for the life of this thread.
    unsafe {
        let errno = libc::__errno_location();
        let saved: c_int = *errno;
        let result = work();
        *errno = saved;
        result
    }
}

pub(crate) fn process() -> u32 {
    // SAFETY: takes no arguments.
    u32::try_from(unsafe { libc::syscall(libc::SYS_getpid) }).unwrap_or(0)
}

pub(crate) fn parent() -> u32 {
    // SAFETY: takes no arguments.
    u32::try_from(unsafe { libc::syscall(libc::SYS_getppid) }).unwrap_or(0)
}

pub(crate) fn yield_processor() {
    // SAFETY: takes no arguments.
    unsafe { libc::syscall(libc::SYS_sched_yield) };
}

pub(crate) fn address_space_limit() -> u64 {
    let (mut limits, resource) = ([u64::MAX; 2], c_long::from(libc::RLIMIT_AS));
    // SAFETY: the call writes only `limits`.
    unsafe { libc::syscall(libc::SYS_prlimit64, 0_usize, resource, 0_usize, &raw mut limits) };
    limits[0]
}

/// Whether a program that we started now could open `path`.
pub(crate) fn can_open(path: &CText) -> bool {
    // SAFETY: the kernel only reads the string.
    unsafe {
        libc::syscall(libc::SYS_faccessat, HERE, path.address(), c_long::from(libc::R_OK)) == 0
    }
}

/// Room for a path. It is less than `PATH_MAX` because the stack may be small; a longer path is
/// reported as empty.
pub(crate) struct PathBuffer(MaybeUninit<[u8; Self::SIZE]>);

impl PathBuffer {
    const SIZE: usize = 1024;

    pub(crate) fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    pub(crate) fn working_directory(&mut self) -> CText<'_> {
        let buffer = self.0.as_mut_ptr().cast::<u8>();
        // SAFETY: the kernel writes a C string of at most `SIZE` bytes.
        unsafe {
            let length = libc::syscall(libc::SYS_getcwd, buffer, Self::SIZE);
            if length > 0 { CText::at(buffer as usize) } else { CText::EMPTY }
        }
    }

    pub(crate) fn executable(&mut self) -> CText<'_> {
        let (buffer, link) = (self.0.as_mut_ptr().cast::<u8>(), c"/proc/self/exe".as_ptr());
        // SAFETY: the kernel writes at most `SIZE` bytes, and we end them only if there is room.
        unsafe {
            let length = libc::syscall(libc::SYS_readlinkat, HERE, link, buffer, Self::SIZE);
            let Ok(length @ ..Self::SIZE) = usize::try_from(length) else { return CText::EMPTY };
            buffer.add(length).write(0);
            CText::at(buffer as usize)
        }
    }
}

pub(crate) const HERE: c_long = libc::AT_FDCWD as c_long;

fn map(length: usize, flags: c_int, file: c_long, offset: usize) -> Option<usize> {
    let (access, flags) = (c_long::from(libc::PROT_READ | libc::PROT_WRITE), c_long::from(flags));
    // SAFETY: makes a new mapping, wherever there is room.
    let address =
        unsafe { libc::syscall(libc::SYS_mmap, 0_usize, length, access, flags, file, offset) };
    usize::try_from(address).ok()
}

pub(crate) fn map_zeros(length: usize) -> Option<usize> {
    map(length, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)
}

/// A shared mapping, which stays out of the program's core dumps.
pub(crate) fn map_file(file: c_long, offset: usize, length: usize) -> Option<usize> {
    let address = map(length, libc::MAP_SHARED, file, offset)?;
    // SAFETY: changes no memory.
    unsafe { libc::syscall(libc::SYS_madvise, address, length, c_long::from(libc::MADV_DONTDUMP)) };
    Some(address)
}

/// # Safety
/// The mapping is ours, and nothing points into it.
pub(crate) unsafe fn remap(address: usize, old_length: usize, length: usize) -> Option<usize> {
    let flags = c_long::from(libc::MREMAP_MAYMOVE);
    // SAFETY: by the caller's promise.
    usize::try_from(unsafe { libc::syscall(libc::SYS_mremap, address, old_length, length, flags) })
        .ok()
}

/// # Safety
/// As for [`remap`], unless `length` is 0.
pub(crate) unsafe fn unmap(address: usize, length: usize) {
    if length > 0 {
        // SAFETY: by the caller's promise.
        unsafe { libc::syscall(libc::SYS_munmap, address, length) };
    }
}
