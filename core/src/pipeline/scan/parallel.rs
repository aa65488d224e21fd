//! Jobs on several threads, in the order given.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use itertools::Itertools;
use rayon::ThreadPoolBuilder;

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
    let Ok(pool) = ThreadPoolBuilder::new().num_threads(threads.min(jobs.len()).max(1)).build()
    else {
        // A limit on processes leaves us only this thread.
        return jobs.iter().map(work).collect();
    };
    let (work, mut results) = (&work, Vec::new());
    pool.in_place_scope_fifo(|scope| {
        let (sender, finished) = mpsc::channel();
        for (index, job) in jobs.iter().enumerate() {
            let sender = sender.clone();
            scope.spawn_fifo(move |_| drop(sender.send((index, work(job)))));
        }
        drop(sender);
        loop {
            match finished.recv_timeout(TICK) {
                Ok(result) => results.push(result),
                Err(RecvTimeoutError::Timeout) => tick(),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    });
    results.into_iter().sorted_by_key(|(index, _)| *index).map(|(_, result)| result).collect()
}
