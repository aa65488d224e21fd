//! Which of a package's binaries are loaded from outside, and how much each one matters.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::{PredictContext, Subject};
use crate::catalog::{self, Framework, Weight};
use crate::files::Binary;
use crate::model::{CudaVersion, FilePath, Request, Via};

/// How the runtimes of other makers' GPUs are named.
const OTHER_MAKERS: &[&str] =
    &["libamdhip", "libhip", "libroc", "libsycl", "libze_loader", "libcann"];

pub(super) struct Entry {
    pub(super) path: PathBuf,
    pub(super) role: Role,
    /// For one of several builds of the same thing, the CUDA that it is for.
    pub(super) alternative: Option<CudaVersion>,
    /// Whether it misses a library that is neither CUDA nor a framework's.
    pub(super) is_lacking: bool,
    /// Whether it links against CUDA or a framework.
    uses_gpu: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Program,
    Extension,
    Library,
    /// It is for a framework that is absent, and that the rest of the package does without.
    Idle,
}

/// Extension modules first, then programs and the libraries that nothing links against, then the
/// rest, in case one is reached by none of those.
pub(super) fn of(context: PredictContext, subject: &Subject) -> Vec<Entry> {
    let binaries = subject
        .binaries
        .iter()
        .filter_map(|path| Some((path, context.loader.files.binary(path).ok()?)));
    let binaries = binaries.collect_vec();
    let needed: HashSet<_> = binaries
        .iter()
        .flat_map(|(_, binary)| &binary.elf.needed)
        .map(Path::new)
        .filter_map(Path::file_name)
        .collect();
    let builds =
        binaries.iter().filter_map(|(path, _)| build_of(&subject.relative(path))).into_group_map();
    let stands_alone = binaries
        .iter()
        .any(|(path, it)| role_of(path, it) == Role::Extension && extends(it).is_none());
    let entries = binaries.iter().map(|(path, binary)| {
        let is_needed = path
            .file_name()
            .into_iter()
            .chain(binary.elf.soname.as_deref())
            .any(|it| needed.contains(it));
        let is_idle = stands_alone && extends(binary).is_some_and(|it| !has(context, subject, it));
        let role = if is_idle { Role::Idle } else { role_of(path, binary) };
        let build = build_of(&subject.relative(path)).filter(|(shape, _)| builds[shape].len() > 1);
        let entry = Entry {
            path: (*path).clone(),
            role,
            alternative: build.map(|(_, cuda)| cuda),
            is_lacking: false,
            uses_gpu: binary
                .elf
                .needed
                .iter()
                .any(|it| catalog::is_cuda_or_framework(&it.to_string_lossy())),
        };
        ((is_needed, role != Role::Extension), entry)
    });
    entries.sorted_by_key(|(rank, _)| *rank).map(|(_, entry)| entry).collect()
}

fn role_of(path: &Path, binary: &Binary) -> Role {
    let name = FilePath::from(path).name();
    let is_module =
        !name.starts_with("lib") || name.contains(".cpython-") || name.contains(".abi3.");
    match () {
        () if binary.elf.is_executable => Role::Program,
        () if is_module => Role::Extension,
        () => Role::Library,
    }
}

fn extends(binary: &Binary) -> Option<&'static Framework> {
    binary.elf.needed.iter().find_map(|name| catalog::framework_providing(&name.to_string_lossy()))
}

/// Whether `framework` is installed, or will come with `subject`.
fn has(context: PredictContext, subject: &Subject, framework: &Framework) -> bool {
    let mut names = context.python.distributions.iter().map(|it| &it.name).chain(&subject.coming);
    names.any(|name| framework.includes(name))
}

/// Of binaries that differ by a number, as those for FFmpeg 4 to 7 do, one that loads is enough. If
/// none does, the last stands for them all.
fn is_spare(entries: &[Entry], entry: &Entry) -> bool {
    let shape = |it: &Entry| it.path.to_string_lossy().replace(|c: char| c.is_ascii_digit(), "");
    let mut kin = entries.iter().filter(|it| shape(it) == shape(entry));
    entry.is_lacking && kin.any(|it| !it.is_lacking || it.path > entry.path)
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
        || entry.role == Role::Extension
            && entries.iter().filter(|it| it.role == Role::Extension).count() == 1;
    let is_optional = |request: &Request| catalog::optional_reason(request, |_| true).is_some();
    let needs = || load.iter().filter(|request| request.via == Via::Needed);
    let links_cuda = needs().any(|it| catalog::is_cuda_or_framework(&it.name));
    let is_add_on = entry.role == Role::Idle
        || is_spare(entries, entry)
        || load.first().is_some_and(|root| root.via == Via::Dlopen && is_optional(root))
        || needs().any(|it| OTHER_MAKERS.iter().any(|start| it.name.starts_with(start)))
        || failures.iter().any(|it| catalog::is_add_on(&it.name));
    // Where another extension for the GPU does without a library, it serves one feature.
    let is_feature =
        entries.iter().any(|it| it.role == Role::Extension && it.uses_gpu && !it.is_lacking);
    match () {
        () if is_alone => Weight::Required,
        () if is_add_on => Weight::Optional,
        () if failures.is_empty()
            || failures.iter().any(|it| catalog::is_cuda(&it.name) || it.fault.is_some()) =>
        {
            Weight::Required
        }
        () if links_cuda && entry.role == Role::Extension && !is_feature => Weight::Required,
        () if subject.is_named
            && (entry.role == Role::Extension
                || entries.iter().all(|it| it.role != Role::Extension)) =>
        {
            Weight::Sometimes
        }
        () => Weight::Optional,
    }
}
