//! The functions that we stand in front of, and what each one records.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use cudatrace_event::{Event, REPORTED_VARIABLES};

use crate::arch::{self, Call, Continuation};
use crate::link_map::Object;
use crate::recorder::Recorder;
use crate::system::{self, CText, PathBuffer, Variables};
use crate::{children, objects, symbols};

macro_rules! hooks {
    ($($hook:ident = $name:ident),* $(,)?) => {
        #[derive(Clone, Copy)]
        #[repr(usize)]
        pub(crate) enum Hook { $($hook),* }

        const NAMES: &[&str] = &[$(stringify!($name)),*];

        $(
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                arch::enter!(Hook::$hook)
            }
        )*
    };
}

hooks! {
    Open = dlopen,
    OpenIn = dlmopen,
    Symbol = dlsym,
    VersionedSymbol = dlvsym,
    Close = dlclose,
    Error = dlerror,
    Assign = setenv,
    Execl = execl,
    Execle = execle,
    Execlp = execlp,
    Execv = execv,
    Execve = execve,
    Execvp = execvp,
    Execvpe = execvpe,
    Spawn = posix_spawn,
    SpawnSearching = posix_spawnp,
}

static REAL: [AtomicUsize; NAMES.len()] = [const { AtomicUsize::new(0) }; NAMES.len()];

/// The threads whose last loader call was a request. Two that share a slot can cost each other an
/// error text, never an outcome.
static REQUESTING: [AtomicUsize; 1021] = [const { AtomicUsize::new(0) }; 1021];

fn slot() -> &'static AtomicUsize {
    &REQUESTING[(arch::thread() >> 6) % REQUESTING.len()]
}

fn begin_request() {
    slot().store(arch::thread(), Relaxed);
}

fn is_requesting() -> bool {
    slot().load(Relaxed) == arch::thread()
}

fn end_request() -> bool {
    slot().compare_exchange(arch::thread(), 0, Relaxed, Relaxed).is_ok()
}

fn real(hook: Hook) -> usize {
    extern "C" fn absent() -> usize {
        0
    }
    let known = &REAL[hook as usize];
    if known.load(Relaxed) == 0 {
        let found = symbols::next(NAMES[hook as usize]);
        known.store(found.unwrap_or(absent as *const () as usize), Relaxed);
    }
    known.load(Relaxed)
}

/// # Safety
/// `call` holds valid arguments of the function that `hook` names.
pub(crate) unsafe extern "C" fn before(call: &Call, hook: Hook) -> Continuation {
    let [first, second, third, .., last] = call.arguments;
    // SAFETY: each argument is read as the type that the real function gives it.
    let awaited = system::keeping_errno(|| unsafe {
        match hook {
            Hook::Open => return request(call, first, second, false),
            Hook::OpenIn => return request(call, second, third, first != 0),
            Hook::Error => return is_requesting(),
            Hook::Spawn | Hook::SpawnSearching => {
                children::withdraw_if_unreachable(Variables::at(last));
                return first != 0;
            }
            // RTLD_DEFAULT is 0 and RTLD_NEXT is -1; any other handle is an object.
            Hook::Symbol | Hook::VersionedSymbol => settle(first % usize::MAX),
            Hook::Close => {
                settle(0);
                objects::expect_unloading();
            }
            Hook::Assign => {
                assign(CText::at(first), CText::at(second), third.trailing_zeros() < u32::BITS);
            }
            Hook::Execve | Hook::Execvpe => children::exec(CText::at(first), Variables::at(third)),
            Hook::Execl | Hook::Execle | Hook::Execlp | Hook::Execv | Hook::Execvp => {
                children::exec(CText::at(first), Variables::current());
            }
        }
        false
    });
    Continuation { function: real(hook), awaited: awaited.into() }
}

/// # Safety
/// `call` holds the arguments and the result of the function that `hook` names.
pub(crate) unsafe extern "C" fn after(call: &Call, hook: Hook) {
    let [child, program, .., variables] = call.arguments;
    // SAFETY: each value is read as the type that the real function gives it.
    system::keeping_errno(|| unsafe {
        match hook {
            Hook::Open | Hook::OpenIn => returned((call.result as *const Object).as_ref()),
            Hook::Error if call.result != 0 && end_request() => {
                if let Some(recorder) = Recorder::existing().filter(|it| it.is_introduced()) {
                    recorder.record(Event::Failed, &[CText::at(call.result)]);
                }
            }
            Hook::Spawn | Hook::SpawnSearching if call.result.trailing_zeros() >= u32::BITS => {
                children::spawned(
                    *(child as *const u32),
                    CText::at(program),
                    Variables::at(variables),
                );
            }
            _ => {}
        }
    });
}

/// Records a request, and says whether we may wait for its result.
unsafe fn request(call: &Call, name: usize, flags: usize, isolated: bool) -> bool {
    // SAFETY: the caller gives a C string or null.
    let name = unsafe { CText::at(name) };
    if name.clone().next().is_none() {
        // SAFETY: 0 is allowed.
        unsafe { settle(0) };
        return false;
    }
    end_request();
    let Some(recorder) = Recorder::synchronised() else { return false };
    // A plain path is the one kind of name whose meaning does not depend on who asks.
    let awaited = name.clone().any(|byte| byte == b'/') && name.clone().all(|byte| byte != b'$');
    let flags = u32::try_from(flags & u32::MAX as usize).unwrap_or(0);
    let event = Event::Requested { caller: call.caller as u64, flags, isolated, awaited };
    recorder.record(event, &[name, PathBuffer::new().working_directory()]);
    begin_request();
    awaited
}

fn returned(object: Option<&Object>) {
    end_request();
    // After a failure `dlerror` must stay as it is, and nothing has been loaded.
    let recorder = if object.is_some() { Recorder::synchronised() } else { Recorder::existing() };
    if let Some(recorder) = recorder {
        let path = object.map_or(CText::EMPTY, Object::name);
        recorder.record(Event::Returned { loaded: object.is_some() }, &[path]);
    }
    if object.is_none() {
        begin_request();
    }
}

/// Ends the thread's request, if it has one. `handle` is 0 or the object that it goes on to use.
unsafe fn settle(handle: usize) {
    if end_request()
        && let Some(recorder) = Recorder::synchronised()
    {
        // SAFETY: the real function is about to read the same object.
        let used = unsafe { (handle as *const Object).as_ref() };
        recorder.record(Event::Settled, &[used.map_or(CText::EMPTY, Object::name)]);
    }
}

/// Scripts set `CUDA_VISIBLE_DEVICES` and `LD_LIBRARY_PATH` themselves, with and without effect.
fn assign(name: CText, value: CText, overwrites: bool) {
    if let Some(known) = REPORTED_VARIABLES.iter().find(|known| name.clone().is(known))
        && (overwrites || !Variables::current().any(|entry| entry.value_of(known).is_some()))
        && let Some(recorder) = Recorder::existing().filter(|it| it.is_introduced())
    {
        recorder.record(Event::Assigned, &[name, value]);
    }
}

pub(crate) extern "C" fn at_start() {
    system::keeping_errno(|| Recorder::existing().or_else(Recorder::synchronised));
}

pub(crate) extern "C" fn at_exit() {
    system::keeping_errno(|| {
        if Recorder::existing().is_some_and(Recorder::is_introduced)
            && let Some(recorder) = Recorder::synchronised()
        {
            recorder.record(Event::Exiting, &[]);
        }
    });
}
