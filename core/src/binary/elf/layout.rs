//! Where an ELF file keeps its constants and its GPU code.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, SectionHeader64};

use super::{Dynamic, Reader, Result, header};

/// The parts of a file that are worth a look.
#[derive(Default)]
pub(in crate::binary) struct Layout {
    /// Where a name for `dlopen` would be.
    pub(in crate::binary) constants: Vec<Range<u64>>,
    /// Where the section that nvcc fills begins.
    pub(in crate::binary) gpu_code: Option<u64>,
}

impl Layout {
    /// By the file's sections or, if it has been stripped of them, by its segments.
    pub(in crate::binary) fn read(reader: &mut Reader) -> Result<Self> {
        let header = header(reader)?;
        match Self::of_sections(reader, &header) {
            Ok(layout) if !layout.constants.is_empty() => Ok(layout),
            Err(error @ super::BinaryError::Unreadable(_)) => Err(error),
            _ => Self::of_segments(&Dynamic::read(reader, &header)?),
        }
    }

    fn of_sections(reader: &mut Reader, header: &FileHeader64<LE>) -> Result<Self> {
        let sections: Vec<SectionHeader64<LE>> =
            reader.array(header.e_shoff.get(LE), header.e_shnum.get(LE).into())?.into();
        let mut layout = Self::default();
        let Some(names) = sections.get(usize::from(header.e_shstrndx.get(LE).0)) else {
            return Ok(layout);
        };
        for section in &sections {
            let start = section.sh_offset.get(LE);
            match reader
                .string(names.sh_offset.get(LE).saturating_add(section.sh_name.get(LE).into()))?
            {
                b".nv_fatbin" => layout.gpu_code = Some(start),
                name if name.starts_with(b".rodata") => {
                    layout.constants.push(start..start.saturating_add(section.sh_size.get(LE)));
                }
                _ => {}
            }
        }
        Ok(layout)
    }

    /// The read-only segments, without the table of symbol names.
    fn of_segments(dynamic: &Dynamic) -> Result<Self> {
        let start = dynamic.table(elf::DT_STRTAB)?.unwrap_or(0);
        let end = start.saturating_add(dynamic.values(elf::DT_STRSZ).last().unwrap_or(0));
        let read_only =
            dynamic.segments(elf::PT_LOAD).filter(|it| it.p_flags.get(LE).0 & elf::PF_W.0 == 0);
        let ranges =
            read_only.map(|it| it.p_offset.get(LE)..it.p_offset.get(LE) + it.p_filesz.get(LE));
        let constants =
            ranges.flat_map(|it| [it.start..it.end.min(start), it.start.max(end)..it.end]);
        Ok(Self { constants: constants.collect(), gpu_code: None })
    }
}
