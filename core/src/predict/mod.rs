//! Evidence from files alone: what a package will ask for, played through the loader model.

mod build;
mod entries;
mod foreign;
mod openings;
mod pending_requirements;
mod plan;
mod preloads;
mod previous_run;
mod staging;

use std::path::{Path, PathBuf};

pub use build::{Build, GpuLibrary};
pub use previous_run::{PreviousLoad, repeat_previous_loads};
pub use staging::{
    Conflict, Staged, assume_c_library, assume_driver, expect_requirements, lay_wheel,
};

use crate::catalog::{self, Framework};
use crate::host::{Distribution, Environment, Machine, Python};
use crate::loader::Loader;
use crate::model::{FilePath, Request};

/// Where a package would run.
#[derive(Clone, Copy)]
pub struct PredictContext<'a> {
    /// The files and the loader.
    pub loader: Loader<'a>,
    /// The machine.
    pub machine: &'a Machine,
    /// The Python environment.
    pub python: &'a Python,
    /// The shell that would start it.
    pub environment: &'a Environment,
    /// Whether every binary may be searched for GPU code and names. Otherwise only a few are.
    pub reads_all: bool,
}

/// A package, or some loose binaries, to make a prediction for.
#[derive(Clone, Debug)]
pub struct Subject {
    /// What it is, and where.
    pub distribution: Distribution,
    /// Its binaries.
    pub binaries: Vec<PathBuf>,
    /// Whether the user asked about it, rather than about the environment that has it.
    pub is_named: bool,
    /// The other system or CPU that it is built for.
    pub foreign: Option<String>,
    /// Distributions that installing it will bring, of which we know only the names.
    pub coming: Vec<String>,
}

/// What a subject will do.
pub struct Prediction {
    /// What it will ask for.
    pub requests: Vec<Request>,
    /// What it was built for.
    pub build: Build,
}

impl Subject {
    /// A distribution that is installed.
    pub fn installed(distribution: &Distribution) -> Self {
        Self {
            binaries: distribution.libraries.iter().map(|library| library.path.clone()).collect(),
            distribution: distribution.clone(),
            is_named: false,
            foreign: None,
            coming: Vec::new(),
        }
    }

    /// The framework that it is.
    pub fn framework(&self) -> Option<&'static Framework> {
        catalog::framework(&self.distribution.name)
    }

    /// Whether it only carries NVIDIA's libraries for others to use.
    pub fn is_nvidia(&self) -> bool {
        let name = &self.distribution.name;
        let is_cuda = |path: &PathBuf| catalog::is_cuda(&path.to_string_lossy());
        let is_its_own = |path: &PathBuf| self.relative(path).starts_with("nvidia/");
        catalog::wheel_contents(name, |_| true).is_some()
            || self.binaries.iter().all(is_its_own) && self.binaries.iter().any(is_cuda)
    }

    /// Whether it is worth a prediction when nobody named it.
    pub fn concerns_cuda(&self, context: PredictContext) -> bool {
        let files = context.loader.files;
        let is_telling = |name: &String| catalog::is_cuda_or_framework(name);
        let links =
            |path: &PathBuf| files.links(path).is_ok_and(|names| names.iter().any(is_telling));
        let has_code = |path: &PathBuf| files.contents(path).is_ok_and(|it| !it.fatbins.is_empty());
        !self.is_nvidia()
            && (self.framework().is_some()
                || self.binaries.iter().any(links)
                || context.reads_all && self.binaries.iter().any(has_code))
    }

    /// `path` from site-packages, as the catalog's patterns have it.
    fn relative(&self, path: &Path) -> String {
        FilePath::from(path.strip_prefix(&self.distribution.site).unwrap_or(path)).to_string()
    }
}

/// What `subject` will ask for in `context`, and what will come of it.
pub fn predict(context: PredictContext, subject: &Subject) -> Prediction {
    let mut build = Build::read(context, subject);
    let mut requests = match subject.foreign {
        Some(_) => foreign::requests(context, subject, &build),
        None => plan::play(context, subject, &build),
    };
    build.complete(subject, &requests);
    build.read_on(context);
    let major = build.cuda.map(|cuda| cuda.major);
    requests.iter_mut().for_each(|request| request.cuda = request.cuda.or(major));
    Prediction { requests, build }
}
