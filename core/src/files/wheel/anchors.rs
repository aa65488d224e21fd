//! Places far into a deflate stream from which it can be decoded, found without decoding the middle.
//!
//! The search goes backwards from the end, a step at a time. In each step it guesses where a block
//! begins, and decodes from there. The guess holds only if a block then ends on the very bit of the
//! anchor before. The bytes that came out on the way give the new anchor's offset.

use std::io;
use std::ops::Range;

use super::KB;
use super::inflater::Inflater;

const STEP: u64 = 1024 * KB;
/// A stream with no sign of a block in this much, such as one of fixed blocks only, is read in full.
const LONGEST_STEP: u64 = 8 * STEP;
/// A stored block may hold a deflate stream of its own, which would pass for ours up to its end. So
/// an anchor lies further from the guess than a stored block is long.
const RUN_UP: u64 = 65 * KB;
/// Chance gives a few hundred false starts in a step, which fail within a few bytes.
const MAX_GUESSES: usize = 4096;

/// The start of a block.
#[derive(Clone, Copy)]
pub(super) struct Anchor {
    /// Where it is in the archive, in bits.
    pub(super) bit: u64,
    /// Where its first byte is in the member.
    pub(super) offset: u64,
}

/// Those that have been found in one member, from its end backwards.
#[derive(Default)]
pub(super) struct Anchors {
    found: Vec<Anchor>,
    is_hopeless: bool,
}

impl Anchors {
    /// The offset of the earliest.
    pub(super) fn reach(&self) -> Option<u64> {
        self.found.last().map(|anchor| anchor.offset)
    }

    /// The last anchor at or before `offset`, in a member of `size` bytes. `input` is the part of its
    /// stream, up to the end, that is worth searching.
    pub(super) fn before(
        &mut self,
        offset: u64,
        size: u64,
        input: &Range<u64>,
        read: impl Fn(Range<u64>) -> io::Result<Vec<u8>>,
    ) -> io::Result<Option<Anchor>> {
        let mut step = STEP;
        while !self.is_hopeless && self.reach().is_none_or(|reach| reach > offset) {
            let next =
                self.found.last().copied().unwrap_or(Anchor { bit: input.end * 8, offset: size });
            let start = (next.bit / 8).saturating_sub(step).max(input.start);
            let bytes = read(start..next.bit.div_ceil(8).max(start))?;
            let goal = Anchor { bit: next.bit.saturating_sub(start * 8), ..next };
            let mut budget = 4 * bytes.len();
            let holds = |guess| follow(&bytes, guess, goal, self.found.is_empty(), &mut budget);
            match guesses(&bytes).take(MAX_GUESSES).find_map(holds) {
                Some(anchor) => {
                    self.found.push(Anchor { bit: start * 8 + anchor.bit, ..anchor });
                    step = STEP;
                }
                None if start == input.start => break,
                None => (self.is_hopeless, step) = (step == LONGEST_STEP, 2 * step),
            }
        }
        Ok(self.found.iter().find(|anchor| anchor.offset <= offset).copied())
    }
}

/// The bits of `bytes` at which a block may begin: one with its own codes, or one after a stored one.
fn guesses(bytes: &[u8]) -> impl Iterator<Item = u64> {
    (0..).zip(bytes.array_windows::<16>()).flat_map(|(at, window)| {
        let bits = u128::from_le_bytes(*window);
        let (length, inverse) = (
            u16::from_le_bytes([window[0], window[1]]),
            u16::from_le_bytes([window[2], window[3]]),
        );
        let after_stored = (length == !inverse).then(|| (at + 4 + u64::from(length)) * 8);
        (0..8)
            .filter(move |skip| is_dynamic_header(bits >> skip))
            .map(move |skip| at * 8 + skip)
            .chain(after_stored)
    })
}

/// Whether `bits` begin a block that is not the last, has counts in range, and whose first code is
/// complete. RFC 1951, section 3.2.7, has the layout.
fn is_dynamic_header(bits: u128) -> bool {
    let field = |at: u32, width: u32| (bits >> at).to_le_bytes()[0] & ((1 << width) - 1);
    let lengths = (0..u32::from(field(13, 4)) + 4).map(|index| field(17 + 3 * index, 3));
    field(0, 3) == 0b100
        && field(3, 5) < 30
        && field(8, 5) < 30
        && lengths.filter(|length| *length > 0).map(|length| 128 >> length).sum::<u32>() == 128
}

/// Decodes `bytes` from the bit `guess`, and gives an anchor on the way if that leads to `goal`.
fn follow(
    bytes: &[u8],
    guess: u64,
    goal: Anchor,
    is_end: bool,
    budget: &mut usize,
) -> Option<Anchor> {
    let start = usize::try_from(guess / 8).ok()?;
    let mut inflater = Inflater::midway(*bytes.get(start)?, guess, 0);
    let (mut at, mut produced, mut first, mut output) = (start + 1, 0, None, vec![0; 64 << 10]);
    while produced <= goal.offset {
        let (read, written, boundary) = inflater.inflate_block(&bytes[at..], &mut output).ok()?;
        (at, produced, *budget) =
            (at + read, produced + written as u64, budget.checked_sub(read.max(1))?);
        let Some(boundary) = boundary else {
            if read + written == 0 {
                break;
            }
            continue;
        };
        let bit = at as u64 * 8 - boundary.spare_bits;
        // The last block is padded to a whole byte.
        if boundary.is_last == is_end
            && goal.bit == if is_end { bit.next_multiple_of(8) } else { bit }
        {
            let (bit, before) = first?;
            return Some(Anchor { bit, offset: goal.offset.checked_sub(produced - before)? });
        } else if boundary.is_last {
            break;
        }
        first = first.or(((at - start) as u64 > RUN_UP).then_some((bit, produced)));
    }
    None
}
