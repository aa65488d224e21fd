//! The programs that a traced process starts. This may run in a `vfork` child.

use cudatrace_event::Event;

use crate::link_map;
use crate::recorder::Recorder;
use crate::system::{self, CText, PathBuffer, Variables};

/// This process is about to run `program`.
pub(crate) fn exec(program: CText, variables: Variables) {
    withdraw_if_unreachable(variables.clone());
    if let Some(recorder) = Recorder::existing() {
        let event = Event::Executing { parent: system::parent(), spawned: false };
        recorder.record_with(event, &[program, PathBuffer::new().working_directory()], variables);
    }
}

/// This process has started `child`, which runs `program`.
pub(crate) fn spawned(child: u32, program: CText, variables: Variables) {
    if let Some(mut recorder) = Recorder::existing() {
        let event = Event::Executing { parent: recorder.process, spawned: true };
        recorder.process = child;
        recorder.record_with(event, &[program, PathBuffer::new().working_directory()], variables);
    }
}

/// After a change of user or of root, a child cannot open the shim, and its loader would complain
/// on the program's stderr. So our entry in `LD_PRELOAD` is overwritten with spaces, which the
/// loader takes for separators.
pub(crate) fn withdraw_if_unreachable(mut variables: Variables) {
    let Some(path) = link_map::own().map(link_map::Object::name) else { return };
    let Some(mut rest) = variables.find_map(|entry| entry.value_of("LD_PRELOAD")) else { return };
    if system::is_readable(&path) {
        return;
    }
    loop {
        let mut candidate = rest.clone();
        if path.clone().all(|byte| candidate.next() == Some(byte)) {
            for address in rest.address()..candidate.address() {
                // SAFETY: a string that holds our path was made at run time, so it is writable.
                unsafe { (address as *mut u8).write_volatile(b' ') };
            }
        }
        if rest.next().is_none() {
            return;
        }
    }
}
