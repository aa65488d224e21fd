use core::arch::{asm, naked_asm};

pub(super) const ARGUMENT_REGISTERS: usize = 8;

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
        "stp x29, x30, [sp, #-112]!",
        ".cfi_def_cfa_offset 112",
        ".cfi_offset x29, -112",
        ".cfi_offset x30, -104",
        "mov x29, sp",
        "stp x30, xzr, [sp, #16]",
        "stp x0, x1, [sp, #32]",
        "stp x2, x3, [sp, #48]",
        "stp x4, x5, [sp, #64]",
        "stp x6, x7, [sp, #80]",
        "str x9, [sp, #96]",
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
        "cbnz x9, 2f",
        ".cfi_remember_state",
        "ldp x29, x30, [sp], #112",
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
        "ldp x29, x30, [sp], #112",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        before = sym crate::hooks::before,
        after = sym crate::hooks::after,
    )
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
