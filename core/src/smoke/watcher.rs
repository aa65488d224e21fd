//! A child that asks NVML which processes are on a GPU, until it sees one of the traced ones.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ChildStdout, Stdio};

use super::protocol::WorkerRequest;
use super::{Task, worker_command};
use crate::host::Environment;

/// That child. It ends with the thread that started it.
pub struct Watcher(ChildStdout);

impl Watcher {
    /// Starts one for the processes that write to the event log `log_inode`, and have loaded `driver`.
    pub fn start(environment: &Environment, driver: &Path, log_inode: u64) -> io::Result<Self> {
        let task = Task::Watch { beside: driver.with_file_name(""), log_inode };
        let mut command = worker_command(environment, &WorkerRequest { task, links: None })?;
        // In a group of its own, it is no part of the user's job.
        let mut child = command.process_group(0).stderr(Stdio::null()).spawn()?;
        child.stdout.take().map(Self).ok_or(io::ErrorKind::BrokenPipe.into())
    }

    /// Whether it has seen one. It says nothing else.
    pub fn has_seen(&self) -> bool {
        let mut waiting: libc::c_int = 0;
        // SAFETY: the request writes one integer.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::FIONREAD, &raw mut waiting) };
        waiting > 0
    }
}
