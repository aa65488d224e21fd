//! Which of a package's binaries are loaded from outside, and how much each one matters.

use std::collections::{HashMap, HashSet};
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
    if binary.elf.is_executable {
        Role::Program
    } else if is_module {
        Role::Extension
    } else {
        Role::Library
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

/// What the weight of one entry point depends on among the others.
pub(super) struct Siblings<'a> {
    count: usize,
    extensions: usize,
    /// Whether some extension for the GPU has all that it needs besides CUDA.
    has_sound_gpu_extension: bool,
    /// Of binaries that differ by a number, as those for FFmpeg 4 to 7 do, one that loads is enough.
    /// If none does, the last stands for them all. These are the others.
    spares: HashSet<&'a Path>,
}

impl<'a> Siblings<'a> {
    pub(super) fn of(entries: &'a [Entry]) -> Self {
        let shape =
            |it: &&Entry| it.path.to_string_lossy().replace(|c: char| c.is_ascii_digit(), "");
        let families: HashMap<_, _> = entries.iter().into_group_map_by(shape);
        let mut spares = HashSet::new();
        for family in families.values() {
            let used = family.iter().max_by_key(|it| (!it.is_lacking, &it.path)).map(|it| &it.path);
            let unused = family.iter().filter(|it| it.is_lacking && Some(&it.path) != used);
            spares.extend(unused.map(|entry| entry.path.as_path()));
        }
        let mut extensions = entries.iter().filter(|entry| entry.role == Role::Extension);
        Self {
            count: entries.len(),
            extensions: extensions.clone().count(),
            has_sound_gpu_extension: extensions.any(|it| it.uses_gpu && !it.is_lacking),
            spares,
        }
    }

    /// How much an entry point of a package that we do not know matters, given what its load asks
    /// for.
    pub(super) fn weigh(&self, subject: &Subject, entry: &Entry, load: &[Request]) -> Weight {
        let is_extension = entry.role == Role::Extension;
        if self.count == 1 || is_extension && self.extensions == 1 {
            return Weight::Required;
        }
        let needs = load.iter().filter(|request| request.via == Via::Needed).collect_vec();
        let failures = needs.iter().filter(|request| request.failed()).collect_vec();
        let is_optional = |root: &Request| {
            root.via == Via::Dlopen && catalog::optional_reason(root, |_| true).is_some()
        };
        let is_add_on = entry.role == Role::Idle
            || self.spares.contains(entry.path.as_path())
            || load.first().is_some_and(is_optional)
            || needs.iter().any(|it| OTHER_MAKERS.iter().any(|start| it.name.starts_with(start)))
            || failures.iter().any(|it| catalog::is_add_on(&it.name));
        if is_add_on {
            return Weight::Optional;
        }
        let is_ours = failures.iter().any(|it| catalog::is_cuda(&it.name) || it.fault.is_some());
        let links_cuda = needs.iter().any(|it| catalog::is_cuda_or_framework(&it.name));
        // Where another extension for the GPU does without a library, it serves one feature.
        let is_only_way = links_cuda && is_extension && !self.has_sound_gpu_extension;
        if failures.is_empty() || is_ours || is_only_way {
            Weight::Required
        } else if subject.is_named && (is_extension || self.extensions == 0) {
            Weight::Sometimes
        } else {
            Weight::Optional
        }
    }
}
