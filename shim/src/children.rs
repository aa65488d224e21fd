//! The programs that a traced process starts. This may run in a `vfork` child.

use cudatrace_event::{Event, LOG_VARIABLE, TOKEN_DIGITS};

use crate::arch::Call;
use crate::recorder::Recorder;
use crate::system::{self, PathBuffer};
use crate::text::{CText, Variables};
use crate::{link_map, withdrawal};

/// This process is about to run `program` with `variables`.
pub(crate) fn exec(program: CText, variables: Variables) {
    if let Some(recorder) = Recorder::existing() {
        record(recorder, system::parent(), false, program, variables);
    }
}

/// This process has started `child`, which runs `program`.
pub(crate) fn spawned(child: u32, program: CText, variables: Variables) {
    if let Some(mut recorder) = Recorder::existing() {
        let parent = core::mem::replace(&mut recorder.process, child);
        record(recorder, parent, true, program, variables);
    }
}

/// This process is about to start a shell, inside glibc, where we do not see its id.
pub(crate) fn shell(variables: Variables) {
    if let Some(recorder) = Recorder::existing()
        && is_cut_off(variables)
    {
        recorder.record(Event::ShellCutOff, &[]);
    }
}

fn record(recorder: Recorder, parent: u32, spawned: bool, program: CText, variables: Variables) {
    let event = Event::Executing { parent, spawned, cut_off: is_cut_off(variables.clone()) };
    recorder.record_with(event, &[program, PathBuffer::new().working_directory()], variables);
}

/// Whether a child with `variables` is meant to be traced, and cannot open the log or the shim.
fn is_cut_off(variables: Variables) -> bool {
    let Some(mut log) = variables.value_of(LOG_VARIABLE) else { return false };
    log.nth(TOKEN_DIGITS - 1);
    !system::can_open(&log) || link_map::own().is_some_and(|shim| !system::can_open(&shim.name()))
}

/// Keeps the loader from complaining of a shim that the child cannot open.
///
/// # Safety
/// Argument `index` of `call` is an `envp`.
pub(crate) unsafe fn withdraw_from_argument(call: Call, index: usize) {
    // SAFETY: by the caller's promise. Only the argument is replaced, and not what it points to.
    unsafe {
        if let Some(copy) =
            withdrawal::without_unreachable_shim(Variables::at(call.argument(index)))
        {
            call.set_argument(index, copy.lend());
        }
    }
}

/// The same, for a call that passes on the process's own `variables`.
pub(crate) fn withdraw_from_current(variables: Variables) {
    if let Some(copy) = withdrawal::without_unreachable_shim(variables) {
        copy.make_current();
    }
}
