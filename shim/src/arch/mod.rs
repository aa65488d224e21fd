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

/// An intercepted call: the words that the trampoline has saved, and above them the caller's own
/// stack arguments. The saved arguments are loaded again before the real function runs.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Call(*mut usize);

const CALLER: usize = 0;
const RESULT: usize = 1;
const FIRST_IN_REGISTER: usize = 2;

impl Call {
    /// The address that it returns to.
    pub(crate) fn caller(self) -> usize {
        // SAFETY: only the trampoline makes a `Call`, and it has written this word.
        unsafe { self.0.add(CALLER).read() }
    }

    /// What the real function returned, or 0 before that.
    pub(crate) fn result(self) -> usize {
        // SAFETY: as in `caller`.
        unsafe { self.0.add(RESULT).read() }
    }

    /// # Safety
    /// The call has this argument, or `index` is that of a register.
    pub(crate) unsafe fn argument(self, index: usize) -> usize {
        // SAFETY: by the caller's promise.
        unsafe { self.slot(index).read() }
    }

    /// # Safety
    /// As for [`Self::argument`].
    pub(crate) unsafe fn set_argument(self, index: usize, value: usize) {
        // SAFETY: arguments on the stack belong to the function that is called.
        unsafe { self.slot(index).write(value) };
    }

    pub(crate) fn slot(self, index: usize) -> *mut usize {
        self.0.wrapping_add(match index.checked_sub(ARGUMENT_REGISTERS) {
            None => FIRST_IN_REGISTER + index,
            Some(on_stack) => FIRST_ON_STACK + on_stack,
        })
    }
}

/// How the trampoline goes on. It is returned in two registers.
#[repr(C)]
pub(crate) struct Continuation {
    pub(crate) function: usize,
    /// Not zero to call `function` and look at its result, zero to jump to it.
    pub(crate) awaited: usize,
}
