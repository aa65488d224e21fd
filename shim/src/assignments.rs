//! Scripts set `CUDA_VISIBLE_DEVICES` and `LD_LIBRARY_PATH` themselves, with and without effect.

use cudatrace_event::{Event, REPORTED_VARIABLES};

use crate::recorder::Recorder;
use crate::text::{CText, Variables};

/// `setenv`, in a process that has `current`.
pub(crate) fn set(name: &CText, value: &CText, overwrites: bool, current: &Variables) {
    for (variable, known) in (0..).zip(REPORTED_VARIABLES) {
        if name.clone().is(known) && (overwrites || current.clone().value_of(known).is_none()) {
            record(Event::Assigned { variable }, value.clone());
        }
    }
}

/// `unsetenv`.
pub(crate) fn unset(name: &CText, current: &Variables) {
    remove(|known| name.clone().is(known), current);
}

/// `putenv`. Given a name without a value, glibc removes that variable.
pub(crate) fn put(entry: &CText, current: &Variables) {
    unset(entry, current);
    for (variable, known) in (0..).zip(REPORTED_VARIABLES) {
        if let Some(value) = entry.clone().value_of(known) {
            record(Event::Assigned { variable }, value);
        }
    }
}

/// `clearenv`.
pub(crate) fn clear(current: &Variables) {
    remove(|_| true, current);
}

fn remove(is_removed: impl Fn(&str) -> bool, current: &Variables) {
    for (variable, known) in (0..).zip(REPORTED_VARIABLES) {
        if is_removed(known) && current.clone().value_of(known).is_some() {
            record(Event::Removed { variable }, CText::EMPTY);
        }
    }
}

fn record(event: Event, value: CText) {
    if let Some(recorder) = Recorder::existing().filter(|recorder| recorder.is_introduced()) {
        recorder.record(event, &[value]);
    }
}
