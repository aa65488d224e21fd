//! One file in a wheel, readable at any offset.
//!
//! A deflate stream can only be read forwards. So the decoder is copied now and then on the way,
//! and a later read starts from the nearest copy. A read far beyond any copy may start from an
//! anchor instead. Memory stays a few MB whatever the size.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::hash::Hash;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rawzip::{CompressionMethod, ZipArchiveEntryWayfinder, ZipFileHeaderRecord};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::anchors::Anchors;
use super::cursor::{CHUNK, Chunk, Cursor, index};
use super::{KB, ReadMode, Zip};
use crate::binary::Source;

/// Parsers step back a little, and go to and fro between a table and its strings.
const KEPT_CHUNKS: usize = 6;
/// A copy of the decoder takes 50 kB, and starting from one takes a millisecond for each 400 kB.
const LEAST_SPACING: u64 = 16;
const MAX_CHECKPOINTS: u64 = 128;
/// A shorter skip is not worth the search for an anchor.
const LEAST_SKIP: u64 = 4096 * KB;
/// How far ahead of a byte its decoding starts, at first. Bytes from before the start thin out.
const FIRST_LEAD: u64 = 1024 * KB;

/// A file in a wheel.
pub struct Member {
    zip: Arc<Zip>,
    entry: ZipArchiveEntryWayfinder,
    is_deflated: bool,
    checksum: u32,
    checkpoints: Mutex<BTreeMap<u64, Cursor>>,
    anchors: Mutex<Anchors>,
    lead: AtomicU64,
    reached: AtomicU64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Member {
    pub(super) fn new(zip: &Arc<Zip>, record: &ZipFileHeaderRecord) -> Self {
        Self {
            zip: Arc::clone(zip),
            entry: record.wayfinder(),
            is_deflated: record.compression_method() == CompressionMethod::DEFLATE,
            checksum: record.crc32(),
            checkpoints: Mutex::default(),
            anchors: Mutex::default(),
            lead: FIRST_LEAD.into(),
            reached: 0.into(),
        }
    }

    /// Its size once unpacked.
    pub fn size(&self) -> u64 {
        self.entry.uncompressed_size_hint()
    }

    /// How much of it has been decoded so far.
    pub fn reached(&self) -> u64 {
        self.reached.load(Ordering::Relaxed).min(self.size())
    }

    /// Whether a part of it may stand for the whole.
    pub fn is_skimmed(&self) -> bool {
        matches!(self.zip.read_mode, ReadMode::Quick(_))
    }

    /// Its bytes. Unless some were skipped, reading the last of them checks its checksum.
    pub fn source(self: &Arc<Self>) -> impl Source + use<> {
        Reader { member: Arc::clone(self), state: RefCell::default() }
    }

    /// Its first `most` bytes.
    pub fn read_start(self: &Arc<Self>, most: u64) -> io::Result<Vec<u8>> {
        let length = self.size().min(most);
        let read = || {
            let mut bytes = vec![0; index(length)];
            self.source().read_at(0, &mut bytes).map(|()| bytes).map_err(Unkept::Error)
        };
        self.remember(&("start", length), read).map_err(|Unkept::Error(error)| error)
    }

    /// What `work` learns of it, or has learnt of the same content in an earlier scan.
    pub fn remember<T: Serialize + DeserializeOwned>(
        &self,
        question: &impl Hash,
        work: impl FnOnce() -> T,
    ) -> T {
        let content = (self.checksum, self.size(), self.entry.compressed_size_hint());
        match &self.zip.read_mode {
            ReadMode::Quick(Some(store)) => store.remember(&(content, question), work),
            _ => work(),
        }
    }

    /// The best place to reach `offset` from, which may be `current`.
    fn cursor_for(&self, offset: u64, current: Option<Cursor>) -> io::Result<Cursor> {
        let current = current.filter(|cursor| cursor.offset <= offset);
        let from = current.as_ref().map_or(0, |cursor| cursor.offset + 1);
        let nearer = lock(&self.checkpoints)
            .range(..=offset)
            .next_back()
            .filter(|(at, _)| **at >= from)
            .map(|(_, it)| it.clone());
        let nearest = nearer.or(current).map_or_else(|| self.start(), Ok)?;
        let goal = offset.saturating_sub(self.lead.load(Ordering::Relaxed));
        if !self.is_skimmed() || goal < nearest.offset + LEAST_SKIP {
            return Ok(nearest);
        } else if !self.is_deflated {
            return Ok(Cursor::stored(&self.start()?.input, offset));
        }
        // Anchors are found from the end, so the nearer way may still be from the front.
        let (mut anchors, archive) = (lock(&self.anchors), self.zip.archive.get_ref());
        if anchors.reach().unwrap_or(self.size()).saturating_sub(goal) > goal - nearest.offset {
            return Ok(nearest);
        }
        match anchors.before(goal, self.size(), &nearest.input, |range| archive.read(range, 0))? {
            Some(anchor) if anchor.offset > nearest.offset => {
                Cursor::at(archive, anchor, nearest.input.end)
            }
            _ => Ok(nearest),
        }
    }

    /// Some byte could not be proved, so decoding must start earlier, in the end from the front.
    fn back_off(&self) {
        self.lead.store(self.lead.load(Ordering::Relaxed).saturating_mul(4), Ordering::Relaxed);
        lock(&self.checkpoints).retain(|_, cursor| cursor.is_exact());
    }

    fn start(&self) -> io::Result<Cursor> {
        let entry = self
            .zip
            .archive
            .get_entry(self.entry)
            .map_err(|_| io::Error::other("its header is corrupt"))?;
        let (start, end) = entry.compressed_data_range();
        Ok(Cursor::new(start..end, self.is_deflated))
    }

    fn advance(&self, cursor: &mut Cursor, chunk: &mut Chunk) -> io::Result<()> {
        cursor.advance(self.zip.archive.get_ref(), self.size(), chunk)?;
        self.reached.fetch_add(cursor.offset - chunk.offset, Ordering::Relaxed);
        if cursor.offset == self.size() && cursor.checksum.is_some_and(|sum| sum != self.checksum) {
            return Err(io::Error::other("its checksum is wrong, so it is corrupt"));
        }
        if cursor
            .offset
            .is_multiple_of(CHUNK * LEAST_SPACING.max(self.size() / CHUNK / MAX_CHECKPOINTS))
        {
            lock(&self.checkpoints).entry(cursor.offset).or_insert_with(|| cursor.clone());
        }
        Ok(())
    }
}

/// A failure that cannot be serialised, so that no store keeps it.
#[derive(Serialize, serde::Deserialize)]
enum Unkept {
    #[serde(skip)]
    Error(io::Error),
}

struct Reader {
    member: Arc<Member>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    cursor: Option<Cursor>,
    /// The chunks that were used last, the latest at the back.
    chunks: VecDeque<Chunk>,
}

impl State {
    fn chunk(&mut self, member: &Member, offset: u64) -> io::Result<&Chunk> {
        let kept = self.chunks.iter().position(|chunk| chunk.holds(offset));
        let chunk = if let Some(chunk) = kept.and_then(|at| self.chunks.remove(at)) {
            chunk
        } else {
            let oldest = (self.chunks.len() == KEPT_CHUNKS).then(|| self.chunks.pop_front());
            let mut chunk = oldest.flatten().unwrap_or_default();
            let mut cursor = member.cursor_for(offset, self.cursor.take())?;
            while cursor.offset <= offset {
                member.advance(&mut cursor, &mut chunk)?;
            }
            self.cursor = Some(cursor);
            chunk
        };
        self.chunks.push_back(chunk);
        Ok(&self.chunks[self.chunks.len() - 1])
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
            if let Some(bytes) = state.chunk(&self.member, offset)?.proved(offset, buffer.len()) {
                offset += io::Write::write(&mut buffer, bytes)? as u64;
            } else {
                self.member.back_off();
                *state = State::default();
            }
        }
        Ok(())
    }
}
