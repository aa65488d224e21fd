//! Signals by number. nix's wrappers do not know the real-time ones, which a program may use too.

use std::ffi::c_int;

use nix::sys::signal::SigSet;
use nix::unistd::{Pid, getpgrp};

fn only(signal: c_int) -> libc::sigset_t {
    // SAFETY: all zeros is an empty set.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&raw mut set, signal);
        set
    }
}

pub(super) fn send(process: Pid, signal: c_int) {
    // SAFETY: takes only numbers.
    unsafe { libc::kill(process.as_raw(), signal) };
}

pub(super) fn send_to_group(group: Pid, signal: c_int) {
    // In a container our own group is 1, and -1 would mean every process.
    send(Pid::from_raw(if group == getpgrp() { 0 } else { -group.as_raw() }), signal);
}

/// The next of the blocked signals.
pub(super) fn wait_for_any() -> libc::siginfo_t {
    // SAFETY: all zeros is a valid `siginfo_t`, and the call only fills it in.
    unsafe {
        let mut details = std::mem::zeroed();
        while libc::sigwaitinfo(SigSet::all().as_ref(), &raw mut details) <= 0 {}
        details
    }
}

pub(super) fn take_pending(signal: c_int) -> Option<libc::siginfo_t> {
    // SAFETY: all zeros is a valid `siginfo_t`, which the call fills in, and a time of zero.
    unsafe {
        let (mut details, now) = std::mem::zeroed();
        let taken = libc::sigtimedwait(&only(signal), &raw mut details, &raw const now);
        (taken == signal).then_some(details)
    }
}

pub(super) fn is_pending(signal: c_int) -> bool {
    // SAFETY: all zeros is an empty set, and the call only fills it in.
    unsafe {
        let mut pending = std::mem::zeroed();
        libc::sigpending(&raw mut pending);
        libc::sigismember(&raw const pending, signal) == 1
    }
}

pub(super) fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Lets `signal` have its default effect on us. This is safe in a signal handler.
pub(super) fn raise_with_default_action(signal: c_int) {
    // SAFETY: installs no handler, and changes only this thread's mask.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::kill(libc::getpid(), signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &only(signal), std::ptr::null_mut());
        libc::pthread_sigmask(libc::SIG_BLOCK, &only(signal), std::ptr::null_mut());
    }
}

fn status_field(process: Pid, name: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()))
}

pub(super) fn is_stopped(process: Pid) -> bool {
    status_field(process, "State:").is_some_and(|state| state.starts_with('T'))
}

/// Whether `process` was sent SIGSTOP when it was stopped already.
pub(super) fn has_waiting_stop(process: Pid) -> bool {
    let pending =
        status_field(process, "ShdPnd:").and_then(|set| u64::from_str_radix(&set, 16).ok());
    pending.is_some_and(|set| set & 1 << (libc::SIGSTOP - 1) != 0)
}
