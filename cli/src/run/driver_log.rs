//! The file to which the driver logs its errors: the user's own if they have named one, or else ours.

use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cudatrace_core::host::Environment;
use cudatrace_core::logs::DriverLog;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use nix::sys::statvfs::statvfs;
use tempfile::TempDir;

const VARIABLE: &str = "CUDA_LOG_FILE";
/// The most that is read at one time, and the size at which ours is emptied.
const LARGEST: u64 = 1 << 20;

/// Our file and its folder, for a signal handler to remove.
static OWN: OnceLock<[CString; 2]> = OnceLock::new();

pub(super) struct DriverLogFile {
    path: PathBuf,
    /// Once it is gone, a child that outlives us has nowhere to write, and the driver does not mind.
    folder: Option<TempDir>,
    position: u64,
    /// Why some of it was not read.
    loss: Option<&'static str>,
}

impl DriverLogFile {
    /// With `is_followed`, it will be read while the program runs, and so cannot fill a disk.
    pub(super) fn choose(environment: &Environment, is_followed: bool) -> Option<Self> {
        if let Some(value) = environment.variables.get(std::ffi::OsStr::new(VARIABLE)) {
            let path = environment.directory.join(value);
            let position = path.metadata().map_or(0, |it| it.len());
            // What goes to a stream is heard with the rest of it.
            let is_file = !["", "stdout", "stderr"].iter().any(|it| value == it);
            return is_file.then_some(Self { path, folder: None, position, loss: None });
        }
        // A write past `ulimit -f` would kill the program.
        if !is_followed || getrlimit(Resource::RLIMIT_FSIZE).ok()?.0 != RLIM_INFINITY {
            return None;
        }
        let folder = crate::cache::scratch().ok()?;
        let path = folder.path().join("driver.log");
        let name = |path: &Path| CString::new(path.as_os_str().as_bytes()).unwrap_or_default();
        OWN.get_or_init(|| [name(&path), name(folder.path())]);
        Some(Self { path, folder: Some(folder), position: 0, loss: None })
    }

    pub(super) fn variable(&self) -> Option<(&'static str, OsString)> {
        self.folder.as_ref().map(|_| (VARIABLE, self.path.clone().into()))
    }

    /// Gives `log` the lines that are new.
    pub(super) fn read(&mut self, log: &mut DriverLog) {
        if let Err(loss) = self.read_new(log) {
            self.loss = Some(loss);
        }
    }

    fn read_new(&mut self, log: &mut DriverLog) -> Result<(), &'static str> {
        const DELETED: &str = "the driver's log was deleted";
        const UNREADABLE: &str = "the driver's log cannot be read";
        let size = match self.path.metadata() {
            Ok(file) if file.is_file() => file.len(),
            // To open a pipe would take lines from its reader.
            Ok(_) => return Err("the driver's log is not a plain file"),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(UNREADABLE),
            // The driver makes it with its first line.
            Err(_) if self.position == 0 && self.path.parent().is_some_and(Path::is_dir) => {
                return Ok(());
            }
            Err(_) => {
                self.position = 0;
                return Err(DELETED);
            }
        };
        if size < self.position {
            (self.position, self.loss) = (0, Some(DELETED));
        }
        if size == self.position {
            return Ok(());
        }
        let file = File::options().read(true).write(self.folder.is_some()).open(&self.path);
        let file = file.map_err(|_| UNREADABLE)?;
        self.read_part(&file, log);
        if size > self.position + LARGEST {
            (self.position, self.loss) = (size - LARGEST, Some("the driver logged too fast"));
            self.read_part(&file, log);
        }
        // The driver appends, so it goes on at the new end.
        if self.folder.is_some() && size > LARGEST && file.set_len(0).is_ok() {
            self.position = 0;
        }
        Ok(())
    }

    fn read_part(&mut self, file: &File, log: &mut DriverLog) {
        let mut bytes = vec![0; usize::try_from(LARGEST).unwrap_or_default()];
        let length = file.read_at(&mut bytes, self.position).unwrap_or(0);
        for line in bytes[..length].split_inclusive(|byte| *byte == b'\n') {
            if line.ends_with(b"\n") || line.len() == bytes.len() {
                log.take(line);
                self.position += line.len() as u64;
            }
        }
    }

    /// Why some of it was not read, or never written.
    pub(super) fn loss(&self) -> Option<&'static str> {
        let is_full = || {
            let disk = self.path.parent().and_then(|folder| statvfs(folder).ok());
            disk.is_some_and(|it| it.blocks() > 0 && it.blocks_free() == 0)
        };
        self.loss.or_else(|| is_full().then_some("the disk of the driver's log is full"))
    }
}

/// Removes ours. It is safe in a signal handler.
pub(super) fn remove() {
    if let Some([file, folder]) = OWN.get() {
        // SAFETY: both are C strings that are set for good.
        unsafe {
            libc::unlink(file.as_ptr());
            libc::rmdir(folder.as_ptr());
        }
    }
}
