//! One file in a wheel, readable at any offset.
//!
//! A deflate stream can only be read forwards. So the decoder is copied now and then on the way,
//! and a later read starts from the nearest copy. Memory stays a few MB whatever the size.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rawzip::{FileReader, ReaderAt, ZipArchive, ZipArchiveEntryWayfinder};

use super::inflater::Inflater;
use crate::binary::Source;

const CHUNK: u64 = 256 << 10;
/// Parsers step back a little, and go to and fro between a table and its strings.
const KEPT_CHUNKS: usize = 6;
const INPUT: u64 = 64 << 10;
/// A copy of the decoder takes 50 kB, and starting from one takes a millisecond for each 400 kB.
const LEAST_SPACING: u64 = 16;
const MOST_CHECKPOINTS: u64 = 128;

/// A file in a wheel.
pub struct Member {
    archive: Arc<ZipArchive<FileReader>>,
    entry: ZipArchiveEntryWayfinder,
    is_deflated: bool,
    checksum: u32,
    checkpoints: Mutex<BTreeMap<u64, Cursor>>,
    reached: AtomicU64,
}

/// A place in a member from which reading can go on.
#[derive(Clone)]
struct Cursor {
    /// The next chunk.
    chunk: u64,
    /// The part of the archive that is still to be decoded.
    input: Range<u64>,
    checksum: u32,
    inflater: Option<Inflater>,
}

impl Member {
    pub(super) fn new(
        archive: Arc<ZipArchive<FileReader>>,
        entry: ZipArchiveEntryWayfinder,
        is_deflated: bool,
        checksum: u32,
    ) -> Self {
        Self {
            archive,
            entry,
            is_deflated,
            checksum,
            checkpoints: Mutex::default(),
            reached: AtomicU64::new(0),
        }
    }

    /// Its size once unpacked.
    pub fn size(&self) -> u64 {
        self.entry.uncompressed_size_hint()
    }

    /// How much of it has been read so far.
    pub fn reached(&self) -> u64 {
        self.reached.load(Ordering::Relaxed)
    }

    /// Its bytes. Reading the last of them checks its checksum.
    pub fn source(self: &Arc<Self>) -> impl Source + use<> {
        Reader { member: Arc::clone(self), state: RefCell::default() }
    }

    /// Its first `most` bytes.
    pub fn read_start(self: &Arc<Self>, most: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; index(self.size().min(most))];
        self.source().read_at(0, &mut bytes).map(|()| bytes)
    }

    fn checkpoints(&self) -> MutexGuard<'_, BTreeMap<u64, Cursor>> {
        self.checkpoints.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The nearest place to read `chunk` from, which may be `current`.
    fn cursor_for(&self, chunk: u64, current: Option<Cursor>) -> io::Result<Cursor> {
        let current = current.filter(|cursor| cursor.chunk <= chunk);
        let from = current.as_ref().map_or(0, |cursor| cursor.chunk + 1);
        let nearer = self
            .checkpoints()
            .range(..=chunk)
            .next_back()
            .filter(|(at, _)| **at >= from)
            .map(|(_, it)| it.clone());
        nearer.or(current).map_or_else(|| self.start(), Ok)
    }

    fn start(&self) -> io::Result<Cursor> {
        let entry = self
            .archive
            .get_entry(self.entry)
            .map_err(|_| io::Error::other("its header is corrupt"))?;
        let (start, end) = entry.compressed_data_range();
        Ok(Cursor {
            chunk: 0,
            input: start..end,
            checksum: 0,
            inflater: self.is_deflated.then(Inflater::new),
        })
    }

    /// Decodes the next chunk into `output`.
    fn advance(
        &self,
        cursor: &mut Cursor,
        input: &mut Vec<u8>,
        output: &mut Vec<u8>,
    ) -> io::Result<()> {
        let start = cursor.chunk * CHUNK;
        output.resize(index(CHUNK.min(self.size() - start)), 0);
        let mut filled = 0;
        while filled < output.len() {
            input.resize(index(INPUT.min(cursor.input.end - cursor.input.start)), 0);
            self.archive.get_ref().read_exact_at(input, cursor.input.start)?;
            let (read, written) = if let Some(inflater) = &mut cursor.inflater {
                inflater.inflate(input, &mut output[filled..])?
            } else {
                let copied = io::Read::read(&mut &input[..], &mut output[filled..])?;
                (copied, copied)
            };
            if read + written == 0 {
                return Err(io::Error::other("its compressed data ends too soon"));
            }
            cursor.input.start += read as u64;
            filled += written;
        }
        cursor.chunk += 1;
        cursor.checksum = zlib_rs::crc32::crc32(cursor.checksum, output);
        let end = start + output.len() as u64;
        self.reached.fetch_max(end, Ordering::Relaxed);
        if end == self.size() && cursor.checksum != self.checksum {
            return Err(io::Error::other("its checksum is wrong, so it is corrupt"));
        }
        if cursor.chunk.is_multiple_of(LEAST_SPACING.max(self.size() / CHUNK / MOST_CHECKPOINTS)) {
            self.checkpoints().entry(cursor.chunk).or_insert_with(|| cursor.clone());
        }
        Ok(())
    }
}

fn index(size: u64) -> usize {
    usize::try_from(size).unwrap_or(usize::MAX)
}

struct Reader {
    member: Arc<Member>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    cursor: Option<Cursor>,
    input: Vec<u8>,
    /// The chunks that were used last, the latest at the back.
    chunks: VecDeque<(u64, Vec<u8>)>,
}

impl State {
    fn chunk(&mut self, member: &Member, number: u64) -> io::Result<&[u8]> {
        let kept = self.chunks.iter().position(|(kept, _)| *kept == number);
        let bytes = if let Some((_, bytes)) = kept.and_then(|at| self.chunks.remove(at)) {
            bytes
        } else {
            let oldest =
                (self.chunks.len() == KEPT_CHUNKS).then(|| self.chunks.pop_front()).flatten();
            let mut bytes = oldest.map(|(_, bytes)| bytes).unwrap_or_default();
            let mut cursor = member.cursor_for(number, self.cursor.take())?;
            while cursor.chunk <= number {
                member.advance(&mut cursor, &mut self.input, &mut bytes)?;
            }
            self.cursor = Some(cursor);
            bytes
        };
        self.chunks.push_back((number, bytes));
        Ok(&self.chunks[self.chunks.len() - 1].1)
    }
}

impl Source for Reader {
    fn size(&self) -> io::Result<u64> {
        Ok(self.member.size())
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.member.size() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut state = self.state.borrow_mut();
        while !buffer.is_empty() {
            let chunk = state.chunk(&self.member, offset / CHUNK)?;
            offset += io::Write::write(&mut buffer, &chunk[index(offset % CHUNK)..])? as u64;
        }
        Ok(())
    }
}
