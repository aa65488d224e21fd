//! Copies what a process prints on stdout and stderr. The real function then gets the same call.
//!
//! glibc's stdio reaches the kernel by a `write` of its own that we cannot see, so we stand in front
//! of stdio's functions too. Nothing here makes a system call, so `errno` is not touched.

use cudatrace_event::{Output, WriterId};

use crate::arch::{self, Call, weak_address};
use crate::format::{self, Arguments};
use crate::hooks::int;
use crate::text::CText;
use crate::{mapping, recorder};

/// Where a function of stdio prints.
#[derive(Clone, Copy)]
pub(crate) enum To {
    Stdout,
    /// The `FILE` that is this argument.
    Stream(usize),
    /// The descriptor that is its first argument.
    Descriptor,
}

/// What such a function prints.
#[derive(Clone, Copy)]
pub(crate) enum What {
    /// The elements that its first three arguments describe.
    Elements,
    /// The string that is its first argument.
    Text,
    /// That, and a newline.
    Line,
    /// The character that is its first argument.
    Character,
    /// The format that is this argument, with those that follow.
    Format(usize),
    /// The format that is this argument, with the `va_list` that follows.
    FormatAndList(usize),
}

/// One stream of one thread.
#[derive(Clone, Copy)]
pub(crate) struct Writer {
    output: &'static Output,
    id: WriterId,
}

impl Writer {
    /// That of `descriptor`, if it is stdout or stderr, and a copy is wanted.
    pub(crate) fn of(descriptor: u32) -> Option<Self> {
        if !matches!(descriptor, 1 | 2) {
            return None;
        }
        let thread = int(arch::thread() >> 6);
        let id = WriterId::new(recorder::introduced_process(), thread, descriptor == 1);
        Some(Self { output: mapping::output()?, id })
    }

    pub(crate) fn write(self, text: &[u8]) {
        self.output.write(self.id, text);
    }

    /// # Safety
    /// `address` is 0, or that of `length` bytes.
    unsafe fn write_at(self, address: usize, length: usize) {
        if address != 0 && isize::try_from(length).is_ok() {
            // SAFETY: by the caller's promise.
            self.write(unsafe { core::slice::from_raw_parts(address as *const u8, length) });
        }
    }
}

/// # Safety
/// `call` holds valid arguments of a function that prints as `to` and `what` say.
pub(crate) unsafe fn before_stdio(call: Call, to: To, what: What) {
    let (stdout, stderr) = (weak_address!("_IO_2_1_stdout_"), weak_address!("_IO_2_1_stderr_"));
    // SAFETY: the real function is about to read all the same.
    unsafe {
        let descriptor = match to {
            To::Stdout => 1,
            To::Descriptor => int(call.argument(0)),
            To::Stream(index) if call.argument(index) == stdout => 1,
            To::Stream(index) if call.argument(index) == stderr => 2,
            To::Stream(_) => return,
        };
        let Some(writer) = Writer::of(descriptor) else { return };
        let first = call.argument(0);
        match what {
            What::Elements => {
                writer.write_at(first, call.argument(1).saturating_mul(call.argument(2)));
            }
            What::Text => writer.write(CText::at(first).bytes(usize::MAX)),
            What::Line => {
                writer.write(CText::at(first).bytes(usize::MAX));
                writer.write(b"\n");
            }
            What::Character => writer.write(&first.to_le_bytes()[..1]),
            What::Format(index) => {
                let arguments = Arguments::of_call(call, index + 1);
                format::print(writer, CText::at(call.argument(index)), arguments);
            }
            What::FormatAndList(index) => {
                let arguments = arch::arguments_of_list(call.argument(index + 1));
                format::print(writer, CText::at(call.argument(index)), arguments);
            }
        }
    }
}

/// Copies what `write`, or with `is_vectored` `writev`, has written, which may be only a part.
///
/// # Safety
/// `call` holds its arguments and its result.
pub(crate) unsafe fn after_write(call: Call, is_vectored: bool) {
    // SAFETY: the kernel has just read the same bytes.
    unsafe {
        let (Some(writer), Ok(mut left)) =
            (Writer::of(int(call.argument(0))), usize::try_from(call.result().cast_signed()))
        else {
            return;
        };
        if !is_vectored {
            return writer.write_at(call.argument(1), left);
        }
        let mut vector = call.argument(1) as *const [usize; 2];
        while left > 0 {
            let [address, length] = vector.read();
            writer.write_at(address, length.min(left));
            left -= length.min(left);
            vector = vector.add(1);
        }
    }
}
