//! The driver, by way of `libloading`. Its results stay numbers, and a missing function is an error.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libloading::Library;

use super::{Failure, Message, Passed, Reporter, Result, call};
use crate::catalog::NO_DEVICE;
use crate::model::{CudaVersion, prose};

pub(super) struct Driver {
    /// It is never closed: a driver does not survive that.
    pub(super) library: &'static Library,
    pub(super) path: Option<PathBuf>,
    pub(super) cuda: Option<CudaVersion>,
}

/// Calls a function of the driver, and turns any result but success into an error.
macro_rules! ask {
    ($driver:expr, $name:expr $(, $argument:expr => $type:ty)*) => {
        call!($driver.library, $name $(, $argument => $type)*).and_then(|code| $driver.result($name, code))
    };
}
pub(super) use ask;

pub(super) fn load(name: impl AsRef<OsStr>) -> Result<&'static Library> {
    // SAFETY: this process exists to run these libraries' code, whatever it does.
    match unsafe { Library::new(name.as_ref()) } {
        Ok(library) => Ok(Box::leak(Box::new(library))),
        Err(error) => Err(Failure::Unloadable(
            std::error::Error::source(&error).unwrap_or(&error).to_string(),
        )),
    }
}

impl Driver {
    /// Loads and starts the driver, and counts its GPUs.
    pub(super) fn start(reporter: &mut Reporter) -> Result<((Self, u32), Passed)> {
        let library = load("libcuda.so.1")?;
        let mut driver = Self { library, path: path_of(library), cuda: None };
        let mut number = 0_u32;
        if ask!(driver, "cuDriverGetVersion", &raw mut number => *mut u32).is_ok() && number > 0 {
            driver.cuda = Some(CudaVersion::from_number(number));
        }
        reporter.send(&Message::Driver {
            library: driver.path.clone().map(Into::into),
            cuda: driver.cuda,
        });
        ask!(driver, "cuInit", 0 => u32)?;
        let mut count = 0_u32;
        ask!(driver, "cuDeviceGetCount", &raw mut count => *mut u32)?;
        driver.result("cuDeviceGetCount", if count == 0 { NO_DEVICE } else { 0 })?;
        reporter.send(&Message::Count(count));
        let cuda = driver.cuda.map(|cuda| format!(", for CUDA up to {cuda}")).unwrap_or_default();
        let detail = format!("started{cuda}, with {}", prose::count(count as usize, "GPU"));
        let facts = Vec::from_iter(
            driver.path.as_ref().map(|path| ("library".to_owned(), crate::model::text_of(path))),
        );
        Ok(((driver, count), Passed { detail, facts }))
    }

    pub(super) fn result(&self, call: &str, code: u32) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let mut name: *const c_char = std::ptr::null();
        let is_named = call!(self.library, "cuGetErrorName", code => u32, &raw mut name => *mut *const c_char)
            == Ok(0);
        // SAFETY: the driver gives a static C string.
        let name = (is_named && !name.is_null())
            .then(|| unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned());
        Err(Failure::Driver { call: call.to_owned(), code, name })
    }

    pub(super) fn device(&self, index: u32) -> Result<c_int> {
        let mut device = 0;
        ask!(self, "cuDeviceGet", &raw mut device => *mut c_int, index => u32).map(|()| device)
    }
}

/// The file that the loader chose.
fn path_of(library: &Library) -> Option<PathBuf> {
    // SAFETY: the symbol is only used as an address, and `dladdr` gives a C string on success.
    unsafe {
        let address = *library.get::<*const c_void>(b"cuInit").ok()?;
        let mut details: libc::Dl_info = std::mem::zeroed();
        let name = (libc::dladdr(address, &raw mut details) != 0)
            .then(|| CStr::from_ptr(details.dli_fname))?;
        std::path::absolute(OsStr::from_bytes(name.to_bytes())).ok()
    }
}
