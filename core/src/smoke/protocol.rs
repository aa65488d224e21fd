//! What we and the child say to each other, as lines of JSON.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::catalog;
use crate::model::{Check, CheckKind, ComputeCapability, CudaVersion, FilePath, Gpu};

#[derive(Serialize, Deserialize)]
pub(super) struct WorkerRequest {
    pub(super) task: Task,
    /// A folder that is first on the child's search path.
    pub(super) links: Option<PathBuf>,
}

/// What a child does.
#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Starts the driver and describes every GPU.
    Describe,
    /// Waits until NVML lists a traced process on a GPU, and says so.
    Watch {
        /// The folder of the driver that the program has.
        beside: PathBuf,
        /// The inode of the event log, by which its processes are known.
        log_inode: u64,
    },
    /// Runs every check on one GPU.
    Exercise {
        /// Its index among the visible ones.
        device: u32,
        /// The libraries to try.
        libraries: Libraries,
    },
}

/// For each library, the files to load in order, the library itself last; or why there are none.
#[derive(Clone, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Libraries {
    pub cublas: Result<Vec<PathBuf>, String>,
    pub nvrtc: Result<Vec<PathBuf>, String>,
    pub cudnn: Result<Vec<PathBuf>, String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Step {
    pub(super) name: CheckKind,
    pub(super) device: Option<u32>,
    pub(super) library: Option<String>,
}

impl Step {
    pub(super) fn new(name: CheckKind, device: Option<u32>, library: Option<&str>) -> Self {
        Self { name, device, library: library.map(str::to_owned) }
    }
}

impl Task {
    /// The steps that are reported whether they are reached or not.
    pub(super) fn steps(&self) -> Vec<Step> {
        let mut steps = vec![Step::new(CheckKind::Driver, None, None)];
        if let Self::Exercise { device, .. } = self {
            steps.extend(
                [CheckKind::Device, CheckKind::Kernel, CheckKind::Matmul, CheckKind::Bandwidth]
                    .map(|name| Step::new(name, Some(*device), None)),
            );
            steps.extend(
                ["cuBLAS", "NVRTC", "cuDNN"]
                    .map(|it| Step::new(CheckKind::Libraries, Some(*device), Some(it))),
            );
        }
        steps
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Begin(Step),
    End(Check, Option<Failure>),
    Driver { library: Option<FilePath>, cuda: Option<CudaVersion> },
    Count(u32),
    Gpu(Gpu),
    Prohibited(u32),
}

/// Why a check failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    /// The loader could not load a library.
    #[error("{0}")]
    Unloadable(String),
    /// The driver returned an error.
    #[error("{call} gave error {code}{}", catalog::driver_error(*code).map(|it| &it.name).or(name.as_ref()).map(|it| format!(", {it}")).unwrap_or_default())]
    Driver {
        /// What was called.
        call: String,
        /// The error's number.
        code: u32,
        /// The driver's own name for it.
        name: Option<String>,
    },
    /// One of NVIDIA's other libraries returned an error.
    #[error("{call} gave status {status}")]
    Library {
        /// What was called.
        call: String,
        /// The status, and what the library says of it.
        status: String,
    },
    /// A function is not there.
    #[error("the function {0} is missing")]
    NoFunction(String),
    /// The GPU that was asked for is not among this many.
    #[error("the driver has only {}", crate::model::prose::count(*.0 as usize, "GPU"))]
    NoSuchDevice(u32),
    /// All went well, and the answer is wrong.
    #[error("{0}")]
    Wrong(String),
    /// A compiler of this CUDA no longer knows the GPU.
    #[error("CUDA {0} has dropped this GPU, {1}")]
    GpuDropped(CudaVersion, ComputeCapability),
    /// The child was silent for this many seconds.
    #[error("it hung, and was ended after {0} s")]
    Hung(u64),
    /// The child crashed.
    #[error("it {0}")]
    Died(String),
}
