//! What one program in one process was seen to do.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cudatrace_event::{Event, REPORTED_VARIABLES, Record};

use crate::catalog;
use crate::host::Environment;
use crate::model::{Soname, text_of};

/// One program in one process. An exec begins a new one.
#[derive(Default)]
pub struct Image {
    /// Its process id.
    pub process: u32,
    /// Its parent's.
    pub parent: Option<u32>,
    /// The name that it was started by.
    pub invocation: PathBuf,
    /// The file that the kernel ran, once it has said so.
    pub executable: Option<PathBuf>,
    /// What it started with, without our shim.
    pub environment: Environment,
    /// The variables that it set itself later, or removed.
    pub changed: BTreeMap<&'static str, Option<OsString>>,
    /// Its variables when it started the driver, if it was seen to.
    pub at_driver_start: Option<Environment>,
    /// The `libcuda` that it has loaded.
    pub driver: Option<PathBuf>,
    /// Whether the shim spoke from it.
    pub traced: bool,
    /// Whether it was meant to: its parent passed our variables on.
    pub(super) preloaded: bool,
    /// Whether its parent saw that it would be unable to open the log or the shim.
    pub(super) is_cut_off: bool,
    pub(super) load: usize,
    /// Every object that it ever had, in order.
    pub(super) objects: Vec<Object>,
    /// How many of them a forked child took over from its parent.
    pub(super) inherited: usize,
    pub(super) calls: Vec<Call>,
    /// The objects that it has now, by the address of their dynamic section.
    pub(super) present: BTreeMap<u64, usize>,
    /// Each thread's calls that are not known to be over, innermost last.
    pub(super) open: HashMap<u64, Vec<usize>>,
}

#[derive(Clone)]
pub(super) struct Object {
    /// As the loader has it: empty for the program, and maybe relative.
    pub(super) name: PathBuf,
    base: u64,
    /// The number of calls that had been made when it was found gone.
    pub(super) left: Option<usize>,
}

/// One `dlopen` or `dlmopen`.
pub(super) struct Call {
    pub(super) name: PathBuf,
    pub(super) directory: PathBuf,
    /// The object that made it, if it was not the program.
    pub(super) caller: Option<usize>,
    pub(super) flags: u32,
    pub(super) isolated: bool,
    awaited: bool,
    pub(super) load: usize,
    /// The number of objects before it, and after it once that is known.
    pub(super) before: usize,
    pub(super) after: Option<usize>,
    /// Whether it succeeded, if it returned through us or the program asked `dlerror`.
    pub(super) succeeded: Option<bool>,
    /// The object that it gave, or that the thread used next.
    pub(super) result: Option<PathBuf>,
    pub(super) error: Option<String>,
    /// Whether the thread has used the loader since.
    pub(super) settled: bool,
}

impl Image {
    pub(super) fn new(
        process: u32,
        parent: Option<u32>,
        invocation: PathBuf,
        mut environment: Environment,
    ) -> Self {
        let preloaded = remove_shim(&mut environment)
            && !environment.value(cudatrace_event::LOG_VARIABLE).is_empty();
        Self { process, parent, invocation, environment, preloaded, ..Self::default() }
    }

    /// A child that was forked when this image had reported `count` objects.
    pub(super) fn fork(&self, process: u32, count: usize) -> Self {
        let mut present: Vec<_> =
            self.present.iter().map(|(dynamic, index)| (*index, *dynamic)).collect();
        present.sort_unstable();
        present.truncate(count);
        Self {
            process,
            parent: Some(self.process),
            invocation: self.invocation.clone(),
            executable: self.executable.clone(),
            environment: self.environment.clone(),
            changed: self.changed.clone(),
            traced: true,
            objects: present.iter().map(|(index, _)| self.objects[*index].clone()).collect(),
            inherited: present.len(),
            present: present
                .iter()
                .enumerate()
                .map(|(index, (_, dynamic))| (*dynamic, index))
                .collect(),
            ..Self::default()
        }
    }

