//! The connection to the tracer's log.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use cudatrace_event::{
    Event, LOG_VARIABLE, LOOKUP_VARIABLES, RANK_VARIABLES, REPORTED_VARIABLES, Record, TOKEN_DIGITS,
};

use crate::system::{self, PathBuffer};
use crate::text::{self, CText, Variables};
use crate::{arch, link_map, mapping, objects, symbols};

static SILENT: AtomicBool = AtomicBool::new(false);
/// The process that last introduced itself. After a fork it is not this one.
static INTRODUCED: AtomicU32 = AtomicU32::new(0);
static GLIBC_DLSYM: AtomicUsize = AtomicUsize::new(0);

/// This process or, if it has not used the loader since it was forked, its parent.
pub(crate) fn introduced_process() -> u32 {
    INTRODUCED.load(Relaxed)
}

/// Writes the events of one process.
#[derive(Clone, Copy)]
pub(crate) struct Recorder {
    pub(crate) process: u32,
}

impl Recorder {
    /// The recorder, if the log is open already. Safe in a `vfork` child.
    pub(crate) fn existing() -> Option<Self> {
        mapping::is_open().then(|| Self { process: system::process() })
    }

    /// The recorder, once the log is up to date with this process and its objects.
    ///
    /// This takes the loader's lock and clears the thread's `dlerror`, so it may be called only
    /// next to a call of the program's that does both anyway.
    pub(crate) fn synchronised() -> Option<Self> {
        if SILENT.load(Relaxed) || !link_map::is_glibc() {
            return None;
        }
        if GLIBC_DLSYM.load(Relaxed) == 0 {
            GLIBC_DLSYM.store(symbols::in_glibc("dlsym")?, Relaxed);
        }
        // SAFETY: this is `dlsym`, given RTLD_DEFAULT and a C string.
        unsafe {
            let dlsym: unsafe extern "C" fn(usize, *const core::ffi::c_char) -> usize =
                core::mem::transmute(GLIBC_DLSYM.load(Relaxed));
            dlsym(0, c"cudatrace_synchronise".as_ptr());
        }
        Self::existing()
    }

    pub(crate) fn is_introduced(self) -> bool {
        INTRODUCED.load(Relaxed) == self.process
    }

    pub(crate) fn record(self, event: Event, fields: &[CText]) {
        self.record_with(event, fields, Variables::NONE);
    }

    /// Records `fields`, then those of `variables` that the tracer wants.
    #[inline(never)]
    pub(crate) fn record_with(self, event: Event, fields: &[CText], variables: Variables) {
        let record = Record { process: self.process, thread: arch::thread() as u64, event };
        mapping::append(record, Text { current: None, fields, variables });
    }
}

/// The bytes of a record's text.
#[derive(Clone)]
struct Text<'a> {
    current: Option<CText<'a>>,
    fields: &'a [CText<'a>],
    variables: Variables<'a>,
}

impl Iterator for Text<'_> {
    type Item = u8;

    fn next(&mut self) -> Option<u8> {
        let mut current = match self.current.take() {
            Some(current) => current,
            None => match self.fields.split_off_first() {
                Some(field) => field.clone(),
                None => self.variables.find(is_wanted)?,
            },
        };
        let byte = current.next();
        self.current = byte.map(|_| current);
        Some(byte.unwrap_or(0))
    }
}

fn is_wanted(entry: &CText) -> bool {
    let mut names =
        REPORTED_VARIABLES.iter().chain(LOOKUP_VARIABLES).chain(RANK_VARIABLES.as_flattened());
    names.any(|name| entry.clone().value_of(name).is_some())
}

/// `dlsym` runs the resolver of an indirect function while it holds the loader's main lock. That
/// is the one way to read the list of objects that cannot race with `dlclose` and, unlike
/// `dl_iterate_phdr`, cannot hang in a forked child.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn cudatrace_synchronise() {
    arch::indirect!("cudatrace_synchronise", synchronise)
}

unsafe extern "C" fn synchronise() -> usize {
    if let Some(recorder) = Recorder::existing().or_else(connect) {
        match INTRODUCED.swap(recorder.process, Relaxed) {
            0 => introduce(recorder),
            from if from != recorder.process => {
                recorder.record(Event::Forked { from, objects: objects::count() }, &[]);
            }
            _ => {}
        }
        // SAFETY: `dlsym` holds the lock.
        unsafe { objects::report_changes(recorder) };
    }
    synchronise as *const () as usize
}

#[inline(never)]
fn introduce(recorder: Recorder) {
    let (mut executable, mut directory) = (PathBuffer::new(), PathBuffer::new());
    // SAFETY: both are read before this returns.
    let (name, variables) = unsafe { (text::invocation_name(), Variables::current()) };
    recorder.record_with(
        Event::Started { parent: system::parent() },
        &[executable.executable(), name, directory.working_directory()],
        variables,
    );
}

fn connect() -> Option<Recorder> {
    // SAFETY: they are read before this returns.
    let variables = unsafe { Variables::current() };
    // Before libc has started there is no environment to read yet; a later call tries again.
    variables.clone().next()?;
    if let Some(mut rest) = variables.value_of(LOG_VARIABLE) {
        let mut digits =
            rest.by_ref().take(TOKEN_DIGITS).map(|digit| char::from(digit).to_digit(16));
        if let Some(token) = digits.try_fold(0, |token, digit| Some(token << 4 | u64::from(digit?)))
        {
            mapping::open(&rest, token);
        }
    }
    SILENT.store(!mapping::is_open(), Relaxed);
    Recorder::existing()
}
