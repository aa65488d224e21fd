//! The functions that we stand in front of, and what each one records.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use cudatrace_event::Event;

use crate::arch::{self, Call, Continuation};
use crate::link_map::{self, Object};
use crate::printing::{self, To, What, Writer};
use crate::recorder::Recorder;
use crate::system::{self, PathBuffer};
use crate::text::{CText, Variables};
use crate::{assignments, children, driver, objects, symbols};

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
    SetVariable = setenv,
    UnsetVariable = unsetenv,
    PutVariable = putenv,
    ClearVariables = clearenv,
    Execl = execl,
    Execle = execle,
    Execlp = execlp,
    Execv = execv,
    Execve = execve,
    Execvp = execvp,
    Execvpe = execvpe,
    Spawn = posix_spawn,
    SpawnSearching = posix_spawnp,
    System = system,
    OpenPipe = popen,
    GetVariable = getenv,
    Write = write,
    Writev = writev,
    Fwrite = fwrite,
    FwriteUnlocked = fwrite_unlocked,
    Fputs = fputs,
    FputsUnlocked = fputs_unlocked,
    Puts = puts,
    Fputc = fputc,
    Putc = putc,
    OldPutc = _IO_putc,
    Putchar = putchar,
    Printf = printf,
    Fprintf = fprintf,
    Dprintf = dprintf,
    Vprintf = vprintf,
    Vfprintf = vfprintf,
    CheckedPrintf = __printf_chk,
    CheckedFprintf = __fprintf_chk,
    CheckedDprintf = __dprintf_chk,
    CheckedVprintf = __vprintf_chk,
    CheckedVfprintf = __vfprintf_chk,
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

extern "C" fn absent() -> usize {
    0
}

/// What serves a call that comes before we can find libc.
fn without_libc(hook: Hook) -> *const () {
    match hook {
        Hook::Write => arch::system_call::<{ libc::SYS_write }> as _,
        Hook::Writev => arch::system_call::<{ libc::SYS_writev }> as _,
        // There is no environment yet either, so this is `getenv`'s own answer.
        _ => absent as _,
    }
}

fn real(hook: Hook) -> usize {
    let known = &REAL[hook as usize];
    if known.load(Relaxed) == 0 {
        let found = symbols::next(NAMES[hook as usize]);
        known.store(found.unwrap_or(absent as *const () as usize), Relaxed);
    }
    known.load(Relaxed)
}

/// Where `posix_spawn` has its `envp`, and where `execve` has.
const SPAWN_VARIABLES: usize = 5;
const EXEC_VARIABLES: usize = 2;
/// The handle `RTLD_NEXT`. `RTLD_DEFAULT` is 0, and any other is an object.
const NEXT_HANDLE: usize = usize::MAX;

/// A C `int`, whose register may have anything in its upper half.
#[expect(clippy::cast_possible_truncation, reason = "that is its purpose")]
pub(crate) fn int(register: usize) -> u32 {
    register as u32
}

/// # Safety
/// `call` holds valid arguments of the function that `hook` names.
pub(crate) unsafe extern "C" fn before(call: Call, hook: Hook) -> Continuation {
    if !link_map::is_ready() {
        return Continuation { function: without_libc(hook) as usize, awaited: 0 };
    }
    // SAFETY: by the caller's promise.
    let awaited = unsafe {
        match (hook, stdio(hook)) {
            (_, Some((to, what))) => {
                printing::before_stdio(call, to, what);
                false
            }
            (Hook::Write | Hook::Writev, _) => Writer::of(int(call.argument(0))).is_some(),
            (Hook::GetVariable, _) => {
                driver::variable_read(call.caller());
                false
            }
            _ => before_rare_call(call, hook),
        }
    };
    Continuation { function: real(hook), awaited: awaited.into() }
}

/// Where and what a function of stdio prints.
fn stdio(hook: Hook) -> Option<(To, What)> {
    Some(match hook {
        Hook::Fwrite | Hook::FwriteUnlocked => (To::Stream(3), What::Elements),
        Hook::Fputs | Hook::FputsUnlocked => (To::Stream(1), What::Text),
        Hook::Puts => (To::Stdout, What::Line),
        Hook::Fputc | Hook::Putc | Hook::OldPutc => (To::Stream(1), What::Character),
        Hook::Putchar => (To::Stdout, What::Character),
        Hook::Printf => (To::Stdout, What::Format(0)),
        Hook::Fprintf => (To::Stream(0), What::Format(1)),
        Hook::Dprintf => (To::Descriptor, What::Format(1)),
        Hook::Vprintf => (To::Stdout, What::FormatAndList(0)),
        Hook::Vfprintf => (To::Stream(0), What::FormatAndList(1)),
        Hook::CheckedPrintf => (To::Stdout, What::Format(1)),
        Hook::CheckedFprintf => (To::Stream(0), What::Format(2)),
        Hook::CheckedDprintf => (To::Descriptor, What::Format(2)),
        Hook::CheckedVprintf => (To::Stdout, What::FormatAndList(1)),
        Hook::CheckedVfprintf => (To::Stream(0), What::FormatAndList(2)),
        _ => return None,
    })
}

