//! What a run shows besides its loads.

use std::time::Duration;

use super::Evidence;
use crate::logs::DriverLog;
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
        match self.ending {
            None | Some(Ending::Exit(0)) => false,
            Some(Ending::Exit(status)) => !FROM_OUTSIDE.contains(&(status - 128)),
            Some(Ending::Signal(signal)) => !FROM_OUTSIDE.contains(&signal),
        }
    }

    /// Whether `image` loaded a library of the distribution `name`.
    pub fn has_loaded(&self, image: &Image, name: &str) -> bool {
        let mut copies = self.machine.pythons.iter().filter_map(|it| it.distribution(name));
        copies.any(|copy| image.paths().any(|path| copy.has(&self.loader.files.tidy(path))))
    }
}
