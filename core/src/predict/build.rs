//! What a package was built for: which CUDA, and which GPUs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use regex::Regex;

use super::{PredictContext, Subject, openings};
use crate::binary::Fatbins;
use crate::catalog::{self, Finder, Framework};
use crate::model::{CudaVersion, FilePath, GpuCode, Need, Reach, Request, Version};

/// A library that small is read whole even when we are in a hurry.
const SMALL: u64 = 128 << 20;

/// The facts of one package's build.
#[derive(Clone, Debug)]
pub struct Build {
    /// The distribution's name, or the file's.
    pub name: String,
    /// The distribution's version.
    pub version: Option<String>,
    /// Its name and version.
    pub title: String,
    /// The folder that it is installed in.
    pub site: PathBuf,
    /// The framework that it is.
    pub framework: Option<&'static Framework>,
    /// The framework whose libraries it links against, if it is an extension.
    pub extends: Option<&'static Framework>,
    /// Whether it has anything to do with CUDA.
    pub uses_cuda: bool,
    /// The CUDA that it needs at the least.
    pub cuda: Option<CudaVersion>,
    /// The oldest cuDNN that it accepts, if it checks.
    pub cudnn: Option<Version>,
    /// Whether it compiles kernels with XLA.
    pub needs_libdevice: bool,
    /// Its libraries that hold GPU code.
    pub code: Vec<GpuLibrary>,
    /// Whole CUDA sonames among the constants of each of its binaries.
    pub(super) names: Vec<(PathBuf, String)>,
}

/// A library that holds GPU code.
#[derive(Clone, Debug)]
pub struct GpuLibrary {
    /// The file.
    pub path: FilePath,
    /// Its code.
    pub fatbins: Fatbins,
    /// Whether the package cannot use a GPU that this code does not suit.
    pub is_decisive: bool,
    /// Whether only its first containers were read.
    pub is_sampled: bool,
}

impl Build {
    /// What can be told without playing the package's loads.
    pub fn read(context: PredictContext, subject: &Subject) -> Self {
        let (files, distribution, framework) =
            (context.loader.files, &subject.distribution, subject.framework());
        let is_main = |path: &FilePath| framework.is_some_and(|it| it.main.matches(&path.name()));
        let knows_gpu = context.machine.devices.gpus.iter().any(|gpu| gpu.capability.is_some());
        let (mut code, mut names) = (Vec::new(), Vec::new());
        for path in subject.binaries.iter().map(|path| FilePath::from(path.as_path())) {
            let is_small =
                distribution.libraries.get(&path).is_some_and(|it| it.size < Some(SMALL));
            let is_read = context.reads_all || is_main(&path) && (knows_gpu || is_small);
            let Some(mut contents) = is_read.then(|| files.contents(&path).ok()).flatten() else {
                continue;
            };
            // One that names CUDA may keep its code where a sample does not look.
            if contents.is_sampled
                && contents.fatbins.is_empty()
                && !contents.names.is_empty()
                && (framework.is_none() || is_main(&path))
            {
                contents = files.all_contents(&path).unwrap_or(contents);
            }
            // NVIDIA's own libraries name all sorts that they can do without.
            if !catalog::is_cuda(&path.name()) {
                names.extend(contents.names.iter().map(|name| (path.to_path_buf(), name.clone())));
            }
            if !contents.fatbins.is_empty() {
                code.push(GpuLibrary {
                    is_decisive: is_main(&path),
                    fatbins: contents.fatbins.clone(),
                    is_sampled: contents.is_sampled,
                    path,
                });
            }
        }
        let stated = framework.and_then(|it| find(context, subject, it.built_for.as_ref()?));
        let cuda = stated
            .as_ref()
            .map(CudaVersion::from)
            .or_else(|| Some(CudaVersion { major: distribution.cuda_in_name()?, minor: 0 }));
        let release = Version::leading(&distribution.version);
        let links = subject
            .binaries
            .iter()
            .filter_map(|path| files.links(path).ok())
            .flatten()
            .unique()
            .collect_vec();
        let is_gpu_build = |framework| {
            openings::is_configured(context, subject, framework)
                || subject.binaries.iter().any(|it| subject.relative(it).contains("/cuda/"))
        };
        Self {
            name: distribution.name.clone(),
            version: Some(distribution.version.clone()).filter(|it| !it.is_empty()),
            title: format!("{} {}", distribution.name, distribution.version).trim_end().to_owned(),
            site: distribution.site.clone(),
            framework,
            extends: match framework {
                Some(_) => None,
                None => links.iter().find_map(|name| catalog::framework_providing(name)),
            },
            uses_cuda: cuda.is_some()
                || !code.is_empty()
                || links.iter().any(|name| catalog::is_cuda(name))
                || framework.is_some_and(is_gpu_build),
            cuda,
            cudnn: framework
                .filter(|it| it.checks_cudnn)
                .and_then(|it| cudnn(context, subject, it)),
            needs_libdevice: framework
                .and_then(|it| it.compiles_since.as_ref())
                .is_some_and(|since| release.is_none_or(|it| it >= *since)),
            code,
            names,
        }
    }

