//! Our streaming readers of ELF and PE files, held to goblin, which reads a file whole and shares
//! no code with them.

use std::ffi::OsString;
use std::io::Read;

use cudatrace_core::binary::{BinaryError, Elf, Import, dll_imports};
use goblin::elf::{dynamic, header, program_header, section_header, sym};
use itertools::Itertools;

use crate::support::Sandbox;
use crate::support::inputs::input;

/// Compares the two readings of `bytes`, and says whether they are a binary that we read.
fn agree(name: &str, bytes: &Vec<u8>) -> bool {
    if bytes.starts_with(b"MZ") {
        agree_on_pe(name, bytes)
    } else {
        bytes.starts_with(b"\x7fELF") && agree_on_elf(name, bytes)
    }
}

fn agree_on_elf(name: &str, bytes: &Vec<u8>) -> bool {
    let start = goblin::elf::Elf::parse_header(bytes).unwrap();
    let is_ours = start.e_ident[header::EI_CLASS] == header::ELFCLASS64
        && start.e_ident[header::EI_DATA] == header::ELFDATA2LSB
        && [header::ET_DYN, header::ET_EXEC].contains(&start.e_type);
    let ours = Elf::read(bytes);
    assert_eq!(ours.is_ok(), is_ours, "{name}: {ours:?}");
    let Ok(ours) = ours else { return false };
    let theirs = goblin::elf::Elf::parse(bytes).unwrap_or_else(|error| panic!("{name}: {error}"));

    let text = |value: Option<&str>| value.map(OsString::from);
    let runpath = theirs.runpaths.last().copied();
    assert_eq!(ours.soname, text(theirs.soname), "{name}");
    assert_eq!(ours.interpreter, text(theirs.interpreter), "{name}");
    assert_eq!(ours.needed, theirs.libraries, "{name}");
    assert_eq!(ours.runpath, text(runpath), "{name}");
    assert_eq!(
        ours.rpath,
        text(theirs.rpaths.last().copied().filter(|_| runpath.is_none())),
        "{name}"
    );
    let flags = theirs.dynamic.as_ref().map_or(0, |section| section.info.flags_1);
    assert_eq!(ours.skips_default_folders, flags & dynamic::DF_1_NODEFLIB != 0, "{name}");
    let mut stacks =
        theirs.program_headers.iter().filter(|it| it.p_type == program_header::PT_GNU_STACK);
    assert_eq!(
        ours.wants_executable_stack,
        stacks.any(goblin::elf::ProgramHeader::is_executable),
        "{name}"
    );

    let string = |offset: usize| theirs.dynstrtab.get_at(offset).unwrap().to_owned();
    let mut needs = Vec::new();
    for file in theirs.verneed.iter().flatten() {
        needs.extend(
            file.iter().map(|it| (string(file.vn_file), string(it.vna_name), it.vna_other)),
        );
    }
    assert_eq!(
        ours.version_needs.iter().map(|it| (&it.library, &it.version)).collect_vec(),
        needs.iter().map(|(library, version, _)| (library, version)).collect_vec(),
        "{name}"
    );
    let definitions = theirs.verdef.iter().flatten();
    let definitions = definitions.map(|it| (it.vd_ndx, string(it.iter().next().unwrap().vda_name)));
    assert_eq!(ours.versions, definitions.collect_vec(), "{name}");

    let (mut imports, mut exports) = (Vec::new(), Vec::new());
    for (index, symbol) in theirs.dynsyms.iter().enumerate().skip(1) {
        let version = theirs.versym.as_ref().and_then(|table| table.get_at(index));
        let need =
            needs.iter().find(|need| version.as_ref().is_some_and(|it| it.version() == need.2));
        if symbol.st_shndx != section_header::SHN_UNDEF as usize {
            if symbol.st_bind() != sym::STB_LOCAL {
                exports.push(Import { name: string(symbol.st_name), version: None, library: None });
            }
        } else if symbol.st_bind() == sym::STB_GLOBAL {
            let (library, version) = need.map(|need| (need.0.clone(), need.1.clone())).unzip();
            imports.push(Import { name: string(symbol.st_name), version, library });
        }
    }
    let sorted = |all: &[Import]| {
        all.iter().cloned().sorted_by_key(|it| (it.name.clone(), it.version.clone())).collect_vec()
    };
    let our_imports = ours.imports(bytes).unwrap();
    let differing = imports.iter().filter(|it| !our_imports.contains(it)).take(5).collect_vec();
    assert!(sorted(&our_imports) == sorted(&imports), "{name}: {differing:?}");
    assert_eq!(ours.lacking(bytes, &exports).unwrap(), [], "{name}");
    imports.retain(|import| exports.iter().all(|export| export.name != import.name));
    assert_eq!(ours.lacking(bytes, &imports).unwrap(), imports, "{name}");
    true
}

