//! Where a wheel's bytes are.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::cursor::index;
use crate::remote::Remote;

/// A zip file, here or on a server.
#[derive(Clone)]
pub enum Archive {
    /// On this machine.
    Local(Arc<File>),
    /// On a server.
    Remote(Arc<Remote>),
}

impl Archive {
    pub(super) fn size(&self) -> io::Result<u64> {
        match self {
            Self::Local(file) => Ok(file.metadata()?.len()),
            Self::Remote(remote) => Ok(remote.size()),
        }
    }

    /// The bytes of `range`. Those up to `until` will probably be wanted next.
    pub(super) fn read(&self, range: Range<u64>, until: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; index(range.end - range.start)];
        match self {
            Self::Local(file) => file.read_exact_at(&mut bytes, range.start)?,
            Self::Remote(remote)
                if remote.read_at(&mut bytes, range.start, until)? == bytes.len() => {}
            Self::Remote(_) => return Err(io::ErrorKind::UnexpectedEof.into()),
        }
        Ok(bytes)
    }
}

impl rawzip::ReaderAt for Archive {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self {
            Self::Local(file) => FileExt::read_at(&**file, buffer, offset),
            Self::Remote(remote) => remote.read_at(buffer, offset, 0),
        }
    }
}
