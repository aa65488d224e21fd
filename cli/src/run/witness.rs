//! An idle process beside us in the process group.
//!
//! A signal does not say whether it was sent to us alone, and must be passed on, or to the whole
//! job, so that the program has it already. If the witness has it too, it was sent to the job.
//! The witness also wakes us if we stopped with the program and only the program was continued.

use std::ffi::c_int;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getppid};

/// It is not named like us, so that `pkill cudatrace` counts as sent to us alone.
const NAME: &str = "signal-witness";
/// A scheduler signals a job's processes one after another.
const PATIENCE: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 20_000_000 };
const POLL: Duration = Duration::from_millis(100);

/// A question is a signal to look for, the negated id of a process to watch, or this.
const REST: i32 = 0;

/// Without a process, which may fail to start, every signal is taken for ours alone.
pub(super) struct Witness(Option<(Child, UnixStream)>);

impl Witness {
    /// All signals must be blocked already; the witness inherits that.
    pub(super) fn start() -> Self {
        let start = || {
            let (ours, theirs) = UnixStream::pair().ok()?;
            ours.set_read_timeout(Some(10 * POLL)).ok()?;
            let mut command = Command::new("/proc/self/exe");
            command.arg0(NAME).env_clear().stdin(OwnedFd::from(theirs));
            Some((command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?, ours))
        };
        Self(start())
    }

    pub(super) fn is(&self, process: Pid) -> bool {
        self.0.as_ref().is_some_and(|(child, _)| child.id().cast_signed() == process.as_raw())
    }

    pub(super) fn also_had(&mut self, signal: c_int) -> bool {
        self.ask(signal)
    }

    pub(super) fn while_watching(&mut self, program: Pid, stop: impl FnOnce()) {
        self.ask(-program.as_raw());
        stop();
        self.ask(REST);
    }

    fn ask(&mut self, question: i32) -> bool {
        let Some((_, line)) = &mut self.0 else { return false };
        let mut answer = [0];
        line.write_all(&question.to_ne_bytes()).and_then(|()| line.read_exact(&mut answer)).is_ok()
            && answer == [1]
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if let Some((child, _)) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

pub(crate) fn is_this_process() -> bool {
    std::env::args_os().next().is_some_and(|name| name == NAME)
}

/// Answers questions until the tracer is gone.
pub(crate) fn serve() -> ExitCode {
    use std::os::fd::AsFd;
    super::inherited::release(3);
    let Ok(mut line) = std::io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from) else {
        return ExitCode::FAILURE;
    };
    let (mut watched, mut question) = (None, [0; 4]);
    loop {
        let _ = line.set_read_timeout(watched.map(|_| POLL));
        match line.read_exact(&mut question) {
            Ok(()) => {
                let question = i32::from_ne_bytes(question);
                watched = (question < REST).then(|| Pid::from_raw(-question));
                let _ = line.write_all(&[u8::from(question > REST && take(question))]);
            }
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                if watched.is_some_and(|program| !is_stopped(program)) && is_stopped(getppid()) {
                    let _ = kill(getppid(), Signal::SIGCONT);
                }
            }
            Err(_) => return ExitCode::SUCCESS,
        }
    }
}

/// Takes `signal` if it is pending, or comes very soon.
fn take(signal: c_int) -> bool {
    let patience = PATIENCE;
    // SAFETY: all zeros is an empty set, and the calls touch nothing else.
    unsafe {
        let mut only: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&raw mut only, signal);
        libc::sigtimedwait(&raw const only, std::ptr::null_mut(), &raw const patience) == signal
    }
}

fn is_stopped(process: Pid) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    status.lines().any(|line| line.starts_with("State:\tT"))
}
