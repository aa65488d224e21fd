//! In another root, or as another user, a child may be unable to open the shim, and its loader
//! would complain on the program's stderr. Such a child gets a copy of its environment without us.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::text::{CText, Variables};
use crate::{arch, link_map, system};

const WORD: usize = size_of::<usize>();

/// An `envp` array, in a mapping of its own.
pub(crate) struct CopiedVariables {
    address: usize,
    size: usize,
}

/// The last copy that a thread passed to a call.
struct Lent {
    thread: AtomicUsize,
    address: AtomicUsize,
    size: AtomicUsize,
}

static LENT: [Lent; 64] = [const {
    Lent { thread: AtomicUsize::new(0), address: AtomicUsize::new(0), size: AtomicUsize::new(0) }
}; 64];

/// A copy of `variables` without the shim, if they name it and a child could not open it.
pub(crate) fn without_unreachable_shim(variables: Variables) -> Option<CopiedVariables> {
    let shim = link_map::own()?;
    let preload = variables.clone().find(|entry| entry.clone().value_of("LD_PRELOAD").is_some())?;
    if system::can_open(&shim.name()) {
        return None;
    }
    let (start, end) = find(preload.clone(), &shim.name())?;
    let table_size = (variables.clone().count() + 1) * WORD;
    let size = table_size + preload.clone().count() + 1;
    let address = system::map_zeros(size)?;
    let new_preload = address + table_size;
    // The loader takes no notice of a separator that is left over.
    let kept = preload.clone().enumerate().filter(|(index, _)| !(start..end).contains(index));
    // SAFETY: the mapping has room for both, with the zeros that end them. Volatile keeps the
    // loops from becoming `memcpy`.
    unsafe {
        for (index, (_, byte)) in kept.enumerate() {
            (new_preload as *mut u8).add(index).write_volatile(byte);
        }
        for (index, entry) in (0..table_size / WORD - 1).zip(variables) {
            let is_preload = entry.address() == preload.address();
            let entry = if is_preload { new_preload } else { entry.address() };
            (address as *mut usize).add(index).write_volatile(entry);
        }
    }
    Some(CopiedVariables { address, size })
}

/// Where `part` starts and ends in `text`.
fn find(mut text: CText, part: &CText) -> Option<(usize, usize)> {
    let origin = text.address();
    loop {
        let mut rest = text.clone();
        if part.clone().all(|byte| rest.next() == Some(byte)) {
            return Some((text.address() - origin, rest.address() - origin));
        }
        text.next()?;
    }
}

impl CopiedVariables {
    /// Makes it the process's environment, for the calls that take no other.
    pub(crate) fn make_current(self) {
        // SAFETY: the mapping is never removed.
        unsafe { Variables::set_current(self.address) };
    }

    /// Its address, for one call. A `vfork` child leaves it in its parent's memory and never comes
    /// back, so it is removed when the same thread needs the next.
    pub(crate) fn lend(self) -> usize {
        let thread = arch::thread();
        let is_ours = |slot: &&Lent| {
            slot.thread.compare_exchange(0, thread, Relaxed, Relaxed).is_ok()
                || slot.thread.load(Relaxed) == thread
        };
        if let Some(slot) = LENT.iter().find(is_ours) {
            let (address, size) =
                (slot.address.swap(self.address, Relaxed), slot.size.swap(self.size, Relaxed));
            // SAFETY: the call that this thread lent it to is over.
            unsafe { system::unmap(address, size) };
        }
        self.address
    }
}
