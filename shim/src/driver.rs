//! The moment at which a process starts the driver. We stand in front of none of the driver's
//! functions, but it reads its variables then and only then, and we see it do so.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicUsize};

use cudatrace_event::Event;

use crate::link_map::Object;
use crate::recorder::Recorder;
use crate::system;
use crate::text::Variables;

/// The driver's code lies between these.
static BASE: AtomicUsize = AtomicUsize::new(0);
static DYNAMIC: AtomicUsize = AtomicUsize::new(0);
/// The process that has started it. After a fork it is not this one.
static STARTED: AtomicU32 = AtomicU32::new(0);

/// `object` has been loaded.
pub(crate) fn loaded(object: Object) {
    let mut rest = object.name();
    while rest.by_ref().any(|byte| byte == b'/') {
        if rest.clone().after("libcuda.so").is_some() {
            BASE.store(object.base(), Relaxed);
            DYNAMIC.store(object.dynamic(), Relaxed);
        }
    }
}

/// The object whose dynamic section was at `dynamic` is gone.
pub(crate) fn unloaded(dynamic: usize) {
    let _ = DYNAMIC.compare_exchange(dynamic, 0, Relaxed, Relaxed);
}

/// The code at `caller` has called `getenv`.
pub(crate) fn variable_read(caller: usize) {
    if (BASE.load(Relaxed)..DYNAMIC.load(Relaxed)).contains(&caller) {
        system::keeping_errno(record_start);
    }
}

#[inline(never)]
fn record_start() {
    if let Some(recorder) = Recorder::existing()
        && STARTED.swap(recorder.process, Relaxed) != recorder.process
    {
        // SAFETY: `getenv` is about to read the same.
        recorder.record_with(Event::DriverStarting, &[], unsafe { Variables::current() });
    }
}
