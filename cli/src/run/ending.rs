//! Once the program has ended, we end as it did: after the report, or at once if told to.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use cudatrace_core::model::Ending;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use super::{driver_log, signals};

const INTERRUPTIONS: [Signal; 4] =
    [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];
/// A scheduler signals a job's processes one by one, so the signal that ended the program may
/// reach us this much later. It must not cost the report.
const SAME_BLOW: Duration = Duration::from_millis(100);

struct Ended {
    ending: Ending,
    time: Instant,
    /// Whether status 0 would say that the report has no error.
    needs_report: bool,
}

static ENDED: OnceLock<Ended> = OnceLock::new();

/// From now on Ctrl-C, SIGTERM and the like end us with the program's `ending`, and so does an abort
/// of our own. With `is_strict`, success is not claimed without the report.
pub(super) fn allow_interruption(ending: Ending, is_strict: bool) {
    let needs_report = is_strict && ending == Ending::Exit(0);
    ENDED.get_or_init(|| Ended { ending, time: Instant::now(), needs_report });
    let action = SigAction::new(SigHandler::Handler(interrupt), SaFlags::SA_RESTART, SigSet::all());
    let handled = INTERRUPTIONS.into_iter().filter(|signal| !signals::is_ignored(*signal as c_int));
    for signal in handled.chain([Signal::SIGABRT]) {
        // SAFETY: the handler reads what is set for good, and makes only system calls.
        let _ = unsafe { sigaction(signal, &action) };
        let _ = SigSet::from(signal).thread_unblock();
    }
}

extern "C" fn interrupt(signal: c_int) {
    let Some(ended) = ENDED.get() else { return };
    let ended_the_program =
        [Ending::Signal(signal), Ending::Exit(128 + signal)].contains(&ended.ending);
    if ended_the_program && ended.time.elapsed() < SAME_BLOW {
        return;
    }
    end_as(if ended.needs_report { Ending::Signal(signal) } else { ended.ending })
}

/// Ends as the program did, without a core dump that would replace its own.
pub(super) fn end_as(ending: Ending) -> ! {
    driver_log::remove();
    let status = match ending {
        Ending::Exit(status) => status,
        Ending::Signal(signal) => {
            let _ = nix::sys::resource::setrlimit(nix::sys::resource::Resource::RLIMIT_CORE, 0, 0);
            let _ = nix::sys::prctl::set_dumpable(false);
            signals::raise_with_default_action(signal);
            // The first process of a container is immune to its own signals.
            128 + signal
        }
    };
    // SAFETY: ends the process. All that we write is flushed as it is written.
    unsafe { libc::_exit(status) }
}
