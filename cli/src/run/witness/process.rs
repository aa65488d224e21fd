//! What the witness and the guard do, in their own processes.

use std::collections::HashMap;
use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getpgrp, setpgid};

use super::{Delivery, FROM_TERMINAL, GUARD_ARGUMENT, MESSAGE_MARK, NAME, Request};
use crate::run::signals::{has_waiting_stop, is_stopped};

/// A scheduler signals a job's processes one after another.
const SIGNAL_TIMEOUT: Duration = Duration::from_millis(20);
/// The guard is not asked about every signal that it gets, so it forgets them after this long.
const GUARD_MEMORY: Duration = Duration::from_secs(1);
/// How long after the witness's death the tracer's counts as the same blow.
const DEATH_TIMEOUT: Duration = Duration::from_secs(2);
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
const THIS_PROCESS: Pid = Pid::from_raw(0);

/// If this process is a witness or a guard, does that until the tracer is gone, and exits.
pub(crate) fn serve_if_witness() {
    let mut arguments = std::env::args_os();
    if arguments.next().is_none_or(|name| name != NAME) {
        return;
    }
    let tracer = arguments.next().and_then(|id| id.to_str()?.parse().ok()).map(Pid::from_raw);
    let is_guard = arguments.next().is_some_and(|role| role == GUARD_ARGUMENT);
    let served = tracer.map(|tracer| Server::start(tracer, is_guard)?.serve());
    std::process::exit(i32::from(!matches!(served, Some(Ok(())))));
}

struct Server {
    tracer: Pid,
    socket: UnixStream,
    signals: SignalFd,
    /// The last sender of each signal that has not been asked about, and when it came.
    received: HashMap<c_int, (i32, Instant)>,
    watched: Option<Pid>,
    saw_waiting_stop: bool,
    guard: Option<Guard>,
}

struct Guard {
    witness: Option<Pid>,
    program: Option<Pid>,
}

impl Server {
    fn start(tracer: Pid, is_guard: bool) -> io::Result<Self> {
        crate::run::inherited::release(3);
        let mut guard = None;
        if is_guard {
            let socket = io::stdout().as_fd().try_clone_to_owned()?;
            let witness =
                super::command(tracer).stdin(socket).process_group(getpgrp().as_raw()).spawn()?;
            nix::unistd::dup2_stdout(io::stderr())?;
            setpgid(THIS_PROCESS, THIS_PROCESS)?;
            let witness = Some(Pid::from_raw(witness.id().cast_signed()));
            guard = Some(Guard { witness, program: None });
        }
        Ok(Self {
            tracer,
            socket: io::stdin().as_fd().try_clone_to_owned()?.into(),
            signals: SignalFd::with_flags(&SigSet::all(), SfdFlags::SFD_NONBLOCK)?,
            received: HashMap::new(),
            watched: None,
            saw_waiting_stop: false,
            guard,
        })
    }

    fn serve(mut self) -> io::Result<()> {
        loop {
            let sources = [self.socket.as_fd(), self.signals.as_fd()];
            let [is_asked, _] = readable(sources, self.watched.map(|_| WATCH_INTERVAL));
            self.take_signals();
            if self.watched.is_some_and(|program| !is_stopped(program)) && is_stopped(self.tracer) {
                self.tell(libc::SIGCONT, libc::SIGCONT);
            }
            if !is_asked {
                // SIGCONT to the job wakes us too, and what comes after that is no part of the stop.
                if !self.received.contains_key(&libc::SIGCONT) {
                    self.saw_waiting_stop |= self.watched.is_some_and(has_waiting_stop);
                }
                continue;
            }
            let mut question = [[0; 4]; 3];
            if self.socket.read_exact(question.as_flattened_mut()).is_err() {
                self.guard.iter().for_each(Guard::finish);
                return Ok(());
            }
            let answer = self.answer(Request::decode(question.map(i32::from_ne_bytes)));
            // If the tracer is gone, the next read says so.
            let _ = self.socket.write_all(&[answer.into()]);
        }
    }

    fn answer(&mut self, request: Request) -> bool {
        match request {
            Request::Had(delivery) => return self.had(delivery),
            Request::Watch(program) => self.watched = Some(program),
            Request::Rest => {
                self.watched = None;
                return std::mem::take(&mut self.saw_waiting_stop);
            }
            Request::Guard(program) => {
                if let Some(guard) = &mut self.guard {
                    guard.program = Some(program);
                    // A program with a session of its own has no terminal, and cannot be joined.
                    let _ = setpgid(THIS_PROCESS, program);
                }
            }
        }
        true
    }

