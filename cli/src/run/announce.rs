//! Training runs for days, so a library that fails is announced while it runs.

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

/// Keeps `trace` up to date until `ended` is closed.
pub(super) fn follow(log: &EventLog, trace: &mut Trace, ended: &Receiver<()>, announces: bool) {
    let mut announced = HashSet::new();
    // When each batch of doubtful loads has had its grace, and how many loads there were by then.
    let mut due: Vec<(Instant, usize)> = Vec::new();
    let mut rested = Instant::now();
    while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
        let now = Instant::now();
        if trace.follow(log.view()) && announces {
            due.push((now + GRACE, trace.loads));
        }
        let ripe = due.extract_if(.., |(time, _)| *time <= now && rested <= now);
        let Some((_, loads)) = ripe.last() else { continue };
        let mut names = pipeline::troubles(trace, loads);
        rested = now + now.elapsed() * REST;
        names.retain(|name| announced.insert(name.clone()));
        if !names.is_empty() {
            notice(&format!("{} did not load; a report follows at the end", prose::list(names)));
        }
    }
}
