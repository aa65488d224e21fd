//! C strings, the environment and system calls, without libc's replaceable functions.

use core::ffi::{c_int, c_long};
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU64;

unsafe extern "C" {
    static environ: usize;
    static program_invocation_name: usize;
}

/// The bytes of a C string, without its NUL.
#[derive(Clone)]
pub(crate) struct CText(*const u8);

impl CText {
    pub(crate) const EMPTY: Self = Self(core::ptr::null());

    /// # Safety
    /// `address` is 0, or that of a C string which outlives the result.
    pub(crate) unsafe fn at(address: usize) -> Self {
        Self(address as *const u8)
    }

    pub(crate) fn address(&self) -> usize {
        self.0 as usize
    }

    pub(crate) fn is(self, text: &str) -> bool {
        self.after(text).is_some_and(|mut rest| rest.next().is_none())
    }

    pub(crate) fn after(mut self, prefix: &str) -> Option<Self> {
        prefix.bytes().all(|byte| self.next() == Some(byte)).then_some(self)
    }

    /// The value, if this is `name=value`.
    pub(crate) fn value_of(self, name: &str) -> Option<Self> {
        self.after(name)?.after("=")
    }
}

impl Iterator for CText {
    type Item = u8;

    fn next(&mut self) -> Option<u8> {
        if self.0.is_null() {
            return None;
        }
        // SAFETY: we never step past the NUL. Volatile keeps the loop from becoming `strlen`.
        let byte = unsafe { self.0.read_volatile() };
        self.0 = self.0.wrapping_add(usize::from(byte != 0));
        (byte != 0).then_some(byte)
    }
}

/// The entries of an environment.
#[derive(Clone)]
pub(crate) struct Variables(*const usize);

impl Variables {
    pub(crate) const NONE: Self = Self(core::ptr::null());

    /// # Safety
    /// `address` is 0, or that of an `envp` array which outlives the result.
    pub(crate) unsafe fn at(address: usize) -> Self {
        Self(address as *const usize)
    }

    /// The process's own. There are none until libc has started.
    pub(crate) fn current() -> Self {
        // SAFETY: libc keeps `environ` null or valid, on the same terms as for `getenv`.
        unsafe { Self::at(environ) }
    }
}

impl Iterator for Variables {
    type Item = CText;

    fn next(&mut self) -> Option<CText> {
        // SAFETY: we never step past the null entry that ends the array.
        let entry = *unsafe { self.0.as_ref() }.filter(|entry| **entry != 0)?;
        self.0 = self.0.wrapping_add(1);
        // SAFETY: each entry is a C string.
        Some(unsafe { CText::at(entry) })
    }
}

pub(crate) fn invocation_name() -> CText {
    // SAFETY: libc keeps it pointing at `argv[0]` or an empty string.
    unsafe { CText::at(program_invocation_name) }
}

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

pub(crate) fn is_readable(path: &CText) -> bool {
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

    pub(crate) fn working_directory(&mut self) -> CText {
        let buffer = self.0.as_mut_ptr().cast::<u8>();
        // SAFETY: the kernel writes a C string of at most `SIZE` bytes.
        let length = unsafe { libc::syscall(libc::SYS_getcwd, buffer, Self::SIZE) };
        if length > 0 { CText(buffer) } else { CText::EMPTY }
    }

    pub(crate) fn executable(&mut self) -> CText {
        let (buffer, link) = (self.0.as_mut_ptr().cast::<u8>(), c"/proc/self/exe".as_ptr());
        // SAFETY: the kernel writes at most `SIZE` bytes, and we end them only if there is room.
        unsafe {
            let length = libc::syscall(libc::SYS_readlinkat, HERE, link, buffer, Self::SIZE);
            let Ok(length @ ..Self::SIZE) = usize::try_from(length) else { return CText::EMPTY };
            buffer.add(length).write(0);
        }
        CText(buffer)
    }
}

const HERE: c_long = libc::AT_FDCWD as c_long;

/// Maps the file at `path` for good, if its first word is `token`, and keeps no descriptor.
///
/// The path names a descriptor of the tracer. If we outlive the tracer, it may come to name
/// anything else, so nothing here blocks or writes.
pub(crate) fn map_shared(path: &CText, token: u64) -> Option<&'static [AtomicU64]> {
    let flags = c_long::from(libc::O_RDWR | libc::O_CLOEXEC | libc::O_NOCTTY | libc::O_NONBLOCK);
    let access = c_long::from(libc::PROT_READ | libc::PROT_WRITE);
    let (shared, zero) = (c_long::from(libc::MAP_SHARED), 0 as c_long);
    let mut first = 0_u64;
    // SAFETY: the calls touch only `first` and a new mapping, which is never removed. The tracer
    // seals the file's size, so the whole mapping stays backed.
    unsafe {
        let file = libc::syscall(libc::SYS_openat, HERE, path.address(), flags);
        if file < 0 {
            return None;
        }
        libc::syscall(libc::SYS_pread64, file, &raw mut first, size_of::<u64>(), zero);
        let size = if first == token {
            libc::syscall(libc::SYS_lseek, file, zero, c_long::from(libc::SEEK_END))
        } else {
            0
        };
        let address = libc::syscall(libc::SYS_mmap, zero, size, access, shared, file, zero);
        libc::syscall(libc::SYS_close, file);
        let (address, size) = (usize::try_from(address).ok()?, usize::try_from(size).ok()?);
        libc::syscall(libc::SYS_madvise, address, size, c_long::from(libc::MADV_DONTDUMP));
        Some(core::slice::from_raw_parts(address as *const AtomicU64, size / 8))
    }
}
