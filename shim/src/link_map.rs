//! The loader's list of objects, as it publishes it for debuggers. The loader changes it while we
//! look, so it is read field by field and never borrowed.

use core::ptr::NonNull;

use crate::arch::weak_address;
use crate::text::CText;

/// The public start of `struct link_map`.
#[repr(C)]
struct LinkMap {
    base: usize,
    name: usize,
    dynamic: usize,
    next: usize,
}

#[repr(C)]
struct Rendezvous {
    version: core::ffi::c_int,
    first: usize,
}

/// A loaded object. A `dlopen` handle is the address of one.
#[derive(Clone, Copy)]
pub(crate) struct Object(NonNull<LinkMap>);

pub(crate) fn is_glibc() -> bool {
    weak_address!("_r_debug") != 0
}

/// Whether the loader has relocated us. Another library's IFUNC resolver may call us before that.
pub(crate) fn is_ready() -> bool {
    is_glibc() || weak_address!("_dl_debug_addr") != 0
}

/// The program's objects, in load order.
///
/// # Safety
/// Use those past the ones of start-up, which are never unloaded, only under the loader's lock.
pub(crate) unsafe fn objects() -> impl Iterator<Item = Object> + Clone {
    let (glibc, musl) = (weak_address!("_r_debug"), weak_address!("_dl_debug_addr"));
    // SAFETY: glibc exports the structure and musl a pointer to it; both fill it before any
    // constructor runs.
    unsafe {
        let address = if musl == 0 { glibc } else { (musl as *const usize).read() };
        let rendezvous = NonNull::new(address as *mut Rendezvous);
        let first = rendezvous.and_then(|it| Object::at((*it.as_ptr()).first));
        core::iter::successors(first, |object| object.next())
    }
}

/// The shim itself.
pub(crate) fn own() -> Option<Object> {
    unsafe extern "C" {
        static _DYNAMIC: usize;
    }
    // SAFETY: a preload is loaded at start-up.
    unsafe { objects() }.find(|object| object.dynamic() == &raw const _DYNAMIC as usize)
}

impl Object {
    /// # Safety
    /// `address` is 0, or that of an object which stays loaded while the result is used.
    pub(crate) unsafe fn at(address: usize) -> Option<Self> {
        NonNull::new(address as *mut LinkMap).map(Self)
    }

    /// # Safety
    /// As for [`objects`].
    pub(crate) unsafe fn next(self) -> Option<Self> {
        // SAFETY: this object is loaded. Another thread's `dlopen` may be writing the field.
        unsafe { Self::at((&raw const (*self.0.as_ptr()).next).read_volatile()) }
    }

    pub(crate) fn base(self) -> usize {
        // SAFETY: this object is loaded, and the field is set for good.
        unsafe { (*self.0.as_ptr()).base }
    }

    pub(crate) fn dynamic(self) -> usize {
        // SAFETY: as in `base`.
        unsafe { (*self.0.as_ptr()).dynamic }
    }

    pub(crate) fn name(&self) -> CText<'_> {
        // SAFETY: the name lives as long as the object.
        unsafe { CText::at((*self.0.as_ptr()).name) }
    }

    pub(crate) fn address(self) -> usize {
        self.0.as_ptr() as usize
    }
}
