//! The words and whole numbers of a `printf`. Calling the real one a second time would cost as much
//! again, and could run the program's own conversions. Padding and fractions are left out.

use core::mem::MaybeUninit;

use cudatrace_event::SLOT_TEXT;

use crate::arch::{self, Call};
use crate::hooks::int;
use crate::printing::Writer;
use crate::text::CText;

/// The arguments of a variadic call that have not been taken yet.
pub(crate) struct Arguments {
    /// The saved registers of integers and pointers.
    pub(crate) registers: *const usize,
    pub(crate) integers_left: usize,
    /// How many floating-point arguments may still be in registers.
    pub(crate) floats_left: usize,
    /// Those that found no register.
    pub(crate) stack: *const usize,
}

impl Arguments {
    /// Those of `call` from `first` on, which is in a register.
    pub(crate) fn of_call(call: Call, first: usize) -> Self {
        Self {
            registers: call.slot(first),
            integers_left: arch::ARGUMENT_REGISTERS - first,
            floats_left: 8,
            stack: call.slot(arch::ARGUMENT_REGISTERS),
        }
    }

    /// # Safety
    /// The next is an integer or a pointer.
    unsafe fn integer(&mut self) -> usize {
        let next = if self.integers_left > 0 { &mut self.registers } else { &mut self.stack };
        self.integers_left = self.integers_left.saturating_sub(1);
        // SAFETY: by the caller's promise.
        unsafe { core::mem::replace(next, next.wrapping_add(1)).read() }
    }

    fn skip_float(&mut self) {
        match self.floats_left.checked_sub(1) {
            Some(left) => self.floats_left = left,
            None => self.stack = self.stack.wrapping_add(1),
        }
    }
}

/// Gathers short pieces into whole slots.
struct Buffer {
    writer: Writer,
    bytes: [MaybeUninit<u8>; SLOT_TEXT],
    length: usize,
}

impl Buffer {
    /// Puts `byte` after the first `length` bytes, and gives the new length.
    fn put(&mut self, mut length: usize, byte: u8) -> usize {
        if length >= SLOT_TEXT {
            self.length = length;
            self.flush();
            length = 0;
        }
        // SAFETY: there is room. Volatile keeps a caller's loop from becoming `memcpy`.
        unsafe { self.bytes.as_mut_ptr().add(length).cast::<u8>().write_volatile(byte) };
        length + 1
    }

    fn push(&mut self, byte: u8) {
        self.length = self.put(self.length, byte);
    }

    /// Takes the words of `format`, and says whether a `%` ended them. It keeps its place in
    /// locals, and so in registers, for most of what is printed passes through here.
    fn words(&mut self, format: &mut CText) -> bool {
        let (mut rest, mut length) = (format.clone(), self.length);
        let is_conversion = loop {
            match rest.next() {
                None => break false,
                Some(b'%') => break true,
                Some(byte) => length = self.put(length, byte),
            }
        };
        (*format, self.length) = (rest, length);
        is_conversion
    }

    fn flush(&mut self) {
        // SAFETY: `put` has written that many.
        let text = unsafe { core::slice::from_raw_parts(self.bytes.as_ptr().cast(), self.length) };
        self.writer.write(text);
        self.length = 0;
    }

    fn text(&mut self, text: &[u8]) {
        if text.len() < SLOT_TEXT / 4 {
            return text.iter().for_each(|byte| self.push(*byte));
        }
        self.flush();
        self.writer.write(text);
    }

    fn number<const BASE: usize>(&mut self, number: usize) {
        if number >= BASE {
            self.number::<BASE>(number / BASE);
        }
        self.push(b"0123456789abcdef"[number % BASE]);
    }
}

/// # Safety
/// `arguments` are what `format` says.
#[inline(never)]
pub(crate) unsafe fn print(writer: Writer, mut format: CText, mut arguments: Arguments) {
    let mut buffer = Buffer { writer, bytes: [const { MaybeUninit::uninit() }; _], length: 0 };
    while buffer.words(&mut format) {
        // SAFETY: by the caller's promise.
        if unsafe { convert(&mut buffer, &mut format, &mut arguments) }.is_none() {
            buffer.push(b'\n');
            break;
        }
    }
    buffer.flush();
}

/// Prints the conversion whose `%` has just been read. It gives up on one that leaves us unsure of
/// the arguments: `%1$s`, `%Lf`, or one that the program has defined.
unsafe fn convert(
    buffer: &mut Buffer,
    format: &mut CText,
    arguments: &mut Arguments,
) -> Option<()> {
    let (mut precision, mut longs) = (None, 0);
    // SAFETY: each argument is taken as the type that its conversion gives it.
    unsafe {
        let conversion = loop {
            match (format.next()?, precision) {
                (b'.', _) => precision = Some(0_usize),
                (digit @ b'0'..=b'9', Some(before)) => {
                    precision =
                        Some(before.saturating_mul(10).saturating_add((digit - b'0').into()));
                }
                (b'*', _) if format.clone().next()?.is_ascii_digit() => return None,
                (b'*', Some(_)) => {
                    precision = usize::try_from(int(arguments.integer()).cast_signed()).ok();
                }
                (b'*', None) => _ = arguments.integer(),
                (b'l' | b'z' | b'j' | b't', _) => longs += 1,
                (b'0'..=b'9' | b'-' | b'+' | b' ' | b'#' | b'\'' | b'h', _) => {}
                (other, _) => break other,
            }
        };
        let unsigned = |value| if longs > 0 { value } else { int(value) as usize };
        match conversion {
            b's' if longs == 0 => {
                buffer.text(CText::at(arguments.integer()).bytes(precision.unwrap_or(usize::MAX)));
            }
            b'd' | b'i' => {
                let value = arguments.integer();
                let value =
                    if longs > 0 { value.cast_signed() } else { int(value).cast_signed() as isize };
                if value < 0 {
                    buffer.push(b'-');
                }
                buffer.number::<10>(value.unsigned_abs());
            }
            b'u' => buffer.number::<10>(unsigned(arguments.integer())),
            b'x' | b'X' => buffer.number::<16>(unsigned(arguments.integer())),
            b'c' => buffer.push(arguments.integer().to_le_bytes()[0]),
            b's' | b'o' | b'p' | b'n' => _ = arguments.integer(),
            b'a' | b'A' | b'e'..=b'g' | b'E'..=b'G' if longs < 2 => arguments.skip_float(),
            b'%' => buffer.push(b'%'),
            b'm' => {}
            _ => return None,
        }
    }
    Some(())
}
