//! What a log, or the output of a tool pasted with it, tells of the machine that it is from.

use std::path::PathBuf;

use super::Log;
use crate::catalog::{self, Meaning};
use crate::model::{ComputeCapability, CudaVersion, DriverVersion};

/// That machine.
#[derive(Debug, Default)]
pub struct LoggedHost {
    /// Whether it runs Windows.
    pub is_windows: bool,
    /// Its driver.
    pub driver: Option<DriverVersion>,
    /// The newest CUDA that its driver supports, which is what nvidia-smi shows.
    pub ceiling: Option<CudaVersion>,
    /// The toolkit that its nvcc belongs to, or that a sample was built with.
    pub toolkit: Option<CudaVersion>,
    /// Its GPU.
    pub gpu: Option<String>,
    /// That GPU's architecture.
    pub capability: Option<ComputeCapability>,
    /// Paths that were there.
    pub paths: Vec<PathBuf>,
}

impl Log {
    /// What it tells of its machine.
    pub fn host(&self) -> LoggedHost {
        fn first<T: std::str::FromStr>(log: &Log, group: &str) -> Option<T> {
            log.meaning(Meaning::Setting).find_map(|clue| clue.get(group)?.parse().ok())
        }
        let (driver, gpu) = (first(self, "driver"), first::<String>(self, "gpu"));
        let found = self.clues.iter().filter(|clue| clue.wording.means != Meaning::Missing);
        let paths = found.filter_map(|clue| clue.get("path").or(clue.get("library")));
        LoggedHost {
            is_windows: self.has("windows"),
            ceiling: first(self, "ceiling").or_else(|| catalog::cuda_of_driver(driver.as_ref()?)),
            toolkit: first(self, "toolkit").or_else(|| first(self, "runtime")),
            capability: first(self, "capability")
                .or_else(|| Some(catalog::architecture_of_gpu(gpu.as_ref()?)?.capability)),
            paths: paths.filter(|path| path.starts_with('/')).map(PathBuf::from).collect(),
            driver,
            gpu,
        }
    }
}
