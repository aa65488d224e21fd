//! Paired runs. The two sides take turns to go first, so that drift and warm caches favour neither.

use std::process::{Command, Stdio};
use std::time::Instant;

/// The medians of a paired measurement.
pub(crate) struct Pair {
    pub(crate) ours: f64,
    pub(crate) yardstick: f64,
    /// The median of each pair's own ratio.
    pub(crate) ratio: f64,
}

pub(crate) fn paired(
    rounds: usize,
    mut ours: impl FnMut() -> f64,
    mut yardstick: impl FnMut() -> f64,
) -> Pair {
    let mut round = |index: usize| {
        if index.is_multiple_of(2) {
            (ours(), yardstick())
        } else {
            let first = yardstick();
            (ours(), first)
        }
    };
    round(0);
    let pairs: Vec<(f64, f64)> = (0..rounds).map(round).collect();
    let median = |value: fn(&(f64, f64)) -> f64| {
        let mut values: Vec<f64> = pairs.iter().map(value).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    Pair { ours: median(|it| it.0), yardstick: median(|it| it.1), ratio: median(|it| it.0 / it.1) }
}

/// How long `command` takes from start to exit.
pub(crate) fn seconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    assert!(matches!(status.code(), Some(0 | 1)), "{command:?}: {status}");
    start.elapsed().as_secs_f64()
}

/// The most memory that `command` holds at once, in MB.
pub(crate) fn megabytes(command: &mut Command) -> i64 {
    #[expect(clippy::zombie_processes, reason = "wait4 waits for it")]
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    // SAFETY: all zeros is a valid `rusage`, and the call only fills it in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id().cast_signed(), &mut 0, 0, &raw mut usage);
        usage
    };
    usage.ru_maxrss / 1024
}
