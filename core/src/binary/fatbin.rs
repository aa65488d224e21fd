//! NVIDIA's containers of GPU code. Their headers name each architecture, so nothing is unpacked.

use std::collections::{BTreeMap, BTreeSet};

use super::Result;
use super::source::Reader;
use crate::model::{ComputeCapability, GpuTarget, Reach};

/// A container's magic number, version 1 and header size 16.
pub(super) const MAGIC: [u8; 8] = [0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];
const SMALLEST_HEADER: u64 = 48;
const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;
const FLAG_EXACT: u64 = 0x10_0000;
const FLAG_FAMILY: u64 = 0x20_0000;
/// A real library has a few kinds of container; this bounds the memory for a false one.
const MAX_KINDS: usize = 1024;

/// The containers of one file: how many there are of each set of targets.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Fatbins(BTreeMap<BTreeSet<GpuTarget>, usize>);

impl Fatbins {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Every target, in order.
    pub fn targets(&self) -> BTreeSet<GpuTarget> {
        self.0.keys().flatten().copied().collect()
    }

    /// How many containers have a target that `accepts` takes.
    pub fn count(&self, accepts: impl Fn(GpuTarget) -> bool) -> usize {
        let accepted = self.0.iter().filter(|(targets, _)| targets.iter().copied().any(&accepts));
        accepted.map(|(_, count)| count).sum()
    }

    /// Takes in the container at `start`, and gives its end. The magic number also turns up by
    /// chance, so the entries must fill the container exactly.
    pub(super) fn take(&mut self, reader: &mut Reader, start: u64) -> Result<Option<u64>> {
        let mut at = start + 16;
        if at > reader.size {
            return Ok(None);
        }
        let end = at.saturating_add(field(reader.bytes(start, 16)?, 8, 8));
        let mut targets = BTreeSet::new();
        while end <= reader.size
            && at.saturating_add(SMALLEST_HEADER) <= end
            && targets.len() < MAX_KINDS
        {
            let header = reader.bytes(at, SMALLEST_HEADER)?;
            if field(header, 4, 4) < SMALLEST_HEADER {
                break;
            }
            targets.extend(target(header));
            at = (at + field(header, 4, 4)).saturating_add(field(header, 8, 8));
        }
        if at == end && !targets.is_empty() && self.0.len() < MAX_KINDS {
            *self.0.entry(targets).or_default() += 1;
        }
        Ok((at == end).then_some(end))
    }
}

fn field(header: &[u8], offset: usize, size: usize) -> u64 {
    header[offset..offset + size].iter().rfold(0, |value, byte| value << 8 | u64::from(*byte))
}

fn target(header: &[u8]) -> Option<GpuTarget> {
    let short = |offset| u16::try_from(field(header, offset, 2)).ok();
    let ptx = match field(header, 0, 2) {
        KIND_PTX => short(26).zip(short(24)),
        KIND_CUBIN => None,
        _ => return None,
    };
    let reach = match field(header, 40, 8) {
        flags if flags & FLAG_EXACT != 0 => Reach::Exact,
        flags if flags & FLAG_FAMILY != 0 => Reach::Family,
        _ => Reach::Plain,
    };
    Some(GpuTarget {
        capability: ComputeCapability::from_number(field(header, 28, 4).try_into().ok()?),
        reach,
        ptx,
    })
}
