//! The kinds of cure that a diagnosis may ask for. `fix` turns them into commands.

use crate::catalog::Framework;
use crate::host::{Distribution, Python, Toolkit};
use crate::model::{CudaVersion, FilePath, Fix};
use crate::predict::Build;

/// A kind of cure for the requests of a diagnosis.
pub enum Remedy<'a> {
    /// Take the folders of the wrong copies off `LD_LIBRARY_PATH`.
    DropPathEntries,
    /// Make the loader find the right copies, which are on the machine.
    Reach,
    /// Install the libraries.
    Install,
    /// Install them on a machine that we cannot see.
    InstallAnywhere,
    /// Install a newer release of them.
    Upgrade,
    /// Install again the packages that own the files that were found.
    Reinstall,
    /// Install these distributions again.
    Restore(Vec<&'a Distribution>),
    /// Install the driver, or bring it into a container.
    InstallDriver,
    /// Upgrade the driver to one that supports this CUDA.
    NewerDriver(CudaVersion),
    /// Install a build of the package that suits the driver and the GPU.
    OtherBuild(&'a Build),
    /// Install the framework's build with CUDA.
    GpuBuild {
        /// Which.
        framework: &'a Framework,
        /// Where.
        python: Option<&'a Python>,
        /// The build that it replaces.
        installed: Option<&'a Distribution>,
    },
    /// Install the build of an extension that goes with its framework.
    Match {
        /// The framework's distribution, if the symbols tell.
        framework: Option<&'a str>,
        /// The extension's, if it has one.
        extension: Option<&'a Distribution>,
    },
    /// Remove the files that were found, and install the real ones.
    Replace,
    /// Remove these files.
    Remove(Vec<FilePath>),
    /// Rebuild the loader's cache, after adding this folder to it.
    Ldconfig(Option<FilePath>),
    /// Of two distributions that overwrite each other, have only one.
    KeepOne {
        /// That one.
        keep: &'a Distribution,
        /// The other.
        drop: &'a Distribution,
    },
    /// Put one toolkit's libraries on `LD_LIBRARY_PATH` in place of another's.
    SwapToolkit {
        /// The one that is there.
        from: &'a Toolkit,
        /// The one that should be.
        to: &'a Toolkit,
    },
    /// Have nvcc use a gcc of this major or older.
    OlderGcc(u32),
    /// Give XLA its libdevice and ptxas.
    Libdevice(&'a Build),
    /// Give the linker this driver as `libcuda.so`.
    LinkerName(FilePath),
    /// Load this library when the program starts.
    Preload(std::path::PathBuf),
    /// Something that needs no fitting to the machine.
    Ready(Fix),
}

impl Remedy<'_> {
    pub(super) fn advice(summary: impl Into<String>) -> Self {
        Self::Ready(Fix::advice(summary))
    }
}
