use core::arch::{asm, naked_asm};

use crate::format::Arguments;

pub(crate) const ARGUMENT_REGISTERS: usize = 6;
/// The trampoline's frame and the return address, in words.
pub(super) const FIRST_ON_STACK: usize = 28;

/// The body of an exported function: names its hook and joins the trampoline.
macro_rules! enter {
    ($hook:expr) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "mov r11d, {hook}",
            "jmp {trampoline}",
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
            concat!(".type ", $name, ", @gnu_indirect_function"),
            "jmp {resolver}",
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
                concat!("mov {}, [rip + ", $name, "@GOTPCREL]"),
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
        "sub rsp, 216",
        ".cfi_def_cfa_offset 224",
        "mov r10, [rsp + 216]",
        "mov [rsp], r10",
        "mov [rsp + 16], rdi",
        "mov [rsp + 24], rsi",
        "mov [rsp + 32], rdx",
        "mov [rsp + 40], rcx",
        "mov [rsp + 48], r8",
        "mov [rsp + 56], r9",
        // A variadic function such as `execl` takes a count in al.
        "mov [rsp + 64], rax",
        "mov [rsp + 72], r11",
        // One such as `printf` takes floating-point arguments too.
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups [rsp + 80 + 16 * \\n], xmm\\n",
        ".endr",
        "mov qword ptr [rsp + 8], 0",
        "mov rdi, rsp",
        "mov rsi, r11",
        "call {before}",
        "mov r11, rax",
        "test rdx, rdx",
        "mov rdi, [rsp + 16]",
        "mov rsi, [rsp + 24]",
        "mov rdx, [rsp + 32]",
        "mov rcx, [rsp + 40]",
        "mov r8, [rsp + 48]",
        "mov r9, [rsp + 56]",
        "mov rax, [rsp + 64]",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups xmm\\n, [rsp + 80 + 16 * \\n]",
        ".endr",
        "jnz 2f",
        "add rsp, 216",
        ".cfi_def_cfa_offset 8",
        "jmp r11",
        "2:",
        ".cfi_def_cfa_offset 224",
        "call r11",
        "mov [rsp + 8], rax",
        "mov rdi, rsp",
        "mov rsi, [rsp + 72]",
        "call {after}",
        "mov rax, [rsp + 8]",
        "add rsp, 216",
        ".cfi_def_cfa_offset 8",
        "ret",
        ".cfi_endproc",
        before = sym crate::hooks::before,
        after = sym crate::hooks::after,
    )
}

/// A system call of up to three arguments. It gives an error as a negative number.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn system_call<const NUMBER: i64>() {
    naked_asm!("mov eax, {number}", "syscall", "ret", number = const NUMBER)
}

/// # Safety
/// `list` is a `va_list`, which is only read.
pub(crate) unsafe fn arguments_of_list(list: usize) -> Arguments {
    #[repr(C)]
    struct List {
        integer_offset: u32,
        float_offset: u32,
        stack: *const usize,
        registers: *const usize,
    }
    // SAFETY: by the caller's promise.
    let list = unsafe { &*(list as *const List) };
    let used = list.integer_offset as usize / 8;
    Arguments {
        registers: list.registers.wrapping_add(used),
        integers_left: ARGUMENT_REGISTERS.saturating_sub(used),
        floats_left: 176_usize.saturating_sub(list.float_offset as usize) / 16,
        stack: list.stack,
    }
}

/// The thread pointer, which tells live threads apart without a system call.
pub(crate) fn thread() -> usize {
    let pointer;
    // SAFETY: the ABI keeps the thread pointer at fs:0.
    unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, pure, readonly)) };
    pointer
}

#[cfg(panic = "abort")]
pub(crate) fn trap() -> ! {
    // SAFETY: raises SIGILL and touches nothing.
    unsafe { asm!("ud2", options(noreturn)) }
}
