//! The tables of symbol versions.

use object::LittleEndian as LE;
use object::elf::{self, Verdaux, Verdef, Vernaux, Verneed};
use serde::{Deserialize, Serialize};

use super::{BinaryError, Dynamic, MAX_NAMES, Reader, Result};
use crate::model::text_of;

/// The top bit of a version index marks a version that is not the default.
pub(super) const INDEX: u16 = 0x7fff;

const TOO_MANY: BinaryError = BinaryError::PastLimit("over 4,096 symbol versions");

/// A symbol version that a file was linked against.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VersionNeed {
    /// The NEEDED name of the library that must define it.
    pub library: String,
    /// The version, such as `GLIBC_2.34`.
    pub version: String,
    /// Whether the file loads without it.
    pub weak: bool,
    pub(super) index: u16,
}

/// Reads a list whose items each give the distance to the next, with their offsets.
fn chain<T: object::Pod>(
    reader: &mut Reader,
    mut next: Option<u64>,
    distance: impl Fn(&T) -> u32,
) -> Result<Vec<(u64, T)>> {
    let mut items = Vec::new();
    while let Some(offset) = next {
        if items.len() == MAX_NAMES {
            return Err(TOO_MANY);
        }
        let item = reader.item(offset, 0)?;
        next = Some(offset + u64::from(distance(&item))).filter(|next| *next != offset);
        items.push((offset, item));
    }
    Ok(items)
}

pub(super) fn needs(reader: &mut Reader, dynamic: &Dynamic) -> Result<Vec<VersionNeed>> {
    let table = dynamic.table(elf::DT_VERNEED)?;
    // The strings may lie far from the table, so all of the table is read first.
    let mut entries = Vec::new();
    for (offset, file) in chain(reader, table, |it: &Verneed<LE>| it.vn_next.get(LE))? {
        let first = Some(offset + u64::from(file.vn_aux.get(LE)));
        let versions = chain(reader, first, |it: &Vernaux<LE>| it.vna_next.get(LE))?;
        entries.extend(versions.into_iter().map(|(_, version)| (file, version)));
        if entries.len() > MAX_NAMES {
            return Err(TOO_MANY);
        }
    }
    let need = |(file, version): (Verneed<LE>, Vernaux<LE>)| {
        Ok(VersionNeed {
            library: text_of(dynamic.string(reader, file.vn_file.get(LE).into())?),
            version: text_of(dynamic.string(reader, version.vna_name.get(LE).into())?),
            weak: version.vna_flags.get(LE).0 & elf::VER_FLG_WEAK.0 != 0,
            index: version.vna_other.get(LE).0 & INDEX,
        })
    };
    entries.into_iter().map(need).collect()
}

pub(super) fn definitions(reader: &mut Reader, dynamic: &Dynamic) -> Result<Vec<(u16, String)>> {
    let table = dynamic.table(elf::DT_VERDEF)?;
    let mut entries = Vec::new();
    for (offset, version) in chain(reader, table, |it: &Verdef<LE>| it.vd_next.get(LE))? {
        let name: Verdaux<LE> = reader.item(offset + u64::from(version.vd_aux.get(LE)), 0)?;
        entries.push((version.vd_ndx.get(LE).0 & INDEX, name.vda_name.get(LE)));
    }
    let named =
        |(index, name): (u16, u32)| Ok((index, text_of(dynamic.string(reader, name.into())?)));
    entries.into_iter().map(named).collect()
}
