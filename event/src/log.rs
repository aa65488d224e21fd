//! An append-only log in shared memory. Writers take no lock, so one that is killed or stopped
//! half way holds up nobody and costs at most its own record.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::{Event, Record};

/// Words before the first record: the token, the end, the count of lost records, and where the
/// copy of the output is.
pub const HEADER_WORDS: usize = 4;
/// Words before a record's text: length and kind, process, thread, and two of the event's own.
const RECORD_HEADER: usize = 5;
/// The kind of a record whose space is taken but which is not yet written.
const UNFINISHED: u64 = 0xffff;

/// A view of the log's memory, which must start out as zeros.
#[derive(Clone, Copy)]
pub struct Log<'a> {
    token: &'a AtomicU64,
    end: &'a AtomicU64,
    lost: &'a AtomicU64,
    output: &'a AtomicU64,
    records: &'a [AtomicU64],
}

/// A writer's way to the words that follow the header.
pub trait Records {
    /// The `count` words at `position`, if the log has them. Positions are asked for in order.
    fn words(&mut self, position: usize, count: usize) -> Option<&[AtomicU64]>;
}

impl Records for &[AtomicU64] {
    fn words(&mut self, position: usize, count: usize) -> Option<&[AtomicU64]> {
        self.get(position..)?.get(..count)
    }
}

/// What stands at one position of the log.
pub enum Entry<'a> {
    /// A whole record and its text.
    Complete(Record, Text<'a>),
    /// A record that is still being written, or never will be.
    Unfinished,
    /// Something that the shim did not write.
    Damaged,
}

/// The bytes of a record's text.
pub struct Text<'a> {
    words: &'a [AtomicU64],
    bytes: core::ops::Range<usize>,
}

impl Iterator for Text<'_> {
    type Item = u8;

    fn next(&mut self) -> Option<u8> {
        let index = self.bytes.next()?;
        Some(self.words.get(index / 8)?.load(Relaxed).to_le_bytes()[index % 8])
    }
}

fn words_in(head: u64) -> usize {
    RECORD_HEADER + text_length(head).div_ceil(8)
}

fn text_length(head: u64) -> usize {
    (head >> 32) as usize
}

impl<'a> Log<'a> {
    /// Views `words` as a log, unless they are too few.
    pub fn new(words: &'a [AtomicU64]) -> Option<Self> {
        let ([token, end, lost, output], records) = words.split_first_chunk::<HEADER_WORDS>()?;
        Some(Self { token, end, lost, output, records })
    }

    /// The number by which a writer knows that it has opened the right log.
    pub fn token(&self) -> &AtomicU64 {
        self.token
    }

    /// The offset in the file of the [`Output`](crate::Output) that follows the log, or 0.
    pub fn output_offset(&self) -> &AtomicU64 {
        self.output
    }

    /// How many records did not fit.
    pub fn lost(&self) -> u64 {
        self.lost.load(Relaxed)
    }

    /// A position that no finished record starts at or after.
    pub fn end(&self) -> usize {
        usize::try_from(self.end.load(Acquire)).unwrap_or(usize::MAX)
    }

    /// Notes that a record could not be added.
    pub fn count_as_lost(&self) {
        self.lost.fetch_add(1, Relaxed);
    }

    /// Adds a record, or counts it as lost.
    pub fn append(&self, record: Record, text: impl Iterator<Item = u8> + Clone) {
        self.append_through(&mut { self.records }, record, text);
    }

