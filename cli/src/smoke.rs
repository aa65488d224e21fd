//! The two ends of `cudatrace smoke`: what the parent needs, and the start of the child.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use cudatrace_core::pipeline::Smoke;
use cudatrace_core::smoke::{WORKER_NAME, worker};
use tempfile::TempDir;

use crate::arguments::SmokeOptions;
use crate::failure::Failure;

/// The request, and its folder, which lasts as long as the value does.
pub(crate) fn prepare(options: &SmokeOptions) -> Result<(TempDir, Smoke), Failure> {
    let folder = crate::cache::scratch().map_err(Failure::Folder)?;
    let smoke = Smoke {
        device: options.device,
        timeout: Duration::from_secs(options.timeout),
        folder: folder.path().to_owned(),
    };
    Ok((folder, smoke))
}

/// If this process is the child, does its work and does not return.
pub(crate) fn serve_if_worker() {
    let mut arguments = std::env::args_os();
    if arguments.next().is_none_or(|name| name != WORKER_NAME) {
        return;
    }
    // NVIDIA's libraries print their last words on stdout, which must not mix with ours.
    let parent = io::stdout().as_fd().try_clone_to_owned().map(File::from);
    if let (Ok(mut parent), Some(order), Ok(())) =
        (parent, arguments.next(), nix::unistd::dup2_stdout(io::stderr()))
    {
        worker::serve(&order.to_string_lossy(), &mut parent);
    }
    // SAFETY: ends the process. A driver's exit handlers can hang, and we have nothing to flush.
    unsafe { libc::_exit(0) }
}
