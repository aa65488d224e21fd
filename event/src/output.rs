//! A copy of what the traced processes print, in shared memory of a fixed size.
//!
//! Text goes into a queue, which keeps what the tracer has not read yet. While that is full it goes
//! into a small ring, which keeps only the newest. So no writer ever waits, a flood costs little,
//! and both what came before a flood and the last words after it are heard.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU64, fence};

const WORD: usize = size_of::<u64>();
/// A slot holds its position plus one, its writer and length, and text.
const SLOT_WORDS: usize = 16;
/// The most text that a slot holds.
pub const SLOT_TEXT: usize = (SLOT_WORDS - 2) * WORD;
const QUEUE_SLOTS: usize = 8192;
const RING_SLOTS: usize = 256;
/// Of one text that the queue has no room for, this much of each end goes into the ring.
const KEPT_END: usize = 8 * SLOT_TEXT;

/// The size of the memory, which is a whole number of pages on any machine.
pub const OUTPUT_BYTES: usize = size_of::<Output>().next_multiple_of(64 << 10);

type Slot = [AtomicU64; SLOT_WORDS];

/// A counter on a cache line of its own.
#[repr(C, align(128))]
struct Counter(AtomicU64);

#[repr(C)]
struct Ring<const SLOTS: usize> {
    /// How many slots have ever been taken.
    taken: Counter,
    slots: [Slot; SLOTS],
}

/// The memory, which must start out as zeros.
#[repr(C)]
pub struct Output {
    /// How many slots of the queue have been read.
    read: Counter,
    /// How many bytes went into neither.
    skipped: Counter,
    overflow: Ring<RING_SLOTS>,
    queue: Ring<QUEUE_SLOTS>,
}

/// One stream of one thread. It leaves a slot's low byte to the length of the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WriterId(u64);

impl WriterId {
    const STDOUT: u64 = 1 << 8;
    const OVERFLOW: u64 = 1 << 9;
    /// Linux's process ids have 22 bits.
    const PROCESS_SHIFT: u32 = 10;

    /// `thread` is any number that tells the threads of `process` apart.
    pub fn new(process: u32, thread: u32, is_stdout: bool) -> Self {
        let stream = if is_stdout { Self::STDOUT } else { 0 };
        Self(u64::from(thread) << 32 | u64::from(process << Self::PROCESS_SHIFT) | stream)
    }

    /// The process, if the stream is its stdout.
    #[expect(clippy::cast_possible_truncation, reason = "the high half is the thread")]
    pub fn stdout_of(self) -> Option<u32> {
        (self.0 & Self::STDOUT != 0).then_some(self.0 as u32 >> Self::PROCESS_SHIFT)
    }
}

/// Some text of one stream of one thread.
pub struct Piece<'a> {
    /// That stream. A piece that the queue had no room for has another id.
    pub writer: WriterId,
    /// The text.
    pub text: &'a [u8],
}

/// How far an [`Output`] has been read.
#[derive(Default)]
pub struct OutputReader {
    queue: Cursor,
    overflow: Cursor,
}

#[derive(Default)]
struct Cursor {
    position: u64,
    /// How many slots had been taken at the last reading. One of those that is still unfinished
    /// has a writer that was stopped or killed.
    taken_before: u64,
    /// How many slots were overwritten or never finished.
    missed: u64,
}

impl Output {
    /// Adds `text`.
    #[inline]
    pub fn write(&self, writer: WriterId, text: &[u8]) {
        let unread = self.queue.taken.0.load(Relaxed).wrapping_sub(self.read.0.load(Relaxed));
        let free = QUEUE_SLOTS.saturating_sub(usize::try_from(unread).unwrap_or(usize::MAX));
        let (queued, rest) = text.split_at(text.len().min(free * SLOT_TEXT));
        self.queue.write(writer, queued);
        if rest.len() <= 2 * KEPT_END {
            return self.overflow.write(writer, rest);
        }
        self.skipped.0.fetch_add((rest.len() - 2 * KEPT_END) as u64, Relaxed);
        for part in [&rest[..KEPT_END], b"\n", &rest[rest.len() - KEPT_END..]] {
            self.overflow.write(writer, part);
        }
    }
}

impl<const SLOTS: usize> Ring<SLOTS> {
    #[expect(clippy::cast_possible_truncation, reason = "only the low bits count")]
    fn slot(&self, position: u64) -> &Slot {
        &self.slots[position as usize % SLOTS]
    }

