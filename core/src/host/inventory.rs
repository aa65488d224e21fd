//! Every copy of a CUDA library.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::owners::Owners;
use super::{LoaderSetup, SearchHints, is_stub, places};
use crate::binary::{BinaryError, Elf};
use crate::catalog::{self, Origin};
use crate::files::{Files, OpenError};
use crate::model::{FilePath, Library, Owner, OwnerKind, Soname, Version, text_of};

pub(super) fn take(files: &Files, setup: &LoaderSetup, hints: &SearchHints) -> Vec<Library> {
    let toolkits = places::toolkits(files, &hints.environments);
    let mut owners = Owners::new(files, &hints.pythons, &toolkits);
    let mut libraries = Vec::new();
    for folder in places::folders(files, setup, hints, &toolkits) {
        let paths =
            files.list(folder).into_iter().filter(|it| catalog::is_cuda(&it.to_string_lossy()));
        let named =
            paths.map(|path| (files.canonical(&path).unwrap_or_else(|| path.clone()), path));
        for (real, names) in named.into_group_map().into_iter().sorted() {
            libraries.extend(describe(files, setup, &mut owners, &real, &names));
        }
    }
    // The sort is stable, so equals stay in the order of the places.
    libraries.sort_by_cached_key(|it| {
        (
            it.soname.to_lowercase(),
            it.unusable.is_some(),
            it.owner.kind,
            Reverse(it.version.clone()),
        )
    });
    libraries
}

/// The file at `real`, which one folder has under `names`.
fn describe(
    files: &Files,
    setup: &LoaderSetup,
    owners: &mut Owners,
    real: &Path,
    names: &[PathBuf],
) -> Option<Library> {
    let binary = files.binary(real);
    let elf = binary.as_ref().ok().map(|binary| &binary.elf);
    let unusable = match &binary {
        Err(OpenError::Invalid(BinaryError::OtherClass | BinaryError::LinkerScript)) => {
            return None;
        }
        Ok(binary) if binary.elf.architecture != setup.architecture => return None,
        Err(OpenError::Absent) => Some("is a link to nothing".to_owned()),
        Err(error) => Some(error.to_string()),
        Ok(_) => is_stub(real).then(|| "is a stub for linking".to_owned()),
    };
    let names = names.iter().map(|path| FilePath::from(path.as_path())).collect_vec();
    let stated =
        elf.and_then(|elf| elf.soname.as_ref()).map(text_of).filter(|it| catalog::is_cuda(it));
    let usual =
        || names.iter().find_map(|it| Some(catalog::identify(&it.name())?.soname()?.to_owned()));
    let soname = stated.or_else(usual).unwrap_or_else(|| names[0].name());
    let path = names.iter().find(|path| path.name() == soname).unwrap_or(&names[0]).clone();
    let identity = catalog::identify(&soname)?;

    let (mut owner, package_version) = owners.of(real);
    if identity.component.origin == Origin::Driver && unusable.is_none() && !super::is_compat(real)
    {
        owner = Owner::new(OwnerKind::Driver, "");
    }
    let named = Soname::parse(&real.to_string_lossy()).and_then(|name| name.version);
    let named = named.filter(|version| version.numbers().len() > 2 || version.major() >= 100);
    // A framework's or a whole toolkit's version is not that of a library that it carries.
    let is_its_own =
        owner.name.contains(&identity.component.key) || owner.name.starts_with("nvidia-");
    let version = match package_version {
        Some(own) if is_its_own && named.as_ref().is_none_or(|named| named.agrees_with(&own)) => {
            Some(own)
        }
        _ => named,
    };
    Some(Library {
        aliases: names.iter().filter(|name| **name != path).map(FilePath::name).collect(),
        cuda: cuda_major(&soname, elf, &owner, version.as_ref()),
        path,
        soname,
        version,
        owner,
        unusable,
        matches: false,
        expected: binary.is_ok_and(|binary| binary.is_expected()),
    })
}

/// Some sonames are the same for every CUDA, so the package and the file's own needs are asked too.
fn cuda_major(
    soname: &str,
    elf: Option<&Elf>,
    owner: &Owner,
    version: Option<&Version>,
) -> Option<u32> {
    let of_name = |name: &str| catalog::identify(name)?.cuda_major();
    let of_package =
        || ["-cu", "-cuda-"].iter().find_map(|mark| owner.name.rsplit_once(mark)?.1.parse().ok());
    let of_needs = || elf?.needed.iter().find_map(|name| of_name(name.to_str()?));
    let of_version =
        || Some(catalog::cuda_of_library(catalog::identify(soname)?.component, version?)?.major);
    of_name(soname).or_else(of_package).or_else(of_needs).or_else(of_version)
}
