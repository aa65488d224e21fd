//! Gathers all that a running program lets us see: its events, its output, the driver's log and NVML's
//! list.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use cudatrace_core::host::Environment;
use cudatrace_core::logs::Listener;
use cudatrace_core::pipeline;
use cudatrace_core::smoke::Watcher;
use cudatrace_core::trace::{self, Trace};
use cudatrace_event::OutputReader;

use super::driver_log::DriverLogFile;
use super::event_log::EventLog;

/// How long the program's helpers have to end after it.
const GRACE: Duration = Duration::from_millis(200);

pub(super) struct Observer<'a> {
    pub(super) trace: Trace,
    pub(super) heard: Listener,
    pub(super) survivors: Vec<PathBuf>,
    pub(super) start: Instant,
    log: Option<&'a EventLog>,
    output: OutputReader,
    driver_log: Option<DriverLogFile>,
    watcher: Option<std::io::Result<Watcher>>,
}

/// What one look has brought.
pub(super) struct News {
    /// Whether a request may have failed.
    pub(super) is_doubtful: bool,
    /// Whether text is coming fast.
    pub(super) is_busy: bool,
}

impl<'a> Observer<'a> {
    pub(super) fn new(
        trace: Trace,
        log: Option<&'a EventLog>,
        driver_log: Option<DriverLogFile>,
    ) -> Self {
        let (heard, survivors, output) = Default::default();
        Self {
            trace,
            heard,
            survivors,
            start: Instant::now(),
            log,
            output,
            driver_log,
            watcher: None,
        }
    }

    /// Takes in all that is new.
    pub(super) fn look(&mut self) -> News {
        let is_doubtful = self.log.is_some_and(|log| self.trace.follow(log.view()));
        let output = self.log.and_then(EventLog::output);
        let is_busy = output.is_some_and(|output| {
            self.output.read(output, |piece| self.heard.take(piece.writer, piece.text))
        });
        if let Some(file) = &mut self.driver_log {
            file.read(&mut self.heard.driver);
        }
        News { is_doubtful, is_busy }
    }

    /// Has NVML asked from now on, if a process has the driver. That lasts as long as this thread.
    pub(super) fn watch_gpu(&mut self, shell: &Environment) {
        if let (None, Some(log)) = (&self.watcher, self.log) {
            self.watcher = pipeline::watch_gpu(&self.trace, shell, log.inode());
        }
    }

    /// A value that changes when there is more to report.
    pub(super) fn progress(&self) -> (usize, usize, usize, bool) {
        let events = self.log.map_or(0, |log| log.view().end());
        (events, self.heard.log.clues.len(), self.heard.driver.answers.len(), self.was_on_gpu())
    }

    /// Takes in the rest, once the program has ended.
    pub(super) fn finish(&mut self) {
        let deadline = Instant::now() + GRACE;
        while let Some(log) = self.log {
            self.look();
            self.survivors = trace::survivors(log.inode());
            if self.survivors.is_empty() || Instant::now() > deadline {
                break;
            }
            std::thread::sleep(GRACE / 20);
        }
        // A second look passes what a killed writer left unfinished.
        self.look();
        self.heard.end_lines();
    }

    pub(super) fn was_on_gpu(&self) -> bool {
        self.watcher.iter().flatten().any(Watcher::has_seen)
    }

    /// Why some of the output, or of the driver's log, was not read.
    pub(super) fn unheard(&self) -> Vec<String> {
        let output = self.log.and_then(EventLog::output);
        let reasons = [
            output
                .is_some_and(|it| self.output.has_missed(it))
                .then_some("some output came too fast"),
            self.heard.has_binary.then_some("some output was not text"),
            self.heard
                .log
                .is_overfull
                .then_some("the output has more different errors than are kept"),
            self.driver_log.as_ref().and_then(DriverLogFile::loss),
        ];
        reasons.into_iter().flatten().map(str::to_owned).collect()
    }
}
