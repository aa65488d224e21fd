//! Releases of the toolkit and of the driver.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::Component;
use crate::model::{CudaVersion, DriverVersion, Version};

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
