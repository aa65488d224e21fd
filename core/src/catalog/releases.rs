//! Releases of the toolkit and of the driver.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::Component;
use crate::model::{ComputeCapability, CudaVersion, DriverVersion, Version};

type Release = BTreeMap<String, Option<Version>>;

static RELEASES: LazyLock<Vec<Release>> =
    LazyLock::new(|| super::table(include_str!("../../data/releases.csv")));

#[derive(Deserialize)]
struct Branch {
    branch: u32,
    cuda: CudaVersion,
}

static BRANCHES: LazyLock<Vec<Branch>> =
    LazyLock::new(|| super::table(include_str!("../../data/drivers.csv")));

/// Each release that has `key`, oldest first, with the version of it there.
fn versions_of(key: &str) -> impl DoubleEndedIterator<Item = (CudaVersion, &'static Version)> {
    RELEASES.iter().filter_map(move |release| {
        Some((release["cuda"].as_ref()?.into(), release.get(key)?.as_ref()?))
    })
}

/// The version of a part of the toolkit in the last update of `cuda`.
pub fn version_in(component: &Component, cuda: CudaVersion) -> Option<&'static Version> {
    versions_of(&component.key).rfind(|(release, _)| *release == cuda).map(|(_, version)| version)
}

/// The first CUDA release that has this version of a part of the toolkit.
pub fn cuda_of_library(component: &Component, version: &Version) -> Option<CudaVersion> {
    let exact = version.numbers().len() >= 3;
    versions_of(&component.key)
        .find(|(_, it)| exact && it.agrees_with(version))
        .map(|(cuda, _)| cuda)
}

/// The last release of a CUDA major.
pub fn newest_minor(major: u32) -> CudaVersion {
    let releases = BRANCHES.iter().map(|branch| branch.cuda);
    releases.filter(|cuda| cuda.major == major).max().unwrap_or(CudaVersion { major, minor: 0 })
}

/// The newest CUDA that a driver supports in full. Unknown for one that is newer than our tables.
pub fn cuda_of_driver(driver: &DriverVersion) -> Option<CudaVersion> {
    let known = BRANCHES.last().is_some_and(|newest| driver.branch() <= newest.branch);
    BRANCHES.iter().rfind(|it| known && it.branch <= driver.branch()).map(|branch| branch.cuda)
}

/// The first driver branch that supports `cuda` in full.
pub fn first_driver(cuda: CudaVersion) -> Option<u32> {
    BRANCHES.iter().find(|branch| branch.cuda >= cuda).map(|branch| branch.branch)
}

type Floor = (CudaVersion, DriverVersion, Option<DriverVersion>);

fn floor(cuda: CudaVersion) -> Option<&'static Floor> {
    static FLOORS: LazyLock<Vec<Floor>> =
        LazyLock::new(|| super::table(include_str!("../../data/floors.csv")));
    FLOORS.iter().rfind(|(first, ..)| first.major == cuda.major && *first <= cuda)
}

/// The oldest driver that runs `cuda` at all. Unknown for a major that is newer than our tables.
pub fn driver_floor(cuda: CudaVersion) -> Option<&'static DriverVersion> {
    floor(cuda).map(|(_, linux, _)| linux)
}

/// The same on Windows, for the releases that have minor-version compatibility.
pub fn windows_floor(cuda: CudaVersion) -> Option<&'static DriverVersion> {
    floor(cuda)?.2.as_ref()
}

/// The CUDA release that brought this version of PTX.
pub fn cuda_of_ptx(major: u16, minor: u16) -> Option<CudaVersion> {
    static VERSIONS: LazyLock<Vec<(String, CudaVersion)>> =
        LazyLock::new(|| super::table(include_str!("../../data/ptx.csv")));
    let wanted = format!("{major}.{minor}");
    VERSIONS.iter().find(|(ptx, _)| *ptx == wanted).map(|(_, cuda)| *cuda)
}

/// One minor release of the toolkit.
#[derive(Debug, Deserialize)]
pub struct ToolkitRelease {
    /// Which.
    pub cuda: CudaVersion,
    /// The newest gcc that it accepts.
    pub gcc: Version,
    /// The GPUs that it compiles for, oldest first.
    pub architectures: super::Words<ComputeCapability>,
}

/// Every release of the toolkit, oldest first.
pub fn toolkit_releases() -> &'static [ToolkitRelease] {
    static TOOLKITS: LazyLock<Vec<ToolkitRelease>> =
        LazyLock::new(|| super::table(include_str!("../../data/toolkits.csv")));
    &TOOLKITS
}

/// The newest release that we know of.
pub fn newest_cuda() -> CudaVersion {
    BRANCHES.last().expect("the catalog lists drivers").cuda
}

/// The CUDA major to assume where nothing tells: it has the widest range of GPUs and drivers.
pub const USUAL_CUDA: u32 = 12;
