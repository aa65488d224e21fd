//! What only a pass over a whole file shows: its GPU code, and the libraries that it names.

use std::collections::BTreeSet;

use memchr::memmem::Finder;

use super::source::Reader;
use super::{Elf, Fatbins, Result, Source, fatbin};

const STEP: u64 = 256 << 10;
/// Steps overlap by more than the longest name, so that none is cut in two.
const OVERLAP: u64 = 128;
const MOST_NAMES: usize = 4096;

/// The result of that pass.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    /// Its GPU code, in whichever section.
    pub fatbins: Fatbins,
    /// Whole library names among its constants.
    pub names: BTreeSet<String>,
}

impl Contents {
    /// Reads `source` from start to end, keeping the names that `is_wanted` accepts.
    pub fn read(source: &dyn Source, is_wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let reader = &mut Reader::new(source)?;
        let is_windows = reader.bytes(0, reader.size.min(2))? == b"MZ";
        let (container, suffix) =
            (Finder::new(&fatbin::MAGIC), Finder::new(if is_windows { ".dll" } else { ".so" }));
        let (mut fatbins, mut names) = (Fatbins::default(), Vec::new());
        let mut at = 0;
        while at < reader.size {
            let (size, start) = (reader.size, at);
            let bytes = reader.ahead(start, OVERLAP * 2, STEP)?;
            let found = container.find(bytes);
            let plain = &bytes[..found.unwrap_or(bytes.len())];
            for hit in suffix.find_iter(plain).take(MOST_NAMES - names.len()) {
                let name = name_around(plain, hit, is_windows).filter(|name| is_wanted(name));
                names.extend(name.map(|name| (start + hit as u64, name.to_owned())));
            }
            let end = start + plain.len() as u64;
            at = match found {
                Some(_) => fatbins.take(reader, end)?.unwrap_or(end + 1),
                None if end == size => end,
                None => end - OVERLAP,
            };
        }
        // The last container may end the file, and a source checks itself only when read that far.
        reader.bytes(reader.size.saturating_sub(1), reader.size.min(1))?;
        if !is_windows && !names.is_empty() {
            let constants = Elf::read(source).map(|elf| elf.constants).unwrap_or_default();
            names.retain(|(at, _)| constants.iter().any(|range| range.contains(at)));
        }
        Ok(Self { fatbins, names: names.into_iter().map(|(_, name)| name).collect() })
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