/// Records a call of the loader, a change of a variable or the start of a program, and says whether
/// to wait for its result. It takes more stack than a signal handler that prints may have.
#[inline(never)]
unsafe fn before_rare_call(call: Call, hook: Hook) -> bool {
    // SAFETY: each argument is read as the type that the real function gives it, and nothing that
    // is read is kept.
    system::keeping_errno(|| unsafe {
        let (first, second, third) = (call.argument(0), call.argument(1), call.argument(2));
        match hook {
            Hook::Open => return request(call, first, second, false),
            Hook::OpenIn => return request(call, second, third, first != 0),
            Hook::Error => return is_requesting(),
            Hook::Spawn | Hook::SpawnSearching => {
                children::withdraw_from_argument(call, SPAWN_VARIABLES);
                return first != 0;
            }
            Hook::Symbol | Hook::VersionedSymbol => {
                settle(if first == NEXT_HANDLE { 0 } else { first });
            }
            Hook::Close => {
                settle(0);
                objects::expect_unloading();
            }
            Hook::SetVariable => {
                let (name, value) = (CText::at(first), CText::at(second));
                assignments::set(&name, &value, int(third) != 0, &Variables::current());
            }
            Hook::UnsetVariable => assignments::unset(&CText::at(first), &Variables::current()),
            Hook::PutVariable => assignments::put(&CText::at(first), &Variables::current()),
            Hook::ClearVariables => assignments::clear(&Variables::current()),
            Hook::Execve | Hook::Execvpe => exec_with_variables(call, EXEC_VARIABLES),
            Hook::Execle => {
                // Its `envp` follows the null pointer that ends the program's arguments.
                let mut index = 2;
                while call.argument(index) != 0 {
                    index += 1;
                }
                exec_with_variables(call, index + 1);
            }
            Hook::Execl | Hook::Execlp | Hook::Execv | Hook::Execvp => {
                children::exec(CText::at(first), Variables::current());
                children::withdraw_from_current(Variables::current());
            }
            Hook::System | Hook::OpenPipe => {
                children::shell(Variables::current());
                children::withdraw_from_current(Variables::current());
            }
            _ => {}
        }
        false
    })
}

/// # Safety
/// `call` is an exec, and has its `envp` as argument `index`.
unsafe fn exec_with_variables(call: Call, index: usize) {
    // SAFETY: by the caller's promise.
    unsafe {
        children::exec(CText::at(call.argument(0)), Variables::at(call.argument(index)));
        children::withdraw_from_argument(call, index);
    }
}

/// # Safety
/// `call` holds the arguments and the result of the function that `hook` names.
pub(crate) unsafe extern "C" fn after(call: Call, hook: Hook) {
    // SAFETY: by the caller's promise.
    unsafe {
        match hook {
            Hook::Write => printing::after_write(call, false),
            Hook::Writev => printing::after_write(call, true),
            _ => after_rare_call(call, hook),
        }
    }
}

#[inline(never)]
unsafe fn after_rare_call(call: Call, hook: Hook) {
    let result = call.result();
    // SAFETY: each value is read as the type that the real function gives it.
    system::keeping_errno(|| unsafe {
        match hook {
            Hook::Open | Hook::OpenIn => returned(Object::at(result)),
            Hook::Error if result != 0 && end_request() => {
                if let Some(recorder) = Recorder::existing().filter(|it| it.is_introduced()) {
                    recorder.record(Event::Failed, &[CText::at(result)]);
                }
            }
            Hook::Spawn | Hook::SpawnSearching if int(result) == 0 => children::spawned(
                (call.argument(0) as *const u32).read(),
                CText::at(call.argument(1)),
                Variables::at(call.argument(SPAWN_VARIABLES)),
            ),
            _ => {}
        }
    });
}

/// Records a request, and says whether we may wait for its result.
unsafe fn request(call: Call, name: usize, flags: usize, isolated: bool) -> bool {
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
    let flags = int(flags);
    let event = Event::Requested { caller: call.caller() as u64, flags, isolated, awaited };
    recorder.record(event, &[name, PathBuffer::new().working_directory()]);
    begin_request();
    awaited
}

fn returned(object: Option<Object>) {
    end_request();
    // After a failure `dlerror` must stay as it is, and nothing has been loaded.
    let recorder = if object.is_some() { Recorder::synchronised() } else { Recorder::existing() };
    if let Some(recorder) = recorder {
        let path = object.as_ref().map_or(CText::EMPTY, Object::name);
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
        let used = unsafe { Object::at(handle) };
        recorder.record(Event::Settled, &[used.as_ref().map_or(CText::EMPTY, Object::name)]);
    }
}

pub(crate) fn at_start() {
    system::keeping_errno(|| Recorder::existing().or_else(Recorder::synchronised));
}

pub(crate) fn at_exit() {
    system::keeping_errno(|| {
        if Recorder::existing().is_some_and(Recorder::is_introduced)
            && let Some(recorder) = Recorder::synchronised()
        {
            recorder.record(Event::Exiting, &[]);
        }
    });
}
