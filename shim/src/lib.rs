//! The library that is preloaded into a traced program. It records loader calls, copies what is
//! printed, and decides nothing; `docs/tracing.md` has the reasons for its shape.
//!
//! It may run inside a sanitizer's start-up, a `malloc` or a `vfork` child. So it allocates
//! nothing, has no thread-local storage, holds no descriptor, and calls no function that a program
//! is likely to replace, not even `memcpy`. A test holds its list of imports.
// Only the `shim` profile aborts on panic. Other profiles see this crate just to lint it.
#![cfg_attr(panic = "abort", no_std)]

mod arch;
mod assignments;
mod children;
mod driver;
mod format;
mod hooks;
mod link_map;
mod mapping;
mod objects;
mod printing;
mod recorder;
mod symbols;
mod system;
mod text;
mod withdrawal;

ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn at_start() {
        hooks::at_start();
    }
}

// The other methods register through `atexit`, which would be one more import.
dtor::declarative::dtor! {
    #[dtor(unsafe, method = linker)]
    fn at_exit() {
        hooks::at_exit();
    }
}

/// AddressSanitizer aborts under any preload unless told otherwise. The tracer says so in
/// `ASAN_OPTIONS` too; this covers a child that is given options of its own.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const core::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    arch::trap()
}
