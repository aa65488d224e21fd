//! The builds of each framework's releases. `data/builds.csv` explains the columns.

use std::sync::LazyLock;

use serde::Deserialize;

use super::Words;
use crate::model::{ComputeCapability, CudaVersion, DriverVersion, Version};

/// One build of some releases of a framework.
#[derive(Debug, Deserialize)]
#[expect(missing_docs, reason = "the data file documents its columns")]
pub struct KnownBuild {
    pub framework: String,
    pub first: Version,
    pub last: Version,
    pub requirement: String,
    pub index: Option<String>,
    pub plain: bool,
    pub cuda: Version,
    pub newest: Option<Version>,
    pub cudnn: Option<Version>,
    pub sass: Words<ComputeCapability>,
    pub ptx: Option<ComputeCapability>,
    pub unsure: Words<String>,
}

/// Every build that we know of, each framework's oldest first.
pub fn known_builds() -> &'static [KnownBuild] {
    static BUILDS: LazyLock<Vec<KnownBuild>> =
        LazyLock::new(|| super::table(include_str!("../../data/builds.csv")));
    &BUILDS
}

/// The requirement for the newest build of `framework` that is known to suit a driver and a GPU.
/// One for the CUDA major `beside` comes first, since the wheels of two majors overwrite each other.
pub fn build_for(
    framework: &str,
    driver: Option<&DriverVersion>,
    gpu: Option<ComputeCapability>,
    beside: Option<u32>,
) -> Option<String> {
    let builds = known_builds().iter().filter(|it| it.framework == framework && it.plain);
    let suitable = builds.filter(|build| {
        driver.is_none_or(|driver| build.runs_on_driver(driver))
            && gpu.is_none_or(|gpu| build.has_machine_code(gpu))
    });
    let build = suitable.max_by_key(|build| Some(build.cuda.major()) == beside)?;
    Some(build.pinned())
}

impl KnownBuild {
    /// Whether `release` is one of those that it is a build of.
    pub fn covers(&self, release: &Version) -> bool {
        release.is_within(&self.first, &self.last)
    }

    /// Its last release, as pip is asked for it.
    pub fn pinned(&self) -> String {
        format!("{}=={}.*", self.requirement, self.last)
    }

    /// Whether `driver` is new enough to run it at all.
    pub fn runs_on_driver(&self, driver: &DriverVersion) -> bool {
        super::driver_floor(CudaVersion::from(&self.cuda)).is_none_or(|it| !driver.is_before(it))
    }

    /// Whether it is known to have machine code for `gpu`.
    pub fn has_machine_code(&self, gpu: ComputeCapability) -> bool {
        self.sass.iter().any(|code| code.major == gpu.major && *code <= gpu)
    }
}
