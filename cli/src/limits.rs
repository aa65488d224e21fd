//! Working under the user's `ulimit`, which is meant for their program and not for us.

use std::ffi::c_int;
use std::sync::OnceLock;

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

static OUT_OF_MEMORY: OnceLock<String> = OnceLock::new();

/// The limit on our memory in bytes, if there is one.
pub(crate) fn memory() -> Option<u64> {
    let limits = [Resource::RLIMIT_AS, Resource::RLIMIT_DATA].into_iter().flat_map(getrlimit);
    limits.map(|(soft, _)| soft).filter(|limit| *limit != RLIM_INFINITY).min()
}

/// Turns what would kill us without a word into errors. The traced program inherits none of it.
pub(crate) fn prepare() {
    // SAFETY: installs no handler.
    unsafe {
        // A write past `ulimit -f` then fails, and the cache is optional.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        // While SIGCHLD is ignored, a child's status is thrown away.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
    let Some(limit) = memory() else { return };
    OUT_OF_MEMORY.get_or_init(|| {
        let megabytes = limit >> 20;
        format!("cudatrace: out of memory under a limit of {megabytes} MB; raise ulimit -v or -d\n")
    });
    // SAFETY: the handler reads what is set for good, and makes only system calls.
    unsafe {
        // Each further arena would reserve 64 MB of address space.
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::signal(libc::SIGABRT, out_of_memory as *const () as libc::sighandler_t);
    }
}

/// Rust aborts when an allocation fails.
extern "C" fn out_of_memory(_: c_int) {
    let message = OUT_OF_MEMORY.get().map_or("", String::as_str);
    // SAFETY: writes the message's own bytes, and ends the process.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(2)
    }
}