fn agree_on_pe(name: &str, bytes: &Vec<u8>) -> bool {
    let Ok(theirs) = goblin::pe::PE::parse(bytes) else {
        assert!(dll_imports(bytes).is_err(), "{name}");
        return false;
    };
    if !theirs.is_64 {
        assert_eq!(dll_imports(bytes), Err(BinaryError::OtherClass), "{name}");
        return false;
    }
    // goblin does not list the DLLs that load on first use, which we put last. It does size their table.
    let directories = theirs.header.optional_header.unwrap().data_directories;
    let delayed =
        directories.get_delay_import_descriptor().map_or(0, |table| table.size as usize / 32 - 1);
    let tables = theirs.import_data.iter().flat_map(|data| &data.import_data);
    let (ours, theirs) =
        (dll_imports(bytes).unwrap(), tables.map(|table| table.name).collect_vec());
    assert_eq!(ours[..ours.len() - delayed], theirs, "{name}");
    true
}

/// How many of the files that `find` lists, given `arguments`, are binaries.
fn agree_on_files(sandbox: &Sandbox, arguments: &str) -> usize {
    let listing = sandbox.build(&format!("find {arguments} -type f -size +0 -printf '%i %p\n'"));
    let files =
        listing.lines().filter_map(|line| line.split_once(' ')).unique_by(|(inode, _)| *inode);
    files
        .filter(|(_, path)| {
            agree_on_stream(path, std::fs::File::open(sandbox.root().join(path)).unwrap())
        })
        .count()
}

fn agree_on_stream(name: &str, mut stream: impl Read) -> bool {
    let mut bytes = Vec::new();
    stream.by_ref().take(4).read_to_end(&mut bytes).unwrap();
    if bytes.starts_with(b"MZ") || bytes == b"\x7fELF" {
        stream.read_to_end(&mut bytes).unwrap();
    }
    agree(name, &bytes)
}

/// A PE32+ file with one section, which imports `libraries`.
fn windows_library(libraries: &[&str]) -> Vec<u8> {
    const SECTION: u32 = 0x200;
    let mut bytes = vec![0; 0x600];
    let mut put =
        |at: u32, value: &[u8]| bytes[at as usize..][..value.len()].copy_from_slice(value);
    put(0, b"MZ");
    put(0x80, b"PE\0\0\x64\x86\x01");
    // Where the headers are, their size and kind, the alignments, the directories, and the section.
    let headers = [(0x3c, 0x80), (0x94, 240), (0x98, 0x20b), (0xb8, SECTION), (0xbc, SECTION)];
    let imports = [(0x104, 16), (0x110, SECTION), (0x114, 0x100)];
    let section = [(0x190, 0x400), (0x194, SECTION), (0x198, 0x400), (0x19c, SECTION)];
    for (at, value) in headers.into_iter().chain(imports).chain(section) {
        put(at, &u32::to_le_bytes(value));
    }
    for (index, library) in (0..).zip(libraries) {
        let (descriptor, name, no_symbols) = (SECTION + 20 * index, 0x400 + 32 * index, 0x380_u32);
        put(descriptor, &no_symbols.to_le_bytes());
        put(descriptor + 12, &name.to_le_bytes());
        put(descriptor + 16, &no_symbols.to_le_bytes());
        put(name, library.as_bytes());
    }
    bytes
}

#[test]
fn on_the_fixtures_and_the_systems_c_library() {
    let sandbox = Sandbox::with(
        r"mkdir built; cd built; echo 'V1 { global: *; };' > ../versions
        empty libplain.so.1; empty libversioned.so.1 -DDEFINES=f -Wl,--version-script=../versions
        empty librunpath.so -DUSES=f libversioned.so.1 -Wl,--enable-new-dtags,-rpath,'$ORIGIN:/a'
        empty librpath.so libplain.so.1 -Wl,--disable-new-dtags,-rpath,/b,--hash-style=sysv
        empty libflags.so -s -Wl,-z,nodefaultlib,-z,execstack
        empty libsilent.so -DUSES=f libversioned.so.1 -fvisibility=hidden
        echo '#include <stdio.h>
        int main(int count, char **all) { return (void *)puts == all; }' > ../taken.c; cc -fno-pie -no-pie -o taken ../taken.c
        opener pie; opener fixed -no-pie; SOURCE=$FIXTURES/drivers/computing.c lib libcuda.so.1
        cp $(ldd pie | grep -o '/[^ ]*') .",
    );
    assert!(agree_on_files(&sandbox, "built") >= 10);
    assert!(agree("the shim", &std::fs::read(env!("SHIM_PATH")).unwrap()));
    assert!(agree("a DLL", &windows_library(&["KERNEL32.dll", "cudart64_12.dll"])));
}

#[test]
#[ignore = "needs the real inputs"]
fn on_every_real_binary() {
    let sandbox = Sandbox::new();
    let installed = agree_on_files(&sandbox, &format!("{}/*", input("")));
    let mut in_wheels = 0;
    for path in sandbox.build(&format!("ls {0}/wheels/*.whl {0}/index/*.whl", input(""))).lines() {
        let mut wheel = zip::ZipArchive::new(std::fs::File::open(path).unwrap()).unwrap();
        for index in 0..wheel.len() {
            let member = wheel.by_index(index).unwrap();
            in_wheels +=
                usize::from(agree_on_stream(&format!("{path}: {:?}", member.name()), member));
        }
    }
    println!("{installed} installed binaries, and {in_wheels} in wheels");
    assert!(installed > 1000 && in_wheels > 300);
}
