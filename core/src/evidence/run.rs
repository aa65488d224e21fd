//! What a run shows besides its loads.

use std::collections::HashSet;
use std::time::Duration;

use super::Evidence;
use crate::logs::{Clue, DriverLog};
use crate::model::Ending;
use crate::trace::{Image, Trace, Untraced};

/// That, and what could not be seen.
pub struct RunNotes<'a> {
    /// The program's name.
    pub program: String,
    /// Its events.
    pub trace: &'a Trace,
    /// How long it has run.
    pub duration: Duration,
    /// Whether NVML listed it on a GPU.
    pub was_on_gpu: bool,
    /// The processes that asked for CUDA or a framework, or failed to load something.
    pub concerned: HashSet<u32>,
    /// The process whose stdout had the last line, unless that was on a stderr.
    pub last_stdout_of: Option<u32>,
    /// What the driver logged.
    pub driver_log: &'a DriverLog,
    /// Why tracing could not be set up, if it could not.
    pub setup_failure: Option<String>,
    /// The programs that were not traced to their end.
    pub untraced: Vec<Untraced>,
    /// The size of the event log.
    pub log_megabytes: u64,
    /// Why some of its output, or of the driver's log, was not read.
    pub unheard: Vec<String>,
}

impl RunNotes<'_> {
    /// Whether every process was traced to its end.
    pub fn is_whole(&self) -> bool {
        self.setup_failure.is_none() && self.untraced.is_empty() && self.trace.lost == 0
    }

    /// The programs that loaded the driver or, after a fork, started it.
    pub fn with_driver(&self) -> impl Iterator<Item = &Image> + Clone {
        let images = self.trace.images.iter();
        images.filter(|image| image.driver.is_some() || image.at_driver_start.is_some())
    }

    /// Whether `clue` may be mere data, such as an old log or a commit's subject: it was only on the
    /// stdout of processes that have nothing to do with CUDA.
    pub fn is_hearsay(&self, clue: &Clue) -> bool {
        let processes = clue.stdout_of.as_ref();
        processes.is_some_and(|all| !all.iter().any(|it| self.concerned.contains(it)))
    }

    /// Whether some process was seen to start the driver.
    pub fn started_driver(&self) -> bool {
        self.trace.images.iter().any(|image| image.at_driver_start.is_some())
    }
}

impl Evidence<'_> {
    /// Whether the program failed by itself. One that was stopped from outside did not.
    pub fn failed_by_itself(&self) -> bool {
        const FROM_OUTSIDE: [i32; 5] =
            [libc::SIGHUP, libc::SIGINT, libc::SIGKILL, libc::SIGPIPE, libc::SIGTERM];
        /// The status that `timeout` gives.
        const TIMED_OUT: i32 = 124;
        match self.ending {
            None | Some(Ending::Exit(0 | TIMED_OUT)) => false,
            Some(Ending::Exit(status)) => !FROM_OUTSIDE.contains(&(status - 128)),
            Some(Ending::Signal(signal)) => !FROM_OUTSIDE.contains(&signal),
        }
    }

    /// Whether the program said that it went on with the CPU.
    pub fn said_it_fell_back(&self) -> bool {
        let (Some(run), Some(log)) = (&self.run, &self.log) else { return false };
        log.log.clues.iter().any(|clue| clue.wording.tag() == "on-cpu" && !run.is_hearsay(clue))
    }

    /// Whether `image` loaded a library of the distribution `name`.
    pub fn has_loaded(&self, image: &Image, name: &str) -> bool {
        let mut copies = self.machine.pythons.iter().filter_map(|it| it.distribution(name));
        copies.any(|copy| image.paths().any(|path| copy.has(&self.loader.files.tidy(path))))
    }
}
