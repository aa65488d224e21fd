//! The things that a user asks `compat` about.

use std::fmt;
use std::str::FromStr;

use crate::catalog::{self, KnownBuild};
use crate::host::normalise;
use crate::model::{ComputeCapability, DriverVersion, Version};

/// One thing that a user asks about.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// A soname or a DLL.
    Library(String),
    /// A toolkit, or all of a major.
    Cuda(Version),
    /// A cuDNN, or all of a major.
    Cudnn(Version),
    /// A driver.
    Driver(DriverVersion),
    /// A host compiler, by its major.
    Gcc(u32),
    /// A GPU.
    Gpu(ComputeCapability),
    /// A framework, in some release or in any.
    Framework(&'static str, Option<Version>),
}

impl FromStr for Term {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if catalog::is_cuda(text.trim_end_matches('.')) {
            return Ok(Self::Library(
                text.trim_end_matches('.').rsplit(['/', '\\']).next().unwrap_or(text).to_owned(),
            ));
        }
        if text.contains(['<', '>', '~', '!']) {
            return Err("is a range; give one release, or the name alone for any".to_owned());
        } else if let Ok(driver) = text.parse()
            && text.contains('.')
        {
            return Ok(Self::Driver(driver));
        }
        let at = text
            .find(['=', ':', '[', ' '])
            .or_else(|| text.find(|c: char| c.is_ascii_digit()))
            .unwrap_or(text.len());
        let (name, rest) = text.split_at(at);
        let (name, value) = (
            normalise(name),
            rest.rsplit(']').next().unwrap_or(rest).trim_start_matches(['=', ':', ' ', 'v']),
        );
        // In `jax 4090`, the number is a GPU.
        let version = || {
            Version::leading(value)
                .filter(|it| it.major() < 100)
                .ok_or("needs a version, as in cuda=12.4")
        };
        let named =
            catalog::framework(name.trim_end_matches('-')).map(|framework| framework.name.as_str());
        let alias = catalog::conventions().aliases.get(name.trim_end_matches('-'));
        let framework = alias.map(String::as_str).or(named).unwrap_or(name.trim_end_matches('-'));
        if let Some(build) =
            catalog::known_builds().iter().find(|build| build.framework == framework)
        {
            // In `cupy-cuda12x`, the number is a part of the name.
            let is_in_name = is_named_by_cuda(framework) && name.trim_end_matches('-') != framework;
            let has_release = rest.starts_with('=') || !value.is_empty() && !is_in_name;
            return Ok(Self::Framework(&build.framework, has_release.then(version).transpose()?));
        }
        match name.trim_end_matches('-') {
            "cuda" | "toolkit" | "cudatoolkit" | "cuda-toolkit" | "nvcc" => {
                Ok(Self::Cuda(version()?))
            }
            "cudnn" => Ok(Self::Cudnn(version()?)),
            "gcc" => Ok(Self::Gcc(version()?.major())),
            "driver" | "nvidia-driver" => value
                .parse()
                .map(Self::Driver)
                .map_err(|_| "needs a driver's version, as in driver=550.54.15".to_owned()),
            name => {
                let gpu = if name == "gpu" { value } else { text };
                let capability =
                    if ["sm", "compute", "gpu"].contains(&name) { gpu.parse().ok() } else { None };
                // No model has a dot in its name, so a version that follows one is not a part of it.
                let model =
                    if gpu.contains(['.', '=']) { None } else { catalog::architecture_of_gpu(gpu) };
                let known = capability.or_else(|| Some(model?.capability));
                let examples = "is no library, release or GPU that we know. Terms are like \
                     libcudnn.so.6, torch==2.5, cuda=11.6, cudnn=8.9, driver=510.47, gcc=13, \
                     sm_61 or 'RTX 4090'";
                known.map(Self::Gpu).ok_or_else(|| examples.to_owned())
            }
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Library(name) => formatter.write_str(name),
            Self::Cuda(version) => write!(formatter, "cuda={version}"),
            Self::Cudnn(version) => write!(formatter, "cudnn={version}"),
            Self::Driver(version) => write!(formatter, "driver={version}"),
            Self::Gcc(major) => write!(formatter, "gcc={major}"),
            Self::Gpu(capability) => capability.fmt(formatter),
            Self::Framework(name, None) => formatter.write_str(name),
            Self::Framework(name, Some(version)) => write!(formatter, "{name}=={version}"),
        }
    }
}

impl Term {
    /// The builds that it may mean, oldest first.
    pub(super) fn builds(&self) -> Vec<&'static KnownBuild> {
        let Self::Framework(name, release) = self else { return Vec::new() };
        let builds = catalog::known_builds().iter();
        builds
            .filter(|it| {
                it.framework == *name && release.as_ref().is_none_or(|release| it.covers(release))
            })
            .collect()
    }

    /// The toolkits that it may mean, oldest first.
    pub(super) fn toolkits(&self) -> Vec<&'static catalog::ToolkitRelease> {
        let admits = |release: &&catalog::ToolkitRelease| match self {
            Self::Cuda(version) => {
                version.major() == release.cuda.major
                    && version.numbers().get(1).is_none_or(|it| *it == release.cuda.minor)
            }
            Self::Library(name) => catalog::identify(name)
                .and_then(|it| it.cuda())
                .is_some_and(|it| it.contains(&release.cuda)),
            _ => false,
        };
        catalog::toolkit_releases().iter().filter(admits).collect()
    }

    /// The cuDNN that it names.
    pub(super) fn cudnn(&self) -> Option<Version> {
        match self {
            Self::Cudnn(version) => Some(version.clone()),
            Self::Library(name) => {
                let soname =
                    catalog::identify(name).filter(|it| it.component.key == "cudnn")?.soname()?;
                crate::model::Soname::parse(soname)?.version
            }
            _ => None,
        }
    }

    /// The releases of cuDNN that it may mean, oldest first.
    pub(super) fn cudnns(&self) -> Vec<&'static catalog::CudnnRelease> {
        let version = self.cudnn();
        catalog::cudnn_releases()
            .iter()
            .filter(|it| {
                version.as_ref().is_some_and(|version| version.is_within(&it.first, &it.last))
            })
            .collect()
    }

    /// Whether our tables have it. One that is newer is unknown, and not wrong.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Library(name) => {
                catalog::identify(name).is_some_and(|it| it.soname().is_some())
                    || name.ends_with(".so")
            }
            Self::Cuda(_) => !self.toolkits().is_empty(),
            Self::Cudnn(_) => !self.cudnns().is_empty(),
            Self::Driver(driver) => catalog::cuda_of_driver(driver).is_some(),
            Self::Gcc(_) => true,
            Self::Gpu(capability) => catalog::architecture(*capability).is_some(),
            Self::Framework(..) => !self.builds().is_empty(),
        }
    }
}

/// A build as people know it: `torch 2.5 (cu124)`.
pub(super) fn title(build: &KnownBuild) -> String {
    let releases = match (&build.first, &build.last) {
        (first, last) if first == last => last.to_string(),
        (first, last) if first.numbers() == [0] => format!("up to {last}"),
        (first, last) => format!("{first} to {last}"),
    };
    let name =
        if is_named_by_cuda(&build.framework) { &build.framework } else { &build.requirement };
    format!(
        "{name} {releases}{}",
        build.index.as_ref().map(|it| format!(" ({it})")).unwrap_or_default()
    )
}

fn is_named_by_cuda(framework: &str) -> bool {
    catalog::framework(framework).is_some_and(|framework| framework.named_by_cuda)
}
