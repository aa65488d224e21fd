//! The pass over the files of the wheels, on all cores.

use std::cmp::Reverse;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;

use super::inputs::{WheelInput, is_library_name};
use super::parallel::{CONNECTIONS, in_parallel};
use crate::binary::Source;
use crate::catalog;
use crate::files::{Files, Member};
use crate::model::FilePath;

/// One member dominates every real wheel, so more threads than this only cost memory.
const MAX_THREADS: usize = 8;
/// From this size, the two ends of a member are worth a thread each.
const LARGE: u64 = 128 << 20;
/// No program is smaller.
const SMALLEST_PROGRAM: u64 = 1024;

/// What the pass found in one wheel, by paths under site-packages.
#[derive(Default)]
pub(super) struct WheelContents {
    pub(super) binaries: Vec<PathBuf>,
    /// Those of them that link against CUDA.
    pub(super) users: Vec<PathBuf>,
    pub(super) damaged: Vec<(FilePath, String)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Task {
    /// Learn whether it is a binary, and its facts if so.
    Examine,
    /// The same, without its GPU code and names, which are read if they turn out to matter.
    Glance,
    /// Only have its dynamic section read by the time it is examined.
    ReadAhead,
    /// Only read it to its end.
    Check,
}

struct Job<'a> {
    wheel: usize,
    path: &'a Path,
    member: &'a Arc<Member>,
    task: Task,
    is_done: AtomicBool,
}

/// Reads `wheels`, leaving the facts of their binaries with `files`. `progress` is told how many bytes
/// of how many are done.
pub(super) fn read(
    files: &Files,
    wheels: &[&WheelInput],
    progress: impl Fn(u64, u64),
) -> Vec<WheelContents> {
    let jobs = wheels.iter().enumerate().flat_map(|(wheel, input)| {
        input.wheel.members.iter().flat_map(move |(path, member)| {
            tasks(input, path, member).iter().map(move |task| Job {
                wheel,
                path,
                member,
                task: *task,
                is_done: false.into(),
            })
        })
    });
    let jobs = jobs.sorted_by_key(|job| Reverse(job.member.size())).collect_vec();
    let sum = |bytes: fn(&Job) -> u64| jobs.iter().map(bytes).fold(0, u64::saturating_add);
    let done = |job: &Job| {
        if job.is_done.load(Ordering::Relaxed) { job.member.size() } else { job.member.reached() }
    };
    let threads = if wheels.iter().any(|input| input.remote.is_some()) {
        CONNECTIONS
    } else {
        std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS)
    };
    let work = |job: &Job| {
        let result = job.run(files);
        job.is_done.store(true, Ordering::Relaxed);
        result
    };
    let results =
        in_parallel(&jobs, threads, work, || progress(sum(done), sum(|job| job.member.size())));
    let mut readings = wheels.iter().map(|_| WheelContents::default()).collect_vec();
    for (job, result) in jobs.iter().zip(results).sorted_by_key(|(job, _)| job.path) {
        match result {
            Ok(Some(links)) => {
                let reading = &mut readings[job.wheel];
                reading.binaries.push(job.path.to_owned());
                reading.users.extend(
                    links.iter().any(|name| catalog::is_cuda(name)).then(|| job.path.to_owned()),
                );
            }
            Ok(None) => {}
            Err(reason) => readings[job.wheel].damaged.push((job.path.into(), reason)),
        }
    }
    readings
}

/// What to do with a member. Both manners of reading take the same files for binaries.
fn tasks(input: &WheelInput, path: &Path, member: &Member) -> &'static [Task] {
    let is_kind = |it: &str| {
        it.starts_with(char::is_alphabetic) && !["bin", "exe", "node", "elf", "out"].contains(&it)
    };
    let is_other = path.extension().and_then(|it| it.to_str()).is_some_and(is_kind)
        || member.size() < SMALLEST_PROGRAM;
    let is_binary = is_library_name(path) || !is_other && !path.starts_with(&input.wheel.metadata);
    match (member.is_skimmed(), is_binary) {
        (false, false) => &[Task::Check],
        (true, false) => &[],
        (true, true) if input.name.starts_with("nvidia-") => &[Task::Glance],
        (true, true) if member.size() >= LARGE => &[Task::ReadAhead, Task::Examine],
        (_, true) => &[Task::Examine],
    }
}

impl Job<'_> {
    /// What the member links against if it is a binary, or why it cannot be read.
    fn run(&self, files: &Files) -> Result<Option<Vec<String>>, String> {
        let Self { path, member, task, .. } = *self;
        let unreadable = |error: std::io::Error| format!("cannot be read: {error}");
        let start = member.read_start(4).map_err(unreadable);
        // What is learnt of a member is remembered whatever path it is laid at.
        let (mut alone, at) = (files.bare(), Path::new("/member"));
        alone.lay_member(at, member);
        if task == Task::ReadAhead {
            drop(alone.links(at));
            return Ok(None);
        }
        let start = start?;
        let is_mach_o = matches!(start[..], [0xcf, 0xfa, 0xed, 0xfe] | [0xca, 0xfe, 0xba, 0xbe]);
        if task == Task::Check || is_mach_o || start != b"\x7fELF" && !is_library_name(path) {
            let last = if member.is_skimmed() { None } else { member.size().checked_sub(1) };
            return last
                .map_or(Ok(()), |last| member.source().read_at(last, &mut [0]))
                .map(|()| None)
                .map_err(unreadable);
        }
        if task == Task::Examine {
            alone.contents(at).map_err(|error| error.to_string())?;
        }
        match super::inputs::fault(&alone, at) {
            // An object file or a GPU binary is no library, and does not claim to be.
            Some(fault) if is_library_name(path) => Err(fault),
            _ => Ok(alone.links(at).ok()),
        }
    }
}
