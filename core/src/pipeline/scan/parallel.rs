//! Jobs on several threads, in the order given.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use itertools::Itertools;

/// How many requests are under way at once.
pub(super) const CONNECTIONS: usize = 8;
const TICK: Duration = Duration::from_millis(100);

/// The result of `work` on each of `jobs`. The caller's thread calls `tick` meanwhile.
pub(super) fn in_parallel<J: Sync, R: Send>(
    jobs: &[J],
    threads: usize,
    work: impl Fn(&J) -> R + Sync,
    tick: impl Fn(),
) -> Vec<R> {
    let (next, (running, ended)) = (AtomicUsize::new(0), mpsc::channel::<()>());
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < jobs.len());
    let serve = || std::iter::from_fn(take).map(|index| (index, work(&jobs[index]))).collect_vec();
    let results = std::thread::scope(|scope| {
        let start = |running| {
            std::thread::Builder::new()
                .spawn_scoped(scope, move || {
                    let _until_done = running;
                    serve()
                })
                .ok()
        };
        let workers =
            std::iter::repeat_n(running, threads.min(jobs.len())).filter_map(start).collect_vec();
        while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            tick();
        }
        // If no thread could be started, all the jobs are still there.
        let done = workers
            .into_iter()
            .flat_map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        done.chain(serve()).collect_vec()
    });
    results.into_iter().sorted_by_key(|(index, _)| *index).map(|(_, result)| result).collect()
}