    fn write(&self, writer: WriterId, text: &[u8]) {
        if text.is_empty() {
            return;
        }
        let first = self.taken.0.fetch_add(text.len().div_ceil(SLOT_TEXT) as u64, Relaxed);
        for (position, part) in (first..).zip(text.chunks(SLOT_TEXT)) {
            let [stamp, head, words @ ..] = self.slot(position);
            stamp.store(0, Relaxed);
            fence(Release);
            head.store(writer.0 | part.len() as u64, Relaxed);
            let (whole, rest) = part.as_chunks::<WORD>();
            for (word, bytes) in words.iter().zip(whole) {
                word.store(u64::from_le_bytes(*bytes), Relaxed);
            }
            if let Some(word) = words.get(whole.len()) {
                word.store(rest.iter().rfold(0, |all, byte| all << 8 | u64::from(*byte)), Relaxed);
            }
            stamp.store(position + 1, Release);
        }
    }

    fn read(&self, cursor: &mut Cursor, mark: u64, take: &mut impl FnMut(Piece)) {
        let taken = self.taken.0.load(Acquire);
        let oldest = taken.saturating_sub(SLOTS as u64).max(cursor.position);
        cursor.missed = cursor.missed.saturating_add(oldest - cursor.position);
        cursor.position = oldest;
        while cursor.position < taken {
            let [stamp, head, words @ ..] = self.slot(cursor.position);
            let is_whole = || stamp.load(Acquire) == cursor.position + 1;
            let was_whole = is_whole();
            if !was_whole && cursor.position >= cursor.taken_before {
                break;
            }
            let head = head.load(Relaxed);
            let text = words.each_ref().map(|word| word.load(Relaxed).to_le_bytes());
            fence(Acquire);
            match text.as_flattened().get(..(head & 0xff) as usize) {
                Some(text) if was_whole && is_whole() => {
                    take(Piece { writer: WriterId(head & !0xff | mark), text });
                }
                _ => cursor.missed += 1,
            }
            cursor.position += 1;
        }
        cursor.taken_before = taken;
    }
}

impl OutputReader {
    /// Gives `take` each piece that is new, and says whether text is coming fast. A slot that is
    /// being written holds up those behind it until the next call, and no longer.
    pub fn read(&mut self, output: &Output, mut take: impl FnMut(Piece)) -> bool {
        let start = self.queue.position;
        output.queue.read(&mut self.queue, 0, &mut take);
        output.overflow.read(&mut self.overflow, WriterId::OVERFLOW, &mut take);
        output.read.0.store(self.queue.position, Release);
        self.queue.position - start > QUEUE_SLOTS as u64 / 64
    }

    /// Whether some text has come too fast to be read.
    pub fn has_missed(&self, output: &Output) -> bool {
        self.queue.missed > 0 || self.overflow.missed > 0 || output.skipped.0.load(Relaxed) > 0
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::boxed::Box;
    use std::vec::Vec;

    use super::*;

    const WRITER: WriterId = WriterId(7 << 32);

    fn output() -> Box<Output> {
        // SAFETY: it is all atomic integers.
        unsafe { Box::new_zeroed().assume_init() }
    }

    fn text(reader: &mut OutputReader, output: &Output) -> Vec<u8> {
        let mut text = Vec::new();
        reader.read(output, |piece| text.extend(piece.text));
        text
    }

    #[test]
    fn text_of_any_length_is_read_as_it_was_written() {
        let (output, mut reader) = (output(), OutputReader::default());
        let bytes: Vec<u8> = (0..=255).cycle().take(3000).collect();
        for length in 0..bytes.len() {
            output.write(WRITER, &bytes[..length]);
            assert_eq!(text(&mut reader, &output), bytes[..length]);
        }
        assert!(!reader.has_missed(&output));
    }

    #[test]
    fn a_piece_tells_whose_stdout_it_is() {
        let (output, mut reader, mut heard) = (output(), OutputReader::default(), Vec::new());
        let last_process = (1 << 22) - 1;
        for is_stdout in [true, false] {
            output.write(WriterId::new(last_process, u32::MAX, is_stdout), &[b'x'; SLOT_TEXT]);
        }
        reader.read(&output, |piece| heard.push(piece.writer.stdout_of()));
        assert_eq!(heard, [Some(last_process), None]);
    }

    #[test]
    fn what_comes_before_a_flood_and_after_it_is_kept() {
        let (output, mut reader) = (output(), OutputReader::default());
        output.write(WRITER, b"first");
        (0..100_000).for_each(|_| output.write(WRITER, b"noise"));
        output.write(WRITER, &std::vec![b'x'; 1 << 20]);
        output.write(WRITER, b"last");
        let text = text(&mut reader, &output);
        assert!(text.starts_with(b"first") && text.ends_with(b"last"));
        assert!(reader.has_missed(&output));
    }

    #[test]
    fn a_writer_that_died_half_way_holds_up_one_reading() {
        let (output, mut reader) = (output(), OutputReader::default());
        output.queue.taken.0.store(1, Relaxed);
        output.write(WRITER, b"later");
        assert_eq!(text(&mut reader, &output), b"");
        assert_eq!(text(&mut reader, &output), b"later");
    }
}
