//! Finds functions in loaded objects. `dlsym` cannot do it for us: we replace it, and calling it
//! would erase the program's pending `dlerror`.

use libc::Elf64_Sym;

use crate::link_map::{self, Object};
use crate::text::CText;

const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_SONAME: usize = 14;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const HIDDEN_VERSION: u16 = 0x8000;

/// The function that the program would have called without us.
pub(crate) fn next(name: &str) -> Option<usize> {
    // SAFETY: the search ends at libc or libdl, which were loaded at start-up.
    let later = core::iter::successors(link_map::own(), |object| unsafe { object.next() });
    later.skip(1).find_map(|object| find(object, name)).or_else(|| in_glibc(name))
}

/// glibc's own function, whatever else replaces it.
pub(crate) fn in_glibc(name: &str) -> Option<usize> {
    ["libc.so.6", "libdl.so.2"].into_iter().find_map(|soname| {
        // SAFETY: we need both libraries, so they were loaded at start-up.
        let mut objects = unsafe { link_map::objects() };
        find(objects.find(|object| has_soname(*object, soname))?, name)
    })
}

fn has_soname(object: Object, soname: &str) -> bool {
    let address = table(object, DT_STRTAB).zip(tag(object, DT_SONAME));
    // SAFETY: DT_SONAME is an offset into the string table.
    address.is_some_and(|(strings, offset)| unsafe { CText::at(strings + offset) }.is(soname))
}

fn tag(object: Object, wanted: usize) -> Option<usize> {
    let mut entry = object.dynamic() as *const [usize; 2];
    loop {
        // SAFETY: the dynamic section ends with a zero tag.
        match *unsafe { entry.as_ref() }? {
            [0, _] => return None,
            [tag, value] if tag == wanted => return Some(value),
            _ => entry = entry.wrapping_add(1),
        }
    }
}

fn table(object: Object, wanted: usize) -> Option<usize> {
    // glibc relocates these entries where it can write to them; musl never does.
    tag(object, wanted).map(|at| if at < object.base() { at + object.base() } else { at })
}

fn find(object: Object, name: &str) -> Option<usize> {
    let symbols = table(object, DT_SYMTAB)? as *const Elf64_Sym;
    let strings = table(object, DT_STRTAB)?;
    let versions = table(object, DT_VERSYM).map(|address| address as *const u16);
    let definition = |index: usize| {
        // SAFETY: `index` comes from the object's own hash table.
        unsafe {
            let symbol = &*symbols.add(index);
            let hidden = versions.is_some_and(|all| *all.add(index) & HIDDEN_VERSION != 0);
            let named = CText::at(strings + symbol.st_name as usize).is(name);
            let offset = usize::try_from(symbol.st_value).ok()?;
            (named && symbol.st_shndx != 0 && !hidden).then(|| object.base() + offset)
        }
    };
    let Some(hash_table) = table(object, DT_GNU_HASH) else {
        // SAFETY: the second word of the older hash table counts the symbols.
        let count = unsafe { *(table(object, DT_HASH)? as *const u32).add(1) };
        return (0..count as usize).find_map(definition);
    };
    // SAFETY: the loader itself follows this table for every lookup.
    let word = |index: usize| unsafe { *(hash_table as *const u32).add(index) } as usize;
    let (buckets, first_hashed, first_bucket) = (word(0), word(1), 4 + 2 * word(2));
    let hash = name.bytes().fold(5381_u32, |h, byte| h.wrapping_mul(33).wrapping_add(byte.into()));
    let start = word(first_bucket + (hash as usize).checked_rem(buckets)?);
    let is_last = |index: usize| word(first_bucket + buckets + index - first_hashed) & 1 != 0;
    core::iter::successors((start != 0).then_some(start), |&at| (!is_last(at)).then_some(at + 1))
        .find_map(definition)
}
