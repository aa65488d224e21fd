//! Stands in for the program: whatever is done to our process happens to it, once, and whatever
//! happens to it happens to us.

use std::ffi::{OsString, c_int};

use cudatrace_core::model::Ending;
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::unistd::{Pid, getpgid, getpgrp, getpid};

use super::job::Job;
use super::witness::{self, Delivery, FROM_TERMINAL, Witnesses};
use super::{launch, signals};
use crate::failure::Failure;

/// What a group is sent when it uses the terminal from the background.
const NEEDS_TERMINAL: [c_int; 2] = [libc::SIGTTIN, libc::SIGTTOU];

pub(super) struct Supervisor {
    program: Pid,
    witnesses: Witnesses,
    job: Job,
    /// Whether a SIGSTOP that waits for the program may be older than the SIGCONT that woke us.
    had_waiting_stop: bool,
}

impl Supervisor {
    /// Starts `command` with `variables` added. From here on every signal is blocked, and waits for
    /// its turn. No other thread may be running yet.
    pub(super) fn start(
        command: &[OsString],
        variables: impl Iterator<Item = (&'static str, OsString)>,
    ) -> Result<Self, Failure> {
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK).unwrap_or(SigSet::empty());
        let mut job = Job::current();
        let witnesses = Witnesses::start(job.needs_own_group()).unwrap_or_default();
        let (enter_job, call_guard) = (job.entry(), witnesses.guard_caller());
        let take_place = move || enter_job().map(|()| call_guard());
        let program = launch::start(command, variables, mask, take_place)?;
        job.started(program);
        Ok(Self { program, witnesses, job, had_waiting_stop: true })
    }

    pub(super) fn program(&self) -> Pid {
        self.program
    }

    /// Waits for the program alone, so its own children do not hold us up.
    pub(super) fn wait(mut self) -> Ending {
        loop {
            let details = signals::wait_for_any();
            if details.si_signo == libc::SIGCHLD {
                if let Some(ending) = self.follow_children() {
                    self.take_messages();
                    return ending;
                }
            } else if let Some(signal) = witness::message(&details) {
                self.take_message(signal);
            } else {
                self.pass_on(&details);
            }
        }
    }

    /// Gives the program a signal that it would have had, and has not. A second SIGINT or SIGTERM
    /// makes many programs quit without saving.
    fn pass_on(&mut self, details: &libc::siginfo_t) {
        // SAFETY: the field is plain data, and is 0 in a signal from the kernel.
        let delivery = Delivery { signal: details.si_signo, sender: unsafe { details.si_pid() } };
        let signal = delivery.signal;
        if delivery.sender == getpid().as_raw() {
            return;
        }
        let is_from_terminal =
            details.si_code == libc::SI_KERNEL && FROM_TERMINAL.contains(&signal);
        let was_sent_to_job = self.witnesses.job_had(delivery) || is_from_terminal;
        let Some(group) = self.job.program_group().filter(|_| was_sent_to_job) else {
            if !was_sent_to_job || getpgid(Some(self.program)) != Ok(getpgrp()) {
                signals::send(self.program, signal);
            }
            return;
        };
        if is_from_terminal && self.answer_need_for_terminal(signal, getpgrp()) {
            return;
        }
        if signal == libc::SIGCONT {
            self.job.resume();
        }
        let guard_had = !is_from_terminal && self.witnesses.guard_had(delivery);
        if guard_had && (signal != libc::SIGCONT || !signals::is_stopped(self.program)) {
            return;
        }
        // We pass SIGCONT on a moment late, and it would cancel a SIGSTOP that was sent since.
        let is_stopped_again = signal == libc::SIGCONT
            && !std::mem::replace(&mut self.had_waiting_stop, true)
            && signals::has_waiting_stop(self.program);
        signals::send_to_group(group, signal);
        if is_stopped_again {
            signals::send(self.program, libc::SIGSTOP);
        }
    }

    /// The witness has woken us, or the terminal has sent `signal` to the program's group, and the
    /// rest of a pipeline must have it too.
    fn take_message(&self, signal: c_int) {
        // The program's own stop may have told us first. A second SIGCONT could undo a Ctrl-Z.
        let is_answered = NEEDS_TERMINAL.contains(&signal) && self.job.has_terminal(self.program);
        if signal != libc::SIGCONT
            && !is_answered
            && !self.answer_need_for_terminal(signal, self.program)
        {
            signals::send_to_group(getpgrp(), signal);
            // We are in that group, and our own copy must not pass for a later Ctrl-C.
            signals::take_pending(signal);
        }
    }

    fn take_messages(&mut self) {
        self.witnesses.flush_guard();
        while let Some(details) = signals::take_pending(libc::SIGRTMAX()) {
            witness::message(&details).into_iter().for_each(|signal| self.take_message(signal));
        }
    }

    /// If `signal` stopped `group` only because the job's other group has the terminal, mends that.
    fn answer_need_for_terminal(&self, signal: c_int, group: Pid) -> bool {
        let is_answered = NEEDS_TERMINAL.contains(&signal) && self.job.give_terminal_to(group);
        if is_answered {
            signals::send_to_group(group, libc::SIGCONT);
        }
        is_answered
    }

    /// Reaps every child that has ended, since as a container's first process we inherit orphans.
    fn follow_children(&mut self) -> Option<Ending> {
        loop {
            let mut status = 0;
            // SAFETY: writes only `status`. nix's wrapper fails on a death by a real-time signal.
            let id = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::WUNTRACED) };
            let child = Pid::from_raw(id);
            if id <= 0 {
                return None;
            } else if libc::WIFSTOPPED(status) {
                if child == self.program {
                    self.stop_too(libc::WSTOPSIG(status));
                }
            } else if child != self.program {
                self.witnesses.reaped(child);
            } else if libc::WIFEXITED(status) {
                return Some(Ending::Exit(libc::WEXITSTATUS(status)));
            } else {
                return Some(Ending::Signal(libc::WTERMSIG(status)));
            }
        }
    }

    /// The shell learns that the job has stopped only if we stop too.
    fn stop_too(&mut self, signal: c_int) {
        if self.answer_need_for_terminal(signal, self.program) {
            return;
        }
        self.take_messages();
        if signals::is_pending(libc::SIGCONT) {
            return;
        }
        self.had_waiting_stop = self
            .witnesses
            .while_watching(self.program, || signals::raise_with_default_action(signal));
        // Linux does not let Ctrl-Z stop a job that no shell could continue, and ours is that one.
        if let Some(group) = self.job.program_group()
            && signal == libc::SIGTSTP
            && !signals::is_pending(libc::SIGCONT)
        {
            signals::send_to_group(group, libc::SIGCONT);
        }
    }
}