    /// Reads the rest of each library whose sample does not show that it suits every GPU.
    pub(super) fn read_on(&mut self, context: PredictContext) {
        let gpus = context.machine.devices.gpus.iter().filter_map(|gpu| gpu.capability);
        for library in self.code.iter_mut().filter(|it| it.is_decisive && it.is_sampled) {
            let code = &library.fatbins;
            let suits = |gpu| {
                code.count(|it| it.runs_on(gpu) && it.ptx.is_none()) > 0
                    && 2 * code.count(|it| it.runs_on(gpu)) >= code.count(|_| true)
            };
            if !gpus.clone().all(suits)
                && let Ok(whole) = context.loader.files.all_contents(&library.path)
            {
                (library.fatbins, library.is_sampled) = (whole.fatbins.clone(), false);
            }
        }
    }

    /// Adds what its requests show.
    pub(super) fn complete(&mut self, subject: &Subject, requests: &[Request]) {
        let required = requests.iter().filter(|request| request.need == Need::Required);
        let own: HashSet<&Path> = subject.binaries.iter().map(PathBuf::as_path).collect();
        let is_own = |request: &&Request| request.by.as_deref().is_some_and(|by| own.contains(by));
        let releases =
            required.clone().filter(is_own).filter_map(|it| catalog::identify(&it.name)?.cuda());
        self.cuda = self.cuda.or(releases.map(|range| *range.start()).max());
        self.uses_cuda |= self.framework.is_none() && !self.names.is_empty();
        if self.framework.is_some() {
            return;
        }
        let has_own_code = self.code.iter().any(|library| !catalog::is_cuda(&library.path.name()));
        let required: HashSet<_> = required.filter_map(|request| request.path.as_ref()).collect();
        for library in &mut self.code {
            let is_required = required.contains(&library.path);
            // Code for exactly one GPU, or NVIDIA's beside the package's own, is called only where it runs.
            let is_specialised =
                library.fatbins.targets().iter().all(|it| it.reach == Reach::Exact)
                    || has_own_code && catalog::is_cuda(&library.path.name());
            library.is_decisive = (is_required || subject.foreign.is_some()) && !is_specialised;
        }
    }
}

fn find(context: PredictContext, subject: &Subject, finder: &Finder) -> Option<Version> {
    let files = context.loader.files;
    let text = files.text(files.glob(&subject.distribution.site, &finder.file).first()?)?;
    let found = Regex::new(&finder.pattern).ok()?.captures(&text)?;
    found.iter().skip(1).flatten().map(|group| group.as_str()).join(".").parse().ok()
}

/// The major and minor of the cuDNN that a framework was built with.
fn cudnn(context: PredictContext, subject: &Subject, framework: &Framework) -> Option<Version> {
    let distribution = &subject.distribution;
    let required = || {
        let requirements = distribution.requirements(context.python, &distribution.extras);
        Version::leading(
            &requirements.iter().find(|it| it.name.starts_with("nvidia-cudnn"))?.floor()?,
        )
    };
    // conda builds its own, which the table is not about.
    let listed = || {
        if distribution.from_conda {
            return None;
        }
        let release = Version::leading(&distribution.version)?;
        let builds = catalog::known_builds()
            .iter()
            .filter(|it| it.framework == framework.name && it.covers(&release));
        builds.exactly_one().ok().filter(|build| build.unsure.is_empty())?.cudnn.clone()
    };
    let stated = framework.cudnn_header.as_ref().and_then(|finder| find(context, subject, finder));
    let version = stated.or_else(required).or_else(listed)?;
    format!("{}.{}", version.major(), version.minor()).parse().ok()
}

impl GpuLibrary {
    /// Its architectures, as a report lists them.
    pub fn summary(&self) -> GpuCode {
        let (ptx, sass): (Vec<_>, Vec<_>) =
            self.fatbins.targets().into_iter().partition(|it| it.ptx.is_some());
        let names = |targets: Vec<_>| targets.iter().map(ToString::to_string).unique().collect();
        GpuCode {
            file: self.path.clone(),
            sass: names(sass),
            ptx: names(ptx),
            sampled: self.is_sampled,
            decisive: self.is_decisive,
        }
    }
}
