//! Stands in for the program: whatever is done to our process happens to it, once, and whatever
//! happens to it happens to us.

use std::ffi::c_int;

use cudatrace_core::model::Ending;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::unistd::{Pid, getpgid, getpgrp, getpid};

use super::witness::Witness;

/// The signals that a terminal sends to its whole foreground group.
const FROM_TERMINAL: [c_int; 6] =
    [libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, libc::SIGWINCH];

pub(super) struct Supervisor {
    mask: SigSet,
    witness: Witness,
}

impl Supervisor {
    /// Blocks every signal for good, so that each waits its turn and none costs the report.
    pub(super) fn prepare() -> Self {
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK).unwrap_or(SigSet::empty());
        // SAFETY: installs no handler. While SIGCHLD is ignored, a child's status is thrown away.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        Self { mask, witness: Witness::start() }
    }

    /// The signals that were blocked when we started.
    pub(super) fn mask(&self) -> SigSet {
        self.mask
    }

    /// Waits for `child` alone, so its own children do not hold us up.
    pub(super) fn wait(mut self, child: Pid) -> Ending {
        loop {
            // SAFETY: all zeros is a valid `siginfo_t`, and the call only fills it in.
            let (signal, details) = unsafe {
                let mut details = std::mem::zeroed();
                (libc::sigwaitinfo(SigSet::all().as_ref(), &raw mut details), details)
            };
            if signal == libc::SIGCHLD {
                if let Some(ending) = self.follow(child) {
                    return ending;
                }
            } else if signal > 0 && self.is_for_program(signal, &details, child) {
                // SAFETY: the child has not been waited for, so the id is still its own.
                unsafe { libc::kill(child.as_raw(), signal) };
            }
        }
    }

    /// Whether the program would have had this signal, and has not. A second SIGINT or SIGTERM
    /// makes many programs quit without saving.
    fn is_for_program(&mut self, signal: c_int, details: &libc::siginfo_t, child: Pid) -> bool {
        // SAFETY: the field is plain data, and is the sender for this code.
        let sender =
            (details.si_code == libc::SI_USER).then(|| Pid::from_raw(unsafe { details.si_pid() }));
        if sender.is_some_and(|sender| sender == getpid() || self.witness.is(sender)) {
            return false;
        }
        let is_from_terminal =
            details.si_code == libc::SI_KERNEL && FROM_TERMINAL.contains(&signal);
        let reached_group = self.witness.also_had(signal) || is_from_terminal;
        !(reached_group && getpgid(Some(child)) == Ok(getpgrp()))
    }

    fn follow(&mut self, child: Pid) -> Option<Ending> {
        let mut status = 0;
        // SAFETY: writes only `status`. nix's wrapper fails on a death by a real-time signal.
        while unsafe {
            libc::waitpid(child.as_raw(), &raw mut status, libc::WNOHANG | libc::WUNTRACED)
        } > 0
        {
            if libc::WIFEXITED(status) {
                return Some(Ending::Exit(libc::WEXITSTATUS(status)));
            } else if libc::WIFSIGNALED(status) {
                return Some(Ending::Signal(libc::WTERMSIG(status)));
            }
            // The shell learns that the job has stopped only if we stop too.
            self.witness.while_watching(child, || suffer(libc::WSTOPSIG(status)));
        }
        None
    }
}

/// Lets `signal` have its default effect on us.
fn suffer(signal: c_int) {
    // SAFETY: installs no handler, and changes only this thread's mask.
    unsafe {
        let mut only: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&raw mut only, signal);
        libc::signal(signal, libc::SIG_DFL);
        libc::kill(libc::getpid(), signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const only, std::ptr::null_mut());
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const only, std::ptr::null_mut());
    }
}

/// Ends as the program did, without a core dump that would replace its own.
pub(super) fn die_by(signal: c_int) -> ! {
    let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    let _ = nix::sys::prctl::set_dumpable(false);
    suffer(signal);
    // The first process of a container is immune to its own signals.
    std::process::exit(128 + signal)
}
