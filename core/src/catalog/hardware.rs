//! GPU architectures, and what runs on them.

use std::sync::LazyLock;

use serde::Deserialize;

use super::Words;
use crate::model::{ComputeCapability, CudaVersion, DriverVersion, Version};

/// One architecture. `data/architectures.csv` explains the columns.
#[derive(Debug, Deserialize)]
#[expect(missing_docs, reason = "the data file documents its columns")]
pub struct GpuArchitecture {
    pub capability: ComputeCapability,
    pub name: String,
    pub first: Option<CudaVersion>,
    pub last: Option<CudaVersion>,
    pub driver: Option<u32>,
    pub gpus: String,
    pub unsure: Words<String>,
}

static ARCHITECTURES: LazyLock<Vec<GpuArchitecture>> =
    LazyLock::new(|| super::table(include_str!("../../data/architectures.csv")));

/// The architecture of this capability, unless it is newer than our tables.
pub fn architecture(capability: ComputeCapability) -> Option<&'static GpuArchitecture> {
    ARCHITECTURES.iter().find(|it| it.capability == capability)
}

/// The architecture of a GPU, by its name as people or nvidia-smi write it.
pub fn architecture_of_gpu(name: &str) -> Option<&'static GpuArchitecture> {
    // `RTX4090` and `rtx-4090` are both `rtx 4090`, and `A100` is `a 100`, which is not `a 10`.
    let words = |text: &str| {
        static WORD: LazyLock<regex::Regex> =
            LazyLock::new(|| regex::Regex::new("[a-z]+|[0-9]+").expect("the pattern is valid"));
        WORD.find_iter(&text.to_lowercase()).map(|it| it.as_str().to_owned()).collect::<Vec<_>>()
    };
    let given = words(name);
    let models = ARCHITECTURES
        .iter()
        .flat_map(|row| row.gpus.split(';').map(move |model| (words(model), row)));
    let is_named = |model: &[String]| {
        !model.is_empty() && given.windows(model.len()).any(|it| it == model)
            || given.len() == 1 && given[0].len() == 4 && model.last() == given.first()
    };
    let by_model = models.filter(|(model, _)| is_named(model)).max_by_key(|(model, _)| model.len());
    by_model.map(|(_, row)| row)
}

impl GpuArchitecture {
    /// The toolkits that compile for it: `CUDA 12.8 or later`, `CUDA 6.0 to 12.9`.
    pub fn toolkits(&self) -> String {
        match (self.first, self.last) {
            (Some(first), Some(last)) => format!("CUDA {first} to {last}"),
            (Some(first), None) => format!("CUDA {first} or later"),
            (None, last) => format!("CUDA {} or earlier", last.unwrap_or_else(super::newest_cuda)),
        }
    }
}

/// Some releases of cuDNN. `data/cudnn.csv` explains the columns.
#[derive(Debug, Deserialize)]
#[expect(missing_docs, reason = "the data file documents its columns")]
pub struct CudnnRelease {
    pub first: Version,
    pub last: Version,
    pub cuda: Words<Version>,
    pub lowest: ComputeCapability,
    pub unsure: Words<String>,
}

/// Every release of cuDNN, oldest first.
pub fn cudnn_releases() -> &'static [CudnnRelease] {
    static ALL: LazyLock<Vec<CudnnRelease>> =
        LazyLock::new(|| super::table(include_str!("../../data/cudnn.csv")));
    &ALL
}

/// The least drivers for one update of a toolkit. `data/toolkit_drivers.csv` explains the columns.
#[derive(Debug, Deserialize)]
#[expect(missing_docs, reason = "the data file documents its columns")]
pub struct ToolkitUpdate {
    pub release: Version,
    pub linux: Option<DriverVersion>,
    pub windows: Option<DriverVersion>,
    pub weak: bool,
}

/// Every update of the toolkit, oldest first.
pub fn toolkit_updates() -> &'static [ToolkitUpdate] {
    static ALL: LazyLock<Vec<ToolkitUpdate>> =
        LazyLock::new(|| super::table(include_str!("../../data/toolkit_drivers.csv")));
    &ALL
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_is_known_by_any_usual_form_of_its_name() {
        for (name, capability) in [
            ("NVIDIA GeForce RTX 4090", "sm_89"),
            ("rtx4070 ti", "sm_89"),
            ("3090", "sm_86"),
            ("NVIDIA A100-SXM4-80GB", "sm_80"),
            ("A10", "sm_86"),
            ("GTX 960M", "sm_50"),
            ("GTX 960", "sm_52"),
            ("Titan Xp", "sm_61"),
            ("Tesla T4", "sm_75"),
        ] {
            assert_eq!(
                architecture_of_gpu(name).unwrap().capability.to_string(),
                capability,
                "{name}"
            );
        }
        assert!(architecture_of_gpu("Radeon RX 7900").is_none());
    }
}
