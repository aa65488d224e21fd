//! Training runs for days, so a failure is announced, and a saved report refreshed, while it runs.

use std::collections::HashSet;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use cudatrace_core::model::prose;
use cudatrace_core::pipeline;
use cudatrace_core::trace::Trace;

use super::event_log::EventLog;
use crate::failure::notice;

const POLL: Duration = Duration::from_millis(100);
/// How long a program has to find the library under another name.
const GRACE: Duration = Duration::from_secs(1);
/// We rest this many times as long as the last look took, however much there is to look at.
const REST: u32 = 20;

/// The least time between two refreshes, which spares a shared file system. It is short at first, when
/// libraries load, and grows with the run.
const REFRESH: Duration = Duration::from_millis(500);
const LONGEST_REFRESH: Duration = Duration::from_secs(30);

/// Keeps `trace` up to date until `ended` is closed, and gives it to `refresh` when there is news.
pub(super) fn follow(
    log: &EventLog,
    trace: &mut Trace,
    ended: &Receiver<()>,
    announces: bool,
    refresh: impl Fn(&Trace),
) {
    let (start, mut saved) = (Instant::now(), (0, Instant::now()));
    let mut announced = HashSet::new();
    // When each batch of doubtful loads has had its grace, and how many loads there were by then.
    let mut due: Vec<(Instant, usize)> = Vec::new();
    let mut rested = Instant::now();
    while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
        let (now, end) = (Instant::now(), log.view().end());
        if trace.follow(log.view()) && announces {
            due.push((now + GRACE, trace.loads));
        }
        if saved.0 != end && saved.1 <= now {
            refresh(trace);
            saved = (
                end,
                now + (start.elapsed() / 10).clamp(REFRESH, LONGEST_REFRESH).max(now.elapsed() * 4),
            );
        }
        let ripe = due.extract_if(.., |(time, _)| *time <= now && rested <= now);
        let Some((_, loads)) = ripe.last() else { continue };
        let mut names = pipeline::failed_libraries(trace, loads);
        rested = now + now.elapsed() * REST;
        names.retain(|name| announced.insert(name.clone()));
        if !names.is_empty() {
            notice(&format!("{} did not load; a report follows at the end", prose::list(names)));
        }
    }
}
