//! What we were started with and the program must have too. Rust's runtime changes some of it
//! before `main`: it ignores SIGPIPE, and opens /dev/null in place of a closed standard stream.

use std::os::fd::RawFd;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// The signals whose handling Rust's runtime or `limits` changes.
const SIGNALS: [libc::c_int; 4] = [libc::SIGPIPE, libc::SIGCHLD, libc::SIGXFSZ, libc::SIGABRT];

/// A bit for each of `SIGNALS` that was ignored.
static IGNORED: AtomicU8 = AtomicU8::new(0);
/// A bit for each standard stream that was closed.
static CLOSED: AtomicU8 = AtomicU8::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_RUNTIME: extern "C" fn() = remember;

extern "C" fn remember() {
    for (bit, signal) in SIGNALS.into_iter().enumerate() {
        IGNORED.fetch_or(u8::from(super::signals::is_ignored(signal)) << bit, Relaxed);
    }
    CLOSED.store((0..3).map(|stream| u8::from(flags(stream) < 0) << stream).sum(), Relaxed);
}

fn flags(descriptor: RawFd) -> libc::c_int {
    // SAFETY: only asks.
    unsafe { libc::fcntl(descriptor, libc::F_GETFD) }
}

/// Puts it all back. This runs between fork and exec.
pub(super) fn restore() {
    for (bit, signal) in SIGNALS.into_iter().enumerate() {
        let is_ignored = IGNORED.load(Relaxed) >> bit & 1 == 1;
        // SAFETY: installs no handler.
        unsafe { libc::signal(signal, if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
    }
    for stream in (0..3).filter(|stream| CLOSED.load(Relaxed) >> stream & 1 == 1) {
        // SAFETY: nothing in the child uses the stream before the exec.
        unsafe { libc::close(stream) };
    }
}

/// Lets go of inherited descriptors from `first` on, apart from stderr. When the program closes a
/// pipe, the other end must see it, so ours cannot stay open.
pub(super) fn release(first: RawFd) {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<RawFd> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    let Ok(null) = std::fs::File::options().read(true).write(true).open("/dev/null") else {
        return;
    };
    // Those that we opened ourselves are all close-on-exec.
    for descriptor in open.into_iter().filter(|it| *it >= first && *it != 2 && flags(*it) == 0) {
        // SAFETY: the descriptor stays open, so its number is not reused.
        unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&null), descriptor) };
    }
}
