//! No test waits for ever. When a sandbox's time is up, all that runs in it is killed, which ends
//! every read and wait of its test.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// The second tier and the benchmarks, which install and time real packages, are release builds.
pub(super) const USUAL_LIMIT: Duration =
    Duration::from_secs(if cfg!(debug_assertions) { 300 } else { 3600 });

/// Fails the test when it is dropped, if the time ran out.
pub(super) struct Deadline(Option<(Sender<()>, JoinHandle<bool>)>);

impl Deadline {
    pub(super) fn start(root: PathBuf, limit: Duration) -> Self {
        let (running, ended) = mpsc::channel();
        let watch = move || {
            let (mut wait, mut has_passed) = (limit, false);
            while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                kill_all_in(&root);
                (wait, has_passed) = (Duration::from_millis(200), true);
            }
            has_passed
        };
        Self(Some((running, std::thread::spawn(watch))))
    }
}

impl Drop for Deadline {
    fn drop(&mut self) {
        let (running, watcher) = self.0.take().unwrap();
        drop(running);
        let has_passed = watcher.join().unwrap();
        assert!(!has_passed || std::thread::panicking(), "the test ran past its deadline");
    }
}

/// The folder is the sandbox's alone, so a process that works in it or has it as its home is ours.
fn kill_all_in(root: &Path) {
    let home = [b"HOME=", root.as_os_str().as_bytes()].concat();
    for entry in std::fs::read_dir("/proc").unwrap().flatten() {
        let Ok(id) = entry.file_name().to_string_lossy().parse() else { continue };
        let directory = std::fs::read_link(entry.path().join("cwd")).unwrap_or_default();
        let variables = std::fs::read(entry.path().join("environ")).unwrap_or_default();
        if directory.starts_with(root) || variables.split(|byte| *byte == 0).any(|it| it == home) {
            let _ = kill(Pid::from_raw(id), Signal::SIGKILL);
        }
    }
}
