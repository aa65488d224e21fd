//! Idle processes that tell us what was done to a whole process group.
//!
//! A signal does not say whether it was sent to us alone or to the whole job. A witness stands
//! beside us in the job's group, so if it has the signal too, that was sent to the job.
//!
//! If the program leads a group of its own, a second one, the guard, stands in that group. It is
//! the witness's parent, and so learns of SIGKILL and SIGSTOP to the job, which we cannot pass on.

mod process;

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use cudatrace_event::LOG_VARIABLE;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::{Pid, getpid};
pub(crate) use process::serve_if_witness;

/// It is not named like us, so that `pkill cudatrace` counts as sent to us alone.
const NAME: &str = "signal-witness";
const GUARD_ARGUMENT: &str = "guard";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
/// Marks a queued signal as a witness's. The number of the signal that it tells of is added.
const MESSAGE_MARK: usize = 0x6374_7700;

/// The signals that a terminal sends to a whole group.
pub(super) const FROM_TERMINAL: [c_int; 6] =
    [libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, libc::SIGWINCH];

/// A signal as it arrived.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Delivery {
    pub(super) signal: c_int,
    /// The process that sent it, or 0 for the kernel.
    pub(super) sender: i32,
}

#[derive(Clone, Copy)]
enum Request {
    /// Did you have this too?
    Had(Delivery),
    /// We stop with this program. Wake us if only it is continued.
    Watch(Pid),
    /// Stop watching, once all that came before is dealt with. Did you see a SIGSTOP waiting?
    Rest,
    /// Guard the group of this program.
    Guard(Pid),
}

impl Request {
    fn encode(self) -> [i32; 3] {
        match self {
            Self::Had(delivery) => [1, delivery.signal, delivery.sender],
            Self::Watch(program) => [2, program.as_raw(), 0],
            Self::Guard(program) => [3, program.as_raw(), 0],
            Self::Rest => [0; 3],
        }
    }

    fn decode(words: [i32; 3]) -> Self {
        match words {
            [1, signal, sender] => Self::Had(Delivery { signal, sender }),
            [2, program, _] => Self::Watch(Pid::from_raw(program)),
            [3, program, _] => Self::Guard(Pid::from_raw(program)),
            _ => Self::Rest,
        }
    }
}

/// The signal that a witness tells of, if `details` are those of its message.
pub(super) fn message(details: &libc::siginfo_t) -> Option<c_int> {
    if details.si_code != libc::SI_QUEUE {
        return None;
    }
    // SAFETY: a queued signal has a value.
    let value = unsafe { details.si_value() }.sival_ptr.addr();
    let signal = u8::try_from(value.checked_sub(MESSAGE_MARK)?).ok()?;
    Some(signal.into())
}

/// Our end of the witness and of the guard. If they fail to start, every signal counts as ours alone.
#[derive(Default)]
pub(super) struct Witnesses {
    /// The guard if there is one, or else the witness.
    child: Option<Pid>,
    witness: Option<UnixStream>,
    guard: Option<UnixStream>,
}

impl Witnesses {
    /// All signals must be blocked already, which they inherit.
    pub(super) fn start(with_guard: bool) -> io::Result<Self> {
        let (witness, witness_end) = socket_pair()?;
        let mut command = command(getpid());
        let mut guard = None;
        if with_guard {
            let (ours, guard_end) = socket_pair()?;
            guard = Some(ours);
            command.arg(GUARD_ARGUMENT).stdin(guard_end).stdout(witness_end);
        } else {
            command.stdin(witness_end);
        }
        let child = Pid::from_raw(command.spawn()?.id().cast_signed());
        Ok(Self { child: Some(child), witness: Some(witness), guard })
    }

    /// What the program calls between fork and exec, once it leads a group, to have the guard join it.
    pub(super) fn guard_caller(&self) -> impl Fn() + use<> {
        let socket = self.guard.as_ref().and_then(|socket| socket.try_clone().ok());
        move || {
            ask(socket.as_ref(), Request::Guard(getpid()));
        }
    }

    /// Whether `delivery` was sent to our whole group.
    pub(super) fn job_had(&mut self, delivery: Delivery) -> bool {
        ask(self.witness.as_ref(), Request::Had(delivery))
    }

    /// Whether it was sent to the program's group too, as a scheduler does to every process.
    pub(super) fn guard_had(&mut self, delivery: Delivery) -> bool {
        self.ask_guard(Request::Had(delivery))
    }

    /// Returns once the guard has told us of all that the terminal has sent to its group.
    pub(super) fn flush_guard(&mut self) {
        self.ask_guard(Request::Rest);
    }

    /// Runs `stop`, which stops us, and has us woken if somebody continues only `program`. Says
    /// whether the program was seen to be sent a further SIGSTOP meanwhile.
    pub(super) fn while_watching(&mut self, program: Pid, stop: impl FnOnce()) -> bool {
        ask(self.witness.as_ref(), Request::Watch(program));
        stop();
        ask(self.witness.as_ref(), Request::Rest)
    }

    /// Notes that `process` has been waited for, after which its id may be another's.
    pub(super) fn reaped(&mut self, process: Pid) {
        self.child.take_if(|child| *child == process);
    }

    fn ask_guard(&mut self, request: Request) -> bool {
        // SIGSTOP to the program's group stops the guard too. A needless SIGCONT would cancel a
        // Ctrl-Z that it has yet to read.
        if let (Some(guard), Some(_)) = (self.child, &self.guard)
            && super::signals::is_stopped(guard)
        {
            let _ = kill(guard, Signal::SIGCONT);
        }
        ask(self.guard.as_ref(), request)
    }
}

impl Drop for Witnesses {
    fn drop(&mut self) {
        // Each ends when its socket closes.
        (self.witness, self.guard) = (None, None);
        if let Some(child) = self.child {
            let _ = kill(child, Signal::SIGCONT).and_then(|()| waitpid(child, None));
        }
    }
}

fn socket_pair() -> io::Result<(UnixStream, OwnedFd)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(ANSWER_TIMEOUT))?;
    Ok((ours, theirs.into()))
}

fn command(tracer: Pid) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0(NAME).arg(tracer.to_string()).env_clear();
    command.stdout(Stdio::null()).stderr(Stdio::null());
    // If we are being traced ourselves, a child without these would be a gap in that trace.
    if let (Some(log), Some(preload)) =
        (std::env::var_os(LOG_VARIABLE), std::env::var_os("LD_PRELOAD"))
    {
        command.env(LOG_VARIABLE, log).env("LD_PRELOAD", preload);
    }
    command
}

fn ask(socket: Option<&UnixStream>, request: Request) -> bool {
    let Some(mut socket) = socket else { return false };
    let (question, mut answer) = (request.encode().map(i32::to_ne_bytes), [0]);
    let asked = socket.write_all(question.as_flattened());
    asked.and_then(|()| socket.read_exact(&mut answer)).is_ok() && answer == [1]
}
