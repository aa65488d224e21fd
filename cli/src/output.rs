//! Where a report goes.

use std::fs::Permissions;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anstream::AutoStream;
use cudatrace_core::model::Report;
use tempfile::NamedTempFile;

use crate::arguments::Style;
use crate::failure::Failure;
use crate::render;

/// Where a command reports when no file is named.
#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

pub(crate) struct Output<'a> {
    style: &'a Style,
    writer: Box<dyn Write>,
    is_coloured: bool,
}

impl<'a> Output<'a> {
    /// Opens the destination. A run does this first, so that a bad path costs no training.
    pub(crate) fn open(style: &'a Style, stream: Stream) -> Result<Self, Failure> {
        let (writer, wanted): (Box<dyn Write>, _) = match (&style.output, stream) {
            (Some(path), _) => (
                Box::new(fs_err::File::create(path).map_err(Failure::Output)?),
                anstream::ColorChoice::Never,
            ),
            (None, Stream::Stdout) => (Box::new(io::stdout()), AutoStream::choice(&io::stdout())),
            (None, Stream::Stderr) => (Box::new(io::stderr()), AutoStream::choice(&io::stderr())),
        };
        let is_coloured = match style.color {
            clap::ColorChoice::Auto => wanted != anstream::ColorChoice::Never,
            choice => choice == clap::ColorChoice::Always,
        };
        Ok(Self { style, writer, is_coloured })
    }

    pub(crate) fn write(mut self, report: &Report) -> Result<(), Failure> {
        let text = render::render(report, self.style, self.is_coloured);
        deliver(&mut self.writer, text.as_bytes())
    }
}

pub(crate) fn deliver(writer: &mut dyn Write, bytes: &[u8]) -> Result<(), Failure> {
    match writer.write_all(bytes).and_then(|()| writer.flush()) {
        // The reader has all that it wanted.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::Output(error)),
        _ => Ok(()),
    }
}

/// A hidden file in `folder`, to be given its name once it is whole.
pub(crate) fn draft(folder: &Path) -> io::Result<NamedTempFile> {
    // The user's umask decides, as for any other file.
    tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
}

/// Writes a file so that no reader, and no crash, ever sees a part of it.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = draft(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(io::Error::from)
}
