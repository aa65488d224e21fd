//! Where the loader's cache no longer agrees with the CUDA libraries on the disk.

use std::path::PathBuf;

use itertools::Itertools;

use super::{LoaderSetup, places};
use crate::catalog;
use crate::files::Files;
use crate::model::{FilePath, Library};

/// What `ldconfig` would change.
#[derive(Clone, Debug, Default)]
pub struct StaleCache {
    /// Libraries in a folder that `ld.so.conf` lists, which the cache does not know.
    pub unlisted: Vec<FilePath>,
    /// Entries whose file is gone.
    pub gone: Vec<FilePath>,
    /// Whether it lists a driver at all.
    pub has_driver: bool,
}

impl StaleCache {
    pub(super) fn read(files: &Files, setup: &LoaderSetup, libraries: &[Library]) -> Self {
        let real =
            |folders: &[PathBuf]| folders.iter().filter_map(|it| files.canonical(it)).collect_vec();
        let (configured, searched) =
            (real(&places::configured(files)), real(&setup.default_folders));
        let is_unlisted = |library: &&Library| {
            let folder = library.path.folder().to_path_buf();
            let listed = setup.cache.find(library.soname.as_ref(), &setup.subfolders);
            configured.contains(&folder)
                && !searched.contains(&folder)
                && library.unusable.is_none()
                && !library.expected
                && listed.is_none_or(|path| !files.exists(path))
        };
        let entries = setup.cache.entries().map(|(_, path)| path);
        let gone =
            entries.filter(|path| catalog::is_cuda(&path.to_string_lossy()) && !files.exists(path));
        Self {
            unlisted: libraries.iter().filter(is_unlisted).map(|it| it.path.clone()).collect(),
            has_driver: setup.cache.find("libcuda.so.1".as_ref(), &setup.subfolders).is_some(),
            gone: gone.sorted().map_into().collect(),
        }
    }
}
