//! Evidence from a running program: the shim's events, and what the loader model adds to them.

mod history;
mod reader;
mod replay;
mod silent;
mod survivors;
mod twins;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cudatrace_event::{Event, Log, Record};
pub use history::Image;
pub use replay::{Replay, replay};
pub use silent::{Obstacle, Untraced};
pub use survivors::{is_traced, survivors};

use crate::host::Environment;

/// How the shim's file is named, by which we know it in `LD_PRELOAD`.
pub const SHIM_NAME: &str = "cudatrace-shim";

/// The name of the event log's memory file.
pub const LOG_NAME: &str = "cudatrace-log";

/// The entries of `LD_PRELOAD`: those that are a shim of ours, and the user's own.
pub fn preloads(environment: &Environment) -> (Vec<&[u8]>, Vec<&[u8]>) {
    let entries = environment.value("LD_PRELOAD").as_bytes().split(|byte| b": ".contains(byte));
    let log = environment.value(cudatrace_event::LOG_VARIABLE).as_bytes();
    let has = |text: &[u8], part: &[u8]| memchr::memmem::find(text, part).is_some();
    // Without a cache, the shim is a descriptor of the process that holds the log.
    let is_beside_log = |entry: &[u8]| {
        entry.starts_with(b"/proc/")
            && memchr::memrchr(b'/', entry).is_some_and(|end| has(log, &entry[..=end]))
    };
    entries
        .filter(|it| !it.is_empty())
        .partition(|it| has(it, SHIM_NAME.as_bytes()) || is_beside_log(it))
}

/// All that the shim has told of a program and its children.
#[derive(Default)]
pub struct Trace {
    reader: reader::Reader,
    /// Every program that was started, in order. The first is the one that we started.
    pub images: Vec<Image>,
    /// The image that each process runs now.
    current: HashMap<u32, usize>,
    /// How many starts and requests there have been.
    pub loads: usize,
    /// How many events did not fit in the log.
    pub lost: u64,
    /// Whether `system` or `popen` started a shell that could not open the log.
    has_cut_off_shell: bool,
}

impl Trace {
    /// The trace of `program`, which we have just started as `process`.
    pub fn new(process: u32, program: &Path, environment: Environment) -> Self {
        let mut trace = Self::default();
        trace.begin(Image::new(process, None, program.to_owned(), environment));
        trace
    }

    /// Takes in what has been added to `log`, and says whether a request may have failed.
    pub fn follow(&mut self, log: Log) -> bool {
        let mut reader = std::mem::take(&mut self.reader);
        let mut doubtful = false;
        reader.read(log, |record, text| doubtful |= self.take(record, text));
        self.reader = reader;
        self.lost = log.lost();
        doubtful
    }

    fn begin(&mut self, mut image: Image) {
        image.load = self.loads;
        self.loads += 1;
        self.current.insert(image.process, self.images.len());
        self.images.push(image);
    }

    fn take(&mut self, record: Record, text: &[u8]) -> bool {
        let mut fields = text.split(|byte| *byte == 0);
        let mut path = || PathBuf::from(OsStr::from_bytes(fields.next().unwrap_or_default()));
        let process = record.process;
        let index = self.current.get(&process).copied();
        match record.event {
            Event::Executing { parent, spawned, cut_off } => {
                let (program, directory) = (path(), path());
                let image = Image::new(
                    process,
                    Some(parent),
                    program,
                    Environment::parse(directory, fields),
                );
                let image = Image { is_cut_off: cut_off, ..image };
                match index.map(|index| &mut self.images[index]) {
                    Some(known) if spawned && known.parent == Some(parent) => {}
                    // It was one try of a search along PATH.
                    Some(known) if !known.traced && known.parent == Some(parent) => {
                        *known = Image { load: known.load, ..image };
                    }
                    _ => self.begin(image),
                }
            }
            Event::Started { parent } => {
                let (executable, invocation, directory) = (path(), path(), path());
                let image = Image::new(
                    process,
                    Some(parent),
                    invocation,
                    Environment::parse(directory, fields),
                );
                let image = Image { traced: true, executable: Some(executable), ..image };
                match index.map(|index| &mut self.images[index]).filter(|known| !known.traced) {
                    Some(known) => *known = Image { load: known.load, ..image },
                    None => self.begin(image),
                }
            }
            Event::Forked { from, objects } => {
                if let Some(&index) = self.current.get(&from) {
                    self.begin(self.images[index].fork(process, objects as usize));
                }
            }
            Event::ShellCutOff => self.has_cut_off_shell = true,
            Event::DriverStarting => {
                if let Some(image) = index.map(|index| &mut self.images[index]) {
                    let mut environment =
                        Environment::parse(image.environment.directory.clone(), fields);
                    history::remove_shim(&mut environment);
                    image.at_driver_start = Some(environment);
                }
            }
            _ => {
                let Some(index) = index else { return false };
                // An image that goes on speaking after an exec is one whose exec failed.
                let is_speaker = |image: &Image| image.process == process && image.traced;
                let Some(speaker) = self.images[..=index].iter().rposition(is_speaker) else {
                    return false;
                };
                let doubtful = self.images[speaker].take(record, [path(), path()], self.loads);
                self.loads += usize::from(matches!(record.event, Event::Requested { .. }));
                return doubtful;
            }
        }
        false
    }
}