    /// The paths that it loaded or asked for.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let names =
            self.objects.iter().map(|it| &it.name).chain(self.calls.iter().map(|it| &it.name));
        names.map(PathBuf::as_path).filter(|path| path.is_absolute())
    }

    /// Takes in one event, and says whether a request that matters may have failed.
    pub(super) fn take(
        &mut self,
        record: Record,
        [text, directory]: [PathBuf; 2],
        load: usize,
    ) -> bool {
        let thread = record.thread;
        match record.event {
            Event::Loaded { base, dynamic } => {
                if Soname::family(&text.to_string_lossy()) == "cuda" {
                    self.driver = Some(self.environment.directory.join(&text));
                }
                self.present.insert(dynamic, self.objects.len());
                self.objects.push(Object { name: text, base, left: None });
            }
            Event::Unloaded { dynamic } => {
                if let Some(index) = self.present.remove(&dynamic) {
                    self.objects[index].left = Some(self.calls.len());
                }
            }
            Event::Requested { caller, flags, isolated, awaited } => {
                self.close(thread, |call| !call.is_running());
                // An object's code lies between its base and its dynamic section.
                let above = self.present.range(caller..).next().map(|(_, index)| *index);
                let doubtful = !awaited || catalog::is_cuda(&text.to_string_lossy());
                self.open.entry(thread).or_default().push(self.calls.len());
                self.calls.push(Call {
                    name: text,
                    directory,
                    caller: above.filter(|index| *index > 0 && self.objects[*index].base <= caller),
                    flags,
                    isolated,
                    awaited,
                    load,
                    before: self.objects.len(),
                    after: None,
                    succeeded: None,
                    result: None,
                    error: None,
                    settled: false,
                });
                return doubtful;
            }
            Event::Returned { loaded } => {
                self.close(thread, |call| !call.is_running());
                let objects = self.objects.len();
                if let Some(call) = self.innermost(thread) {
                    (call.succeeded, call.after) = (Some(loaded), Some(objects));
                    call.result = loaded.then_some(text);
                }
                return !loaded;
            }
            Event::Assigned { variable } => self.change(variable, Some(text.into())),
            Event::Removed { variable } => self.change(variable, None),
            Event::Settled => {
                if let Some(call) = self.innermost(thread).filter(|call| !call.awaited) {
                    (call.settled, call.result) = (true, Some(text));
                }
            }
            Event::Failed => {
                if let Some(call) = self.innermost(thread).filter(|call| !call.is_running()) {
                    (call.succeeded, call.error) = (Some(false), Some(text_of(text)));
                }
            }
            // The loader's lock was free, so no other thread is inside a request either.
            Event::Exiting => {
                self.calls.iter_mut().for_each(|call| call.settled = true);
                // A job may leave tens of thousands of these behind.
                self.calls.shrink_to_fit();
                self.objects.shrink_to_fit();
            }
            Event::Started { .. }
            | Event::Forked { .. }
            | Event::Executing { .. }
            | Event::DriverStarting
            | Event::ShellCutOff => {}
        }
        false
    }

    fn change(&mut self, variable: u32, value: Option<OsString>) {
        if let Some(name) = REPORTED_VARIABLES.get(variable as usize) {
            self.changed.insert(name, value);
        }
    }

    /// The last value of one of its variables, which is empty if that is not set.
    pub fn final_value(&self, name: &str) -> String {
        let changed = self.changed.get(name).map(|value| value.as_deref().unwrap_or_default());
        text_of(changed.unwrap_or(self.environment.value(name)))
    }

    /// Its variables when it started the driver or, if that was not seen, at its end.
    pub fn environment_for_driver(&self) -> Environment {
        if let Some(environment) = &self.at_driver_start {
            return environment.clone();
        }
        let mut environment = self.environment.clone();
        for (name, value) in &self.changed {
            match value {
                Some(value) => environment.variables.insert(name.into(), value.clone()),
                None => environment.variables.remove(OsStr::new(name)),
            };
        }
        environment
    }

    fn innermost(&mut self, thread: u64) -> Option<&mut Call> {
        self.calls.get_mut(*self.open.get(&thread)?.last()?)
    }

    fn close(&mut self, thread: u64, is_over: impl Fn(&Call) -> bool) {
        let open = self.open.entry(thread).or_default();
        while let Some(index) = open.pop_if(|index| is_over(&self.calls[*index])) {
            let call = &mut self.calls[index];
            call.settled = true;
            call.after.get_or_insert(self.objects.len());
        }
    }
}

/// Takes our shim out of `LD_PRELOAD`, and says whether it was there.
pub(super) fn remove_shim(environment: &mut Environment) -> bool {
    let (ours, theirs) = super::preloads(environment);
    let (had_shim, theirs) = (!ours.is_empty(), theirs.join(&b':'));
    if theirs.is_empty() {
        environment.variables.remove(OsStr::new("LD_PRELOAD"));
    } else {
        environment.variables.insert("LD_PRELOAD".into(), OsStr::from_bytes(&theirs).into());
    }
    had_shim
}

impl Call {
    /// Whether we are waiting for it to return, so that other calls may be its constructors'.
    pub(super) fn is_running(&self) -> bool {
        self.awaited && self.succeeded.is_none()
    }
}
