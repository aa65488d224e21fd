//! The one pass over every file of the wheels, on all cores.

use std::cmp::Reverse;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use itertools::Itertools;

use super::inputs::{WheelInput, is_library_name};
use crate::binary::Source;
use crate::files::{Files, Member};
use crate::model::FilePath;

/// One member dominates every real wheel, so more threads than this only cost memory.
const MOST_THREADS: usize = 8;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// What the pass found in one wheel, by paths under site-packages.
#[derive(Default)]
pub(super) struct Reading {
    pub(super) binaries: Vec<PathBuf>,
    pub(super) damaged: Vec<(FilePath, String)>,
}

/// Reads all of `wheels`, leaving the facts of their binaries with `files`. `progress` is told how
/// many bytes of how many are done.
pub(super) fn read(
    files: &Files,
    wheels: &[&WheelInput],
    progress: &dyn Fn(u64, u64),
) -> Vec<Reading> {
    let members = wheels
        .iter()
        .enumerate()
        .flat_map(|(index, it)| it.wheel.members.iter().map(move |member| (index, member)));
    let members = members.sorted_by_key(|(_, (_, member))| Reverse(member.size())).collect_vec();
    let total =
        members.iter().fold(0, |total: u64, (_, (_, member))| total.saturating_add(member.size()));
    let mut readings = wheels.iter().map(|_| Reading::default()).collect_vec();
    let (next, (results, arrivals)) = (AtomicUsize::new(0), mpsc::channel());
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS) {
            let (results, members, next) = (results.clone(), &members, &next);
            scope.spawn(move || {
                while let Some((wheel, (path, member))) =
                    members.get(next.fetch_add(1, Ordering::Relaxed))
                {
                    if let Some(result) = examine(files, path, member).transpose() {
                        let _ = results.send((*wheel, path, result));
                    }
                }
            });
        }
        drop(results);
        loop {
            match arrivals.recv_timeout(PROGRESS_INTERVAL) {
                Ok((wheel, path, Ok(()))) => readings[wheel].binaries.push(path.clone()),
                Ok((wheel, path, Err(reason))) => {
                    readings[wheel].damaged.push((path.as_path().into(), reason));
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
            }
            progress(members.iter().map(|(_, (_, member))| member.reached()).sum(), total);
        }
    });
    for reading in &mut readings {
        reading.binaries.sort();
        reading.damaged.sort();
    }
    readings
}

/// Checks a member, and gives `Some` if it is a binary.
fn examine(files: &Files, path: &Path, member: &Arc<Member>) -> Result<Option<()>, String> {
    let unreadable = |error: std::io::Error| format!("cannot be read: {error}");
    let (source, size) = (member.source(), member.size());
    let mut start = [0; 4];
    if size >= 4 {
        source.read_at(0, &mut start).map_err(unreadable)?;
    }
    let is_mach_o = matches!(start, [0xcf, 0xfa, 0xed, 0xfe] | [0xca, 0xfe, 0xba, 0xbe]);
    if is_mach_o || start != *b"\x7fELF" && !is_library_name(path) {
        return source
            .read_at(size.saturating_sub(1), &mut start[..size.min(1) as usize])
            .map(|()| None)
            .map_err(unreadable);
    }
    // What is learnt of a member is remembered whatever path it is laid at.
    let (mut alone, at) = (files.bare(), Path::new("/member"));
    alone.lay_member(at, member);
    alone.contents(at).map_err(|error| error.to_string())?;
    match super::inputs::fault(&alone, at) {
        // An object file or a GPU binary is no library, and does not claim to be.
        Some(fault) if is_library_name(path) => Err(fault),
        _ => Ok(alone.links(at).ok().map(drop)),
    }
}
