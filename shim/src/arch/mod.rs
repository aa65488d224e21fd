//! The few instructions that cannot be written in Rust.
//!
//! glibc finds the caller of `dlopen` and `dlsym` from the return address, and searches that
//! caller's RUNPATH. So an exported function saves its arguments, lets [`crate::hooks::before`] look
//! at them, restores them and *jumps* to the real function. Where the caller does not matter it
//! calls instead, and shows the result to [`crate::hooks::after`]. No Rust frame is on the stack
//! during the real call, so an exception or a thread's cancellation can unwind through it.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod machine;

pub(crate) use machine::*;

/// An intercepted call, as the trampoline lays it out.
#[repr(C)]
pub(crate) struct Call {
    pub(crate) caller: usize,
    pub(crate) result: usize,
    pub(crate) arguments: [usize; 6],
}

/// How the trampoline goes on. It is returned in two registers.
#[repr(C)]
pub(crate) struct Continuation {
    pub(crate) function: usize,
    /// Not zero to call `function` and look at its result, zero to jump to it.
    pub(crate) awaited: usize,
}
