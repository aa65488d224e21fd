//! What only a pass over a file shows: its GPU code, and the libraries that it names.

use std::collections::BTreeSet;
use std::ops::Range;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::elf::Layout;
use super::source::Reader;
use super::{BinaryError, Fatbins, Result, Source, fatbin};
use crate::model::Reach;

const STEP: u64 = 256 << 10;
/// Steps overlap by more than the longest name, so that none is cut in two.
const OVERLAP: u64 = 128;
const MAX_NAMES: usize = 4096;
/// A smaller file is always read whole.
const LEAST_SAMPLED: u64 = 32 << 20;
/// How much GPU code a sample takes in. A library's containers nearly all have the same targets.
const SAMPLE: u64 = 4 << 20;

/// The result of that pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    /// Its GPU code, in whichever section.
    pub fatbins: Fatbins,
    /// Whole library names among its constants.
    pub names: BTreeSet<String>,
    /// Whether only its first containers were read. The names are complete either way.
    pub is_sampled: bool,
}

struct Pass<'a> {
    reader: Reader<'a>,
    is_wanted: &'a dyn Fn(&str) -> bool,
    is_windows: bool,
    fatbins: Fatbins,
    names: Vec<(u64, String)>,
    at: u64,
}

impl Contents {
    /// Reads `source` from start to end, keeping the names that `is_wanted` accepts.
    pub fn read(source: &dyn Source, is_wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let mut pass = Pass::new(source, &is_wanted)?;
        let size = pass.reader.size;
        pass.over(0..size)?;
        // The last container may end the file, and a source checks itself only when read that far.
        pass.reader.bytes(size.saturating_sub(1), size.min(1))?;
        let layout = if pass.names.is_empty() { None } else { pass.layout()? };
        Ok(pass.finish(layout.as_ref(), false))
    }

    /// The same, from only the constants and the first GPU code of a large ELF file.
    pub fn sample(source: &dyn Source, is_wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let mut pass = Pass::new(source, &is_wanted)?;
        let layout = if pass.reader.size < LEAST_SAMPLED { None } else { pass.layout()? };
        let Some(layout) = layout else { return Self::read(source, is_wanted) };
        let mut parts = layout.constants.clone();
        parts.extend(layout.gpu_code.map(|start| start..start.saturating_add(SAMPLE)));
        parts.sort_by_key(|part| part.start);
        for part in parts {
            pass.over(part)?;
        }
        // Code for one GPU only says nothing of which GPUs the library is for.
        let targets = pass.fatbins.targets();
        if !targets.is_empty() && targets.iter().all(|target| target.reach == Reach::Exact) {
            return Self::read(source, is_wanted);
        }
        Ok(pass.finish(Some(&layout), true))
    }
}

impl<'a> Pass<'a> {
    fn new(source: &'a dyn Source, is_wanted: &'a dyn Fn(&str) -> bool) -> Result<Self> {
        let mut reader = Reader::new(source)?;
        let is_windows = reader.bytes(0, reader.size.min(2))? == b"MZ";
        Ok(Self {
            reader,
            is_wanted,
            is_windows,
            fatbins: Fatbins::default(),
            names: Vec::new(),
            at: 0,
        })
    }

    /// Where an ELF file has what. One that is damaged has no constants.
    fn layout(&mut self) -> Result<Option<Layout>> {
        match Layout::read(&mut self.reader) {
            _ if self.is_windows => Ok(None),
            Err(error @ BinaryError::Unreadable(_)) => Err(error),
            layout => Ok(Some(layout.unwrap_or_default())),
        }
    }

    /// Takes in what it has not yet of `range`, and the rest of a container that begins there.
    fn over(&mut self, range: Range<u64>) -> Result<()> {
        let (container, suffix) = (
            Finder::new(&fatbin::MAGIC),
            Finder::new(if self.is_windows { ".dll" } else { ".so" }),
        );
        let size = self.reader.size;
        self.at = self.at.max(range.start);
        while self.at < range.end.min(size) {
            let start = self.at;
            let bytes = self.reader.ahead(start, OVERLAP * 2, STEP)?;
            let found = container.find(bytes);
            let plain = &bytes[..found.unwrap_or(bytes.len())];
            for hit in suffix.find_iter(plain).take(MAX_NAMES - self.names.len()) {
                let name =
                    name_around(plain, hit, self.is_windows).filter(|name| (self.is_wanted)(name));
                self.names.extend(name.map(|name| (start + hit as u64, name.to_owned())));
            }
            let end = start + plain.len() as u64;
            self.at = match found {
                Some(_) => self.fatbins.take(&mut self.reader, end)?.unwrap_or(end + 1),
                None if end == size => end,
                None => end - OVERLAP,
            };
        }
        Ok(())
    }

    fn finish(self, layout: Option<&Layout>, is_sampled: bool) -> Contents {
        let is_constant =
            |at: &u64| layout.is_none_or(|it| it.constants.iter().any(|range| range.contains(at)));
        let names = self.names.into_iter().filter(|(at, _)| is_constant(at));
        Contents { fatbins: self.fatbins, names: names.map(|(_, name)| name).collect(), is_sampled }
    }
}

/// The library name that has its suffix at `hit`, if it ends a string and is not part of a
/// sentence. A linker may have joined its start to another string.
fn name_around(bytes: &[u8], hit: usize, is_windows: bool) -> Option<&str> {
    let is_letter = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let word = hit - bytes[..hit].iter().rev().take(64).take_while(is_letter).count();
    let start =
        if is_windows { word } else { word + memchr::memmem::find(&bytes[word..hit], b"lib")? };
    let end = hit + memchr::memchr(0, &bytes[hit..bytes.len().min(hit + 24)])?;
    let is_quoted =
        start == word && bytes[..start].last().is_some_and(|before| b" @".contains(before));
    str::from_utf8(&bytes[start..end]).ok().filter(|name| !is_quoted && !name.ends_with('.'))
}