    /// Whether `delivery` has come, or comes very soon.
    fn had(&mut self, delivery: Delivery) -> bool {
        let deadline = Instant::now() + SIGNAL_TIMEOUT;
        // When a terminal closes, the shell tells its jobs and the kernel the foreground group.
        // And SIGCONT may have come from the guard itself.
        let is_from_anyone =
            self.guard.is_some() && [libc::SIGHUP, libc::SIGCONT].contains(&delivery.signal);
        loop {
            if let Some((sender, time)) = self.received.remove(&delivery.signal)
                && (sender == delivery.sender || is_from_anyone)
                && (self.guard.is_none() || time.elapsed() < GUARD_MEMORY)
            {
                return true;
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else { return false };
            readable([self.signals.as_fd()], Some(left));
            self.take_signals();
        }
    }

    fn take_signals(&mut self) {
        while let Ok(Some(details)) = self.signals.read_signal() {
            let (signal, sender) = (details.ssi_signo.cast_signed(), details.ssi_pid.cast_signed());
            let is_from_terminal =
                details.ssi_code == libc::SI_KERNEL && FROM_TERMINAL.contains(&signal);
            match &mut self.guard {
                Some(guard) if signal == libc::SIGCHLD => {
                    if let Some(sent) = guard.follow_witness(&self.socket) {
                        self.received.remove(&libc::SIGCONT);
                        self.received.insert(sent as c_int, (0, Instant::now()));
                    }
                }
                Some(_) if is_from_terminal => self.tell(libc::SIGRTMAX(), signal),
                _ if sender == self.tracer.as_raw() => {}
                _ => drop(self.received.insert(signal, (sender, Instant::now()))),
            }
        }
    }

    /// Sends the tracer `carrier`, marked as our word of `signal`.
    fn tell(&self, carrier: c_int, signal: c_int) {
        let value = std::ptr::without_provenance_mut(MESSAGE_MARK + signal.unsigned_abs() as usize);
        // SAFETY: the value is only a number.
        unsafe { libc::sigqueue(self.tracer.as_raw(), carrier, libc::sigval { sival_ptr: value }) };
    }
}

impl Guard {
    /// Does to the program's group what was done to the witness, and so to the job. Gives that signal.
    fn follow_witness(&mut self, tracer: &UnixStream) -> Option<Signal> {
        let flags = WaitPidFlag::WNOHANG | WaitPidFlag::WUNTRACED | WaitPidFlag::WCONTINUED;
        let signal = match waitpid(self.witness?, Some(flags)) {
            Ok(WaitStatus::Stopped(..)) => Signal::SIGSTOP,
            Ok(WaitStatus::Continued(_)) => Signal::SIGCONT,
            Ok(WaitStatus::StillAlive) => return None,
            ending => {
                self.witness = None;
                (is_kill(ending) && has_closed(tracer)).then_some(Signal::SIGKILL)?
            }
        };
        self.signal_program(signal);
        Some(signal)
    }

    /// The tracer is gone. The witness now ends by itself, unless it was killed with the tracer.
    fn finish(&self) {
        let Some(witness) = self.witness else { return };
        if is_kill(kill(witness, Signal::SIGCONT).and_then(|()| waitpid(witness, None))) {
            self.signal_program(Signal::SIGKILL);
        }
    }

    /// Signals the program's group from outside it, so that we stay awake.
    fn signal_program(&self, signal: Signal) {
        if let Some(program) = self.program {
            let _ = setpgid(THIS_PROCESS, THIS_PROCESS);
            let _ = killpg(program, signal);
            let _ = setpgid(THIS_PROCESS, program);
        }
    }
}

fn is_kill(ending: nix::Result<WaitStatus>) -> bool {
    matches!(ending, Ok(WaitStatus::Signaled(_, Signal::SIGKILL, _)))
}

fn has_closed(socket: &UnixStream) -> bool {
    // With no events asked for, only a hang-up ends the wait.
    let mut source = [PollFd::new(socket.as_fd(), PollFlags::empty())];
    poll(&mut source, poll_timeout(Some(DEATH_TIMEOUT))) == Ok(1)
}

fn readable<const N: usize>(sources: [BorrowedFd; N], timeout: Option<Duration>) -> [bool; N] {
    let mut sources = sources.map(|source| PollFd::new(source, PollFlags::POLLIN));
    let _ = poll(&mut sources, poll_timeout(timeout));
    sources.map(|source| source.any() == Some(true))
}

fn poll_timeout(timeout: Option<Duration>) -> PollTimeout {
    timeout.and_then(|timeout| timeout.try_into().ok()).unwrap_or(PollTimeout::NONE)
}
