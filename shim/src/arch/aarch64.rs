use core::arch::{asm, naked_asm};

use crate::format::Arguments;

pub(crate) const ARGUMENT_REGISTERS: usize = 8;
/// The trampoline's frame above its link record, in words.
pub(super) const FIRST_ON_STACK: usize = 28;

/// The body of an exported function: names its hook and joins the trampoline.
macro_rules! enter {
    ($hook:expr) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "mov x9, #{hook}",
            "b {trampoline}",
            ".cfi_endproc",
            hook = const $hook as usize,
            trampoline = sym $crate::arch::trampoline,
        )
    };
}

/// The body of an exported indirect function, whose resolver is `$resolver`.
macro_rules! indirect {
    ($name:literal, $resolver:path) => {
        core::arch::naked_asm!(
            concat!(".type ", $name, ", %gnu_indirect_function"),
            "b {resolver}",
            resolver = sym $resolver,
        )
    };
}

/// The address of a variable that only some C libraries define, or 0.
macro_rules! weak_address {
    ($name:literal) => {{
        let address: usize;
        // SAFETY: reads one slot of our own global offset table.
        unsafe {
            core::arch::asm!(
                concat!(".weak ", $name),
                concat!("adrp {0}, :got:", $name),
                concat!("ldr {0}, [{0}, :got_lo12:", $name, "]"),
                out(reg) address,
                options(nostack, pure, readonly),
            );
        }
        address
    }};
}

pub(crate) use {enter, indirect, weak_address};

#[unsafe(naked)]
pub(crate) unsafe extern "C" fn trampoline() {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-240]!",
        ".cfi_def_cfa_offset 240",
        ".cfi_offset x29, -240",
        ".cfi_offset x30, -232",
        "mov x29, sp",
        "stp x30, xzr, [sp, #16]",
        "stp x0, x1, [sp, #32]",
        "stp x2, x3, [sp, #48]",
        "stp x4, x5, [sp, #64]",
        "stp x6, x7, [sp, #80]",
        "str x9, [sp, #96]",
        // A variadic function such as `printf` takes floating-point arguments too.
        "stp q0, q1, [sp, #112]",
        "stp q2, q3, [sp, #144]",
        "stp q4, q5, [sp, #176]",
        "stp q6, q7, [sp, #208]",
        "add x0, sp, #16",
        "mov x1, x9",
        "bl {before}",
        // Only a jump through x16 or x17 may land on a function under branch protection.
        "mov x16, x0",
        "mov x9, x1",
        "ldp x0, x1, [sp, #32]",
        "ldp x2, x3, [sp, #48]",
        "ldp x4, x5, [sp, #64]",
        "ldp x6, x7, [sp, #80]",
        "ldp q0, q1, [sp, #112]",
        "ldp q2, q3, [sp, #144]",
        "ldp q4, q5, [sp, #176]",
        "ldp q6, q7, [sp, #208]",
        "cbnz x9, 2f",
        ".cfi_remember_state",
        "ldp x29, x30, [sp], #240",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "br x16",
        "2:",
        ".cfi_restore_state",
        "blr x16",
        "str x0, [sp, #24]",
        "add x0, sp, #16",
        "ldr x1, [sp, #96]",
        "bl {after}",
        "ldr x0, [sp, #24]",
        "ldp x29, x30, [sp], #240",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        before = sym crate::hooks::before,
        after = sym crate::hooks::after,
    )
}

/// A system call of up to three arguments. It gives an error as a negative number.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn system_call<const NUMBER: i64>() {
    naked_asm!("mov x8, {number}", "svc 0", "ret", number = const NUMBER)
}

/// # Safety
/// `list` is the address of a `va_list`, as which it is passed. It is only read.
pub(crate) unsafe fn arguments_of_list(list: usize) -> Arguments {
    /// The offsets count up to 0, from below the end of the saved registers.
    #[repr(C)]
    struct List {
        stack: *const usize,
        integers_end: *const usize,
        floats_end: usize,
        integer_offset: i32,
        float_offset: i32,
    }
    // SAFETY: by the caller's promise.
    let list = unsafe { &*(list as *const List) };
    let integers_left = list.integer_offset.min(0).unsigned_abs() as usize / 8;
    Arguments {
        registers: list.integers_end.wrapping_sub(integers_left),
        integers_left,
        floats_left: list.float_offset.min(0).unsigned_abs() as usize / 16,
        stack: list.stack,
    }
}

/// The thread pointer, which tells live threads apart without a system call.
pub(crate) fn thread() -> usize {
    let pointer;
    // SAFETY: reads a register.
    unsafe { asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, pure, nomem)) };
    pointer
}

#[cfg(panic = "abort")]
pub(crate) fn trap() -> ! {
    // SAFETY: raises SIGILL and touches nothing.
    unsafe { asm!("udf #0", options(noreturn)) }
}
