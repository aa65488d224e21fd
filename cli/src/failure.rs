//! What ends a command without a report.

use std::io::{self, Write};
use std::process::ExitCode;

use cudatrace_core::pipeline::InputError;

use crate::render::plain;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("cannot write the report: {0}")]
    Output(io::Error),
    #[error("cannot make a folder to work in: {0}")]
    Folder(io::Error),
    #[error("cannot run {program}: {reason}")]
    Start { program: String, reason: String, status: u8 },
}

impl Failure {
    /// Tells the user, and gives the exit status.
    pub(crate) fn report(&self) -> ExitCode {
        notice(&self.to_string());
        ExitCode::from(match self {
            Self::Start { status, .. } => *status,
            _ => 2,
        })
    }
}

/// One line on stderr, in one write, so that it is not torn by the program's own output.
pub(crate) fn notice(message: &str) {
    // If stderr is gone there is nobody to tell.
    let _ = io::stderr().write_all(format!("cudatrace: {}\n", plain(message)).as_bytes());
}
