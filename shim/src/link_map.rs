//! The loader's list of objects, as it publishes it for debuggers.

use crate::arch::weak_address;
use crate::system::CText;

/// The public start of `struct link_map`. A `dlopen` handle points at one.
#[repr(C)]
pub(crate) struct Object {
    pub(crate) base: usize,
    name: usize,
    pub(crate) dynamic: usize,
    next: *const Object,
}

#[repr(C)]
struct Rendezvous {
    version: core::ffi::c_int,
    first: *const Object,
}

pub(crate) fn is_glibc() -> bool {
    weak_address!("_r_debug") != 0
}

/// The program's objects, in load order.
///
/// # Safety
/// Go past those of start-up, which are never unloaded, only while holding the loader's lock.
pub(crate) unsafe fn objects() -> impl Iterator<Item = &'static Object> + Clone {
    let (glibc, musl) = (weak_address!("_r_debug"), weak_address!("_dl_debug_addr"));
    // SAFETY: glibc exports the structure and musl a pointer to it; both fill it before any
    // constructor runs.
    unsafe {
        let address = (musl as *const usize).as_ref().copied().unwrap_or(glibc);
        let first = (address as *const Rendezvous).as_ref().and_then(|it| it.first.as_ref());
        core::iter::successors(first, |object| object.next())
    }
}

/// The shim itself.
pub(crate) fn own() -> Option<&'static Object> {
    unsafe extern "C" {
        static _DYNAMIC: usize;
    }
    // SAFETY: a preload is loaded at start-up.
    unsafe { objects() }.find(|object| object.dynamic == &raw const _DYNAMIC as usize)
}

impl Object {
    /// # Safety
    /// As for [`objects`].
    pub(crate) unsafe fn next(&self) -> Option<&'static Self> {
        // SAFETY: the caller keeps the list from changing.
        unsafe { self.next.as_ref() }
    }

    pub(crate) fn name(&self) -> CText {
        // SAFETY: the name lives as long as the object.
        unsafe { CText::at(self.name) }
    }

    pub(crate) fn address(&self) -> usize {
        core::ptr::from_ref(self) as usize
    }
}
