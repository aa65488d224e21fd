//! Reports which objects came and went since the last look. All of it runs under the loader's lock.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use cudatrace_event::Event;

use crate::link_map::{self, Object};
use crate::recorder::Recorder;
use crate::symbols;

/// An object that has been reported.
struct Known {
    object: AtomicUsize,
    dynamic: AtomicUsize,
}

/// An object takes at least four of the 65,530 mappings that Linux allows by default.
const CAPACITY: usize = 1 << 14;

static KNOWN: [Known; CAPACITY] =
    [const { Known { object: AtomicUsize::new(0), dynamic: AtomicUsize::new(0) } }; CAPACITY];
static COUNT: AtomicUsize = AtomicUsize::new(0);
static CLOSED: AtomicBool = AtomicBool::new(false);
static FIND_OBJECT: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn count() -> u32 {
    u32::try_from(COUNT.load(Relaxed)).unwrap_or(0)
}

/// Makes the next look a full one.
pub(crate) fn expect_unloading() {
    CLOSED.store(true, Relaxed);
}

/// # Safety
/// The caller holds the loader's lock.
pub(crate) unsafe fn report_changes(recorder: Recorder) {
    if count() == 0 {
        FIND_OBJECT.store(symbols::in_glibc("_dl_find_object").unwrap_or(0), Relaxed);
    }
    let last = if CLOSED.swap(false, Relaxed) { None } else { last_if_still_loaded() };
    // SAFETY: the lock is held.
    let mut next = unsafe { last.map_or_else(|| forget_unloaded(recorder), |last| last.next()) };
    while let Some((object, slot)) = next.zip(KNOWN.get(COUNT.load(Relaxed))) {
        let event = Event::Loaded { base: object.base() as u64, dynamic: object.dynamic() as u64 };
        recorder.record(event, &[object.name()]);
        crate::driver::loaded(object);
        slot.object.store(object.address(), Relaxed);
        slot.dynamic.store(object.dynamic(), Relaxed);
        COUNT.fetch_add(1, Relaxed);
        // SAFETY: the lock is held.
        next = unsafe { object.next() };
    }
}

/// New objects join the end of the list, so starting from the last known one keeps the cost flat.
/// A `dlclose` that we did not see may have freed it. glibc 2.35 and later can say so cheaply.
fn last_if_still_loaded() -> Option<Object> {
    /// `struct dl_find_object`: flags, start, end, the object, and fields that we do not read.
    type Found = [usize; 16];
    type FindObject = unsafe extern "C" fn(usize, *mut Found) -> core::ffi::c_int;

    let last = KNOWN.get(COUNT.load(Relaxed).checked_sub(1)?)?;
    let mut found = core::mem::MaybeUninit::<Found>::uninit();
    // SAFETY: the address is 0 or that of `_dl_find_object`, which only compares its first
    // argument, and on success fills in the object, whose memory the loader's lock keeps alive.
    unsafe {
        let find = core::mem::transmute::<usize, Option<FindObject>>(FIND_OBJECT.load(Relaxed))?;
        if find(last.dynamic.load(Relaxed), found.as_mut_ptr()) != 0 {
            return None;
        }
        let object = *found.as_ptr().cast::<usize>().add(3);
        Object::at(object).filter(|object| last.is(*object))
    }
}

/// Compares the whole list with what is known, and returns the first new object.
unsafe fn forget_unloaded(recorder: Recorder) -> Option<Object> {
    // SAFETY: the caller holds the lock.
    let mut objects = unsafe { link_map::objects() }.peekable();
    let mut kept = 0;
    for known in KNOWN.iter().take(COUNT.load(Relaxed)) {
        let dynamic = known.dynamic.load(Relaxed);
        if let Some((object, slot)) = objects.next_if(|it| known.is(*it)).zip(KNOWN.get(kept)) {
            slot.object.store(object.address(), Relaxed);
            slot.dynamic.store(dynamic, Relaxed);
            kept += 1;
        } else {
            recorder.record(Event::Unloaded { dynamic: dynamic as u64 }, &[]);
            crate::driver::unloaded(dynamic);
        }
    }
    COUNT.store(kept, Relaxed);
    objects.next()
}

impl Known {
    fn is(&self, object: Object) -> bool {
        self.object.load(Relaxed) == object.address()
            && self.dynamic.load(Relaxed) == object.dynamic()
    }
}