    /// The same, for a writer whose view is the header alone.
    pub fn append_through(
        &self,
        records: &mut impl Records,
        record: Record,
        mut text: impl Iterator<Item = u8> + Clone,
    ) {
        let length = text.clone().count() as u64;
        let Some(([head, process, thread, first, second], words)) =
            self.reserve(records, length << 32 | UNFINISHED).and_then(<[_]>::split_first_chunk)
        else {
            return self.count_as_lost();
        };
        let (kind, first_value, second_value) = record.event.encode();
        process.store(record.process.into(), Relaxed);
        thread.store(record.thread, Relaxed);
        first.store(first_value, Relaxed);
        second.store(second_value, Relaxed);
        for word in words {
            let bytes = (0..8).zip(&mut text);
            word.store(bytes.fold(0, |all, (at, byte)| all | u64::from(byte) << (8 * at)), Relaxed);
        }
        head.store(length << 32 | u64::from(kind), Release);
    }

    /// Takes space by writing its length, so that there is never a gap of unknown size.
    fn reserve<'r>(&self, records: &'r mut impl Records, head: u64) -> Option<&'r [AtomicU64]> {
        // After one loss nothing more is taken: a later record could be misread without it.
        while self.lost() == 0 {
            let start = self.end();
            let space = records.words(start, words_in(head))?;
            let taken = space.first()?.compare_exchange(0, head, AcqRel, Acquire);
            let next = start + words_in(taken.err().unwrap_or(head));
            self.end.fetch_max(next as u64, AcqRel);
            if taken.is_ok() {
                return records.words(start, words_in(head));
            }
        }
        None
    }

    /// The entry at `position`, and the position after it. The first is at 0.
    pub fn entry(&self, position: usize) -> Option<(Entry<'a>, usize)> {
        let head = self.records.get(position)?.load(Acquire);
        let space = self.records.get(position..)?.get(..words_in(head))?;
        let ([_, process, thread, first, second], words) = space.split_first_chunk()?;
        let kind = (head & 0xffff) as u16;
        let event = Event::decode(kind, first.load(Relaxed), second.load(Relaxed));
        let entry = match (event, u32::try_from(process.load(Relaxed))) {
            _ if u64::from(kind) == UNFINISHED => Entry::Unfinished,
            (Some(event), Ok(process)) => Entry::Complete(
                Record { process, thread: thread.load(Relaxed), event },
                Text { words, bytes: 0..text_length(head) },
            ),
            _ => Entry::Damaged,
        };
        Some((entry, position + space.len()))
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::vec::Vec;

    use super::*;

    fn memory(words: usize) -> Vec<AtomicU64> {
        (0..words).map(|_| AtomicU64::new(0)).collect()
    }

    fn complete(log: Log) -> Vec<(Record, Vec<u8>)> {
        let (mut position, mut all) = (0, Vec::new());
        while position < log.end() {
            let (entry, next) = log.entry(position).unwrap();
            if let Entry::Complete(record, text) = entry {
                all.push((record, text.collect()));
            }
            position = next;
        }
        all
    }

    const REQUEST: Record = Record {
        process: 7,
        thread: 9,
        event: Event::Requested { caller: u64::MAX, flags: 0x102, isolated: true, awaited: false },
    };

    #[test]
    fn a_writer_that_died_half_way_hides_no_later_record() {
        let memory = memory(64);
        let log = Log::new(&memory).unwrap();
        log.records[0].store(11 << 32 | UNFINISHED, Relaxed);
        log.append(REQUEST, b"libcuda.so.1\0".iter().copied());
        assert_eq!(complete(log), [(REQUEST, b"libcuda.so.1\0".to_vec())]);
    }

    #[test]
    fn concurrent_writers_are_either_kept_whole_or_counted() {
        let memory = memory(HEADER_WORDS + 6 * 1000);
        let log = Log::new(&memory).unwrap();
        std::thread::scope(|scope| {
            for byte in 1..=4 {
                scope.spawn(move || {
                    (0..300).for_each(|_| log.append(REQUEST, core::iter::repeat_n(byte, 7)));
                });
            }
        });
        let kept = complete(log);
        assert_eq!((kept.len(), log.lost()), (1000, 200));
        assert!(kept.iter().all(|(_, text)| *text == [text[0]; 7]));
    }
}
