//! Which of a package's binaries are loaded from outside, and how much each one matters.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::{Scene, Subject};
use crate::catalog::{self, Weight};
use crate::model::{CudaVersion, FilePath, Request, Via};

/// How the runtimes of other makers' GPUs are named.
const OTHER_MAKERS: &[&str] =
    &["libamdhip", "libhip", "libroc", "libsycl", "libze_loader", "libcann"];

pub(super) struct Entry {
    pub(super) path: PathBuf,
    pub(super) is_executable: bool,
    /// For one of several builds of the same thing, the CUDA that it is for.
    pub(super) alternative: Option<CudaVersion>,
    is_extension: bool,
}

/// Extension modules first, then programs and the libraries that nothing links against, then the
/// rest, in case one is reached by none of those.
pub(super) fn of(scene: Scene, subject: &Subject) -> Vec<Entry> {
    let binaries = subject
        .binaries
        .iter()
        .filter_map(|path| Some((path, scene.loader.files.binary(path).ok()?)));
    let binaries = binaries.collect_vec();
    let needed: HashSet<_> = binaries
        .iter()
        .flat_map(|(_, binary)| &binary.elf.needed)
        .map(Path::new)
        .filter_map(Path::file_name)
        .collect();
    let builds =
        binaries.iter().filter_map(|(path, _)| build_of(&subject.relative(path))).into_group_map();
    let entries = binaries.iter().map(|(path, binary)| {
        let is_needed = path
            .file_name()
            .into_iter()
            .chain(binary.elf.soname.as_deref())
            .any(|it| needed.contains(it));
        let name = FilePath::from(path.as_path()).name();
        let is_executable = binary.elf.is_executable;
        let is_extension = !is_executable
            && (!name.starts_with("lib") || name.contains(".cpython-") || name.contains(".abi3."));
        let build = build_of(&subject.relative(path)).filter(|(shape, _)| builds[shape].len() > 1);
        let entry = Entry {
            path: (*path).clone(),
            is_executable,
            alternative: build.map(|(_, cuda)| cuda),
            is_extension,
        };
        ((is_needed, !is_extension), entry)
    });
    entries.sorted_by_key(|(rank, _)| *rank).map(|(_, entry)| entry).collect()
}

/// `libx_cuda*.so` and 12.4, of `libx_cuda124.so`.
fn build_of(path: &str) -> Option<(String, CudaVersion)> {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(?:cuda|cu)[_-]?v?(1\d)[_.]?(\d)?\b|(?:cuda|cu)(1\d)(\d)?_")
            .expect("the pattern is valid")
    });
    let found = MARK.captures(path)?;
    let number = |first, second| {
        found.get(first).or(found.get(second)).and_then(|it| it.as_str().parse().ok())
    };
    Some((
        MARK.replace_all(path, "*").into_owned(),
        CudaVersion { major: number(1, 3)?, minor: number(2, 4).unwrap_or(0) },
    ))
}

/// The build that a package picks for `wanted`: the newest of its major that is no newer, or else
/// the oldest of its major.
pub(super) fn choose(builds: &[CudaVersion], wanted: CudaVersion) -> Option<CudaVersion> {
    let same = builds.iter().copied().filter(|build| build.major == wanted.major);
    same.clone().filter(|build| *build <= wanted).max().or(same.min())
}

/// How much an entry point of a package that we do not know matters, given what its load asks for.
pub(super) fn weigh(
    subject: &Subject,
    entries: &[Entry],
    entry: &Entry,
    load: &[Request],
) -> Weight {
    let failures =
        load.iter().filter(|request| request.via == Via::Needed && request.failed()).collect_vec();
    let is_alone = entries.len() == 1
        || entry.is_extension && entries.iter().filter(|it| it.is_extension).count() == 1;
    let is_optional = |request: &Request| catalog::optional_reason(request, |_| true).is_some();
    let needs = || load.iter().filter(|request| request.via == Via::Needed);
    let links_cuda = needs()
        .any(|it| catalog::is_cuda(&it.name) || catalog::framework_providing(&it.name).is_some());
    let is_add_on = load.first().is_some_and(|root| root.via == Via::Dlopen && is_optional(root))
        || needs().any(|it| OTHER_MAKERS.iter().any(|start| it.name.starts_with(start)))
        || failures.iter().any(|it| catalog::is_add_on(&it.name));
    match () {
        () if is_alone => Weight::Required,
        () if is_add_on => Weight::Optional,
        () if failures.is_empty()
            || failures.iter().any(|it| catalog::is_cuda(&it.name) || it.fault.is_some()) =>
        {
            Weight::Required
        }
        () if links_cuda && entry.is_extension => Weight::Required,
        () if subject.is_named
            && (entry.is_extension || entries.iter().all(|it| !it.is_extension)) =>
        {
            Weight::Sometimes
        }
        () => Weight::Optional,
    }
}
