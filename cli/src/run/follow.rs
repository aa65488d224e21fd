//! Training runs for days, so a failure is announced, and a saved report refreshed, while it runs.

use std::collections::HashSet;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use cudatrace_core::host::Environment;
use cudatrace_core::model::prose;
use cudatrace_core::pipeline;

use super::observer::Observer;
use crate::failure::notice;

const SHORTEST_POLL: Duration = Duration::from_millis(10);
const LONGEST_POLL: Duration = Duration::from_millis(100);
/// After reading we rest this many times as long, so a burst of output takes a fifth of one core.
const REST_FROM_READING: u32 = 4;
/// A program that prints without pause may need every core. Past this much reading, we take only
/// one part in `FLOOD_SHARE` of the run's time.
const BURST: Duration = Duration::from_millis(500);
const FLOOD_SHARE: u32 = 50;
const LONGEST_REST: Duration = Duration::from_secs(1);
/// How long a program has to find the library under another name.
const GRACE: Duration = Duration::from_secs(1);
/// We rest this many times as long as the last look took, however much there is to look at.
const REST: u32 = 20;

/// The least time between two refreshes, which spares a shared file system. It is short at first, when
/// libraries load, and grows with the run.
const REFRESH: Duration = Duration::from_millis(500);
const LONGEST_REFRESH: Duration = Duration::from_secs(30);

/// Keeps `observer` up to date until `ended` is closed, and gives it to `refresh` when there is news.
pub(super) fn follow(
    observer: &mut Observer,
    shell: &Environment,
    ended: &Receiver<()>,
    announces: bool,
    refresh: impl Fn(&Observer),
) {
    let mut saved = (Default::default(), Instant::now());
    let mut announced = HashSet::new();
    // When each batch of doubtful loads has had its grace, and how many loads there were by then.
    let mut due: Vec<(Instant, usize)> = Vec::new();
    let (mut rested, mut pause) = (Instant::now(), SHORTEST_POLL);
    let mut reading = Duration::ZERO;
    while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let now = Instant::now();
        let news = observer.look();
        let usual = if news.is_busy { SHORTEST_POLL } else { LONGEST_POLL.min(pause * 3 / 2) };
        let look = now.elapsed();
        reading += look;
        let is_flood = news.is_busy && reading > BURST + observer.start.elapsed() / FLOOD_SHARE;
        let rest = look * if is_flood { FLOOD_SHARE } else { REST_FROM_READING };
        pause = rest.clamp(usual, LONGEST_REST);
        observer.watch_gpu(shell);
        if news.is_doubtful && announces {
            due.push((now + GRACE, observer.trace.loads));
        }
        if saved.0 != observer.progress() && saved.1 <= now {
            refresh(observer);
            let wait = (observer.start.elapsed() / 10).clamp(REFRESH, LONGEST_REFRESH);
            saved = (observer.progress(), now + wait.max(now.elapsed() * 4));
        }
        let ripe = due.extract_if(.., |(time, _)| *time <= now && rested <= now);
        let Some((_, loads)) = ripe.last() else { continue };
        let mut names = pipeline::failed_libraries(&observer.trace, loads);
        rested = now + now.elapsed() * REST;
        names.retain(|name| announced.insert(name.clone()));
        if !names.is_empty() {
            notice(&format!("{} did not load; a report follows at the end", prose::list(names)));
        }
    }
}
