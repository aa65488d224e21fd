//! The program's process group, and which group has the terminal.
//!
//! A shell makes the first command of a job the leader of its group. Programs count on that:
//! `timeout` moves to "its own" group, and others signal it by their own id. So where we lead a
//! group the program leads one too, and the terminal goes to whichever of the two needs it.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;

use nix::unistd::{Pid, getpgrp, getpid, getsid, setpgid, setsid, tcgetpgrp, tcsetpgrp};
use rustix::fs::{FileType, fstat};

/// What the program leads.
#[derive(Clone, Copy, PartialEq)]
enum Lead {
    Nothing,
    Group,
    Session,
}

pub(super) struct Job {
    lead: Lead,
    terminal: Option<File>,
    /// A later command, such as a pager, may need the terminal, so the program must ask for it.
    is_in_pipeline: bool,
    /// The program's group, once it has one of its own.
    program: Option<Pid>,
}

impl Job {
    pub(super) fn current() -> Self {
        let leads_group = getpgrp() == getpid();
        let open_terminal =
            || File::options().read(true).custom_flags(libc::O_NONBLOCK).open("/dev/tty");
        let terminal = if leads_group { open_terminal().ok() } else { None };
        let lead = if !leads_group {
            Lead::Nothing
        } else if getsid(None) == Ok(getpid()) && terminal.is_none() {
            Lead::Session
        } else {
            Lead::Group
        };
        let is_in_pipeline = is_pipe(rustix::stdio::stdout()) || is_pipe(rustix::stdio::stderr());
        Self { lead, terminal, is_in_pipeline, program: None }
    }

    pub(super) fn needs_own_group(&self) -> bool {
        self.lead != Lead::Nothing
    }

    /// What puts the program in its place, between fork and exec.
    pub(super) fn entry(&self) -> impl Fn() -> io::Result<()> + use<> {
        let lead = self.lead;
        let terminal =
            if self.is_in_pipeline { None } else { self.terminal_if_held().map(File::as_raw_fd) };
        move || {
            match lead {
                Lead::Nothing => {}
                Lead::Group => setpgid(Pid::from_raw(0), Pid::from_raw(0))?,
                Lead::Session => drop(setsid()?),
            }
            if let Some(terminal) = terminal {
                // SAFETY: takes only numbers. SIGTTOU is still blocked, so this is allowed.
                unsafe { libc::tcsetpgrp(terminal, libc::getpid()) };
            }
            Ok(())
        }
    }

    pub(super) fn started(&mut self, program: Pid) {
        if self.needs_own_group() {
            self.program = Some(program);
        }
    }

    /// The program's group, if it is not ours.
    pub(super) fn program_group(&self) -> Option<Pid> {
        self.program
    }

    /// After the job is continued, as by `fg`, the program gets the terminal as it did at the start.
    pub(super) fn resume(&self) {
        if let (Some(program), false) = (self.program, self.is_in_pipeline) {
            self.give_terminal_to(program);
        }
    }

    /// Gives `group` the terminal, unless the job is in the background. Says whether it did.
    pub(super) fn give_terminal_to(&self, group: Pid) -> bool {
        self.terminal_if_held().is_some_and(|terminal| tcsetpgrp(terminal, group).is_ok())
    }

    pub(super) fn has_terminal(&self, group: Pid) -> bool {
        self.terminal.as_ref().is_some_and(|terminal| tcgetpgrp(terminal) == Ok(group))
    }

    fn terminal_if_held(&self) -> Option<&File> {
        let terminal = self.terminal.as_ref()?;
        let foreground = tcgetpgrp(terminal).ok()?;
        // A group that has ended was the program's, or one that it made.
        let has_ended = nix::sys::signal::killpg(foreground, None) == Err(nix::Error::ESRCH);
        (foreground == getpgrp() || Some(foreground) == self.program || has_ended)
            .then_some(terminal)
    }
}

impl Drop for Job {
    /// The report is written, and may be interrupted, in the foreground.
    fn drop(&mut self) {
        self.give_terminal_to(getpgrp());
    }
}

fn is_pipe(stream: BorrowedFd) -> bool {
    let kind = fstat(stream).map(|status| FileType::from_raw_mode(status.st_mode));
    matches!(kind, Ok(FileType::Fifo | FileType::Socket))
}
