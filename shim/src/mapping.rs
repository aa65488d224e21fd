//! The tracer's log, seen through a few small windows. Mapping all of it would use up address
//! space that the program may need.

use core::ffi::c_long;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use cudatrace_event::{HEADER_WORDS, Log, OUTPUT_BYTES, Output, Record, Records};

use crate::system;
use crate::text::CText;

const WORD: usize = size_of::<u64>();
/// The largest page that the architecture may have.
const PAGE: usize = if cfg!(target_arch = "aarch64") { 64 << 10 } else { 4 << 10 };
const WINDOW_SIZE: usize = 4 * PAGE;
/// A window that is far behind catches up in steps of this size, if there is room for them.
const STEP_SIZE: usize = 1 << 20;
/// How often a writer lets others run before it gives its record up.
const MAX_TRIES: usize = 10_000;
/// A process whose address space is limited to less than this is not asked to spare a megabyte.
const ROOM_FOR_OUTPUT: u64 = 256 << 20;

static HEADER: AtomicUsize = AtomicUsize::new(0);
static OUTPUT: AtomicUsize = AtomicUsize::new(0);
static FILE_SIZE: AtomicUsize = AtomicUsize::new(0);
/// A writer takes any that is free. So none waits for a thread that a signal handler has
/// interrupted, or that a fork has left behind.
static WINDOWS: [Window; 8] = [const { Window::new() }; 8];

/// A part of the file. It needs no descriptor to move on: it drops its front, and grows.
struct Window {
    is_taken: AtomicBool,
    address: AtomicUsize,
    offset: AtomicUsize,
    length: AtomicUsize,
}

pub(crate) fn is_open() -> bool {
    HEADER.load(Acquire) != 0
}

/// Maps the file at `path` for good, if its first word is `token`, and keeps no descriptor.
///
/// The path names a descriptor of the tracer. If we outlive the tracer, it may come to name
/// anything else, so nothing here blocks or writes.
pub(crate) fn open(path: &CText, token: u64) {
    let flags = c_long::from(libc::O_RDWR | libc::O_CLOEXEC | libc::O_NOCTTY | libc::O_NONBLOCK);
    let (mut first_words, start) = ([0_u64; HEADER_WORDS], 0 as c_long);
    // SAFETY: the calls write only `first_words`.
    unsafe {
        let file = libc::syscall(libc::SYS_openat, system::HERE, path.address(), flags);
        if file < 0 {
            return;
        }
        libc::syscall(libc::SYS_pread64, file, &raw mut first_words, HEADER_WORDS * WORD, start);
        let [its_token, end, _, output] = first_words;
        if its_token == token {
            let size = libc::syscall(libc::SYS_lseek, file, start, c_long::from(libc::SEEK_END));
            map_windows(file, if output == 0 { size.cast_unsigned() } else { output }, end);
            map_output(file, output);
        }
        libc::syscall(libc::SYS_close, file);
    }
}

/// `size` is the room for the log, and `end` is where the log's records end now.
fn map_windows(file: c_long, size: u64, end: u64) -> Option<()> {
    let offset = page_start(byte_offset(usize::try_from(end).ok()?)?);
    FILE_SIZE.store(usize::try_from(size).ok()?, Relaxed);
    for window in &WINDOWS {
        window.address.store(system::map_file(file, offset, WINDOW_SIZE)?, Relaxed);
        window.offset.store(offset, Relaxed);
        window.length.store(WINDOW_SIZE, Relaxed);
    }
    HEADER.store(system::map_file(file, 0, PAGE)?, Release);
    Some(())
}

fn map_output(file: c_long, offset: u64) -> Option<()> {
    if offset != 0 && system::address_space_limit() >= ROOM_FOR_OUTPUT {
        OUTPUT.store(system::map_file(file, usize::try_from(offset).ok()?, OUTPUT_BYTES)?, Release);
    }
    Some(())
}

/// Where a copy of the output goes, if one is wanted.
pub(crate) fn output() -> Option<&'static Output> {
    // SAFETY: the address is 0 or that of a mapping which is never removed.
    unsafe { (OUTPUT.load(Acquire) as *const Output).as_ref() }
}

/// Adds a record to the log, or counts it as lost. The log must be open.
pub(crate) fn append(record: Record, text: impl Iterator<Item = u8> + Clone) {
    let header = HEADER.load(Acquire) as *const [AtomicU64; HEADER_WORDS];
    // SAFETY: the address is 0 or that of a mapping which is never removed.
    let Some(log) = unsafe { header.as_ref() }.and_then(|words| Log::new(words)) else { return };
    for _ in 0..MAX_TRIES {
        if log.lost() > 0 {
            break;
        }
        if let Some(mut window) = WINDOWS.iter().find(|it| !it.is_taken.swap(true, Acquire)) {
            log.append_through(&mut window, record, text);
            return window.is_taken.store(false, Release);
        }
        system::yield_processor();
    }
    log.count_as_lost();
}

fn byte_offset(position: usize) -> Option<usize> {
    position.checked_add(HEADER_WORDS)?.checked_mul(WORD)
}

fn page_start(offset: usize) -> usize {
    offset - offset % PAGE
}

impl Records for &Window {
    fn words(&mut self, position: usize, count: usize) -> Option<&[AtomicU64]> {
        let (start, end) = (byte_offset(position)?, byte_offset(position.checked_add(count)?)?);
        if start < self.offset.load(Relaxed) || end > FILE_SIZE.load(Relaxed) {
            return None;
        }
        if end > self.offset.load(Relaxed) + self.length.load(Relaxed) {
            self.move_to(page_start(start))?;
            self.resize((page_start(end) + PAGE - page_start(start)).max(WINDOW_SIZE))?;
        }
        let address = self.address.load(Relaxed) + start - self.offset.load(Relaxed);
        // SAFETY: the window covers these words, and only its holder moves it. The tracer seals the
        // file's size, so they stay backed.
        Some(unsafe { core::slice::from_raw_parts(address as *const AtomicU64, count) })
    }
}

impl Window {
    const fn new() -> Self {
        Self {
            is_taken: AtomicBool::new(false),
            address: AtomicUsize::new(0),
            offset: AtomicUsize::new(0),
            length: AtomicUsize::new(0),
        }
    }

    /// Makes it begin at `target`. It shrinks before it grows, so it moves even when the program has
    /// used up its address space.
    fn move_to(&self, target: usize) -> Option<()> {
        loop {
            let distance = target - self.offset.load(Relaxed);
            let passed = distance.min(self.length.load(Relaxed) - PAGE);
            // SAFETY: the pages are this window's, and its holder is done with them.
            unsafe { system::unmap(self.address.fetch_add(passed, Relaxed), passed) };
            self.offset.fetch_add(passed, Relaxed);
            self.length.fetch_sub(passed, Relaxed);
            if passed == distance {
                return Some(());
            }
            let step = (distance - passed + PAGE).min(STEP_SIZE);
            self.resize(step).or_else(|| self.resize(WINDOW_SIZE))?;
        }
    }

    fn resize(&self, length: usize) -> Option<()> {
        let (address, old_length) = (self.address.load(Relaxed), self.length.load(Relaxed));
        // SAFETY: the mapping is this window's, and nothing points into it.
        self.address.store(unsafe { system::remap(address, old_length, length) }?, Relaxed);
        self.length.store(length, Relaxed);
        Some(())
    }
}
