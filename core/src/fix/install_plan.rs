//! The ways to install some of NVIDIA's libraries. An installed library is no fix unless it lands
//! where its caller looks, and none may replace a version that something else needs.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::private_folder;
use crate::action::{Action, CondaVerb, Pip, PipMode, PlannedFix};
use crate::catalog::{self, Package};
use crate::host::{Distribution, Environment, Family, Machine, Python, WheelSource};
use crate::model::Request;

pub(super) struct InstallPlan<'a> {
    pub(super) machine: &'a Machine,
    pub(super) shell: &'a Environment,
    /// Each request, with the packages that have its library.
    pub(super) items: Vec<(&'a Request, Package)>,
    pub(super) python: Option<&'a Python>,
    /// Whether the version that is installed may be replaced.
    pub(super) replaces: bool,
}

impl InstallPlan<'_> {
    /// Each way that suits the machine, the best first.
    pub(super) fn fixes(&self) -> impl Iterator<Item = PlannedFix> {
        let routes = [
            Self::with_extra,
            Self::with_conda,
            Self::with_pip,
            Self::with_system,
            Self::with_pip_in_own_folder,
            Self::with_conda_in_own_folder,
        ];
        let count = if self.items.is_empty() { 0 } else { routes.len() };
        routes.into_iter().take(count).filter_map(|route| route(self))
    }

    /// The packages that `names` gives for each library, unless it has none for one of them.
    fn packages(&self, names: impl Fn(&Package) -> Vec<String>) -> Option<Vec<String>> {
        let each = self.items.iter().map(|(_, package)| names(package)).collect_vec();
        if each.iter().any(Vec::is_empty) { None } else { Some(each.concat()) }
    }

    fn wheels(&self) -> Option<Vec<String>> {
        self.packages(|package| {
            package.wheel.iter().map(|it| format!("{}{}", it.name, it.pin)).collect()
        })
    }

    /// `install`, and then what makes the loader find each library in the folder that `lands` gives.
    fn fix(
        &self,
        summary: &str,
        install: Action,
        lands: impl Fn(&Package) -> PathBuf,
    ) -> PlannedFix {
        let looks_in_wheels = self.asker().zip(self.python).is_some_and(|(asker, python)| {
            catalog::framework(&asker.name).is_some_and(|it| it.preloads.is_some())
                || asker.uses_library_finder(python)
        });
        let mut folders = Vec::new();
        for (request, package) in &self.items {
            let folder = lands(package);
            let is_searched = request.tried.iter().any(|place| *place.directory == *folder)
                || looks_in_wheels && self.python.is_some_and(|python| python.holds(&folder));
            let is_unversioned = request.soname().is_some_and(|soname| soname.version.is_none());
            if (!is_searched || is_unversioned) && !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        if folders.is_empty() {
            return PlannedFix::new(summary, [install]);
        }
        let actions = [install, Action::PrependPaths("LD_LIBRARY_PATH", folders)];
        PlannedFix::new(format!("{summary}, and tell the loader where"), actions)
    }

    /// Whether an install under `top` would replace another version that something may need.
    fn would_replace(&self, top: &Path) -> bool {
        let mut copies = self.items.iter().flat_map(|(request, _)| &request.available);
        !self.replaces && copies.any(|copy| copy.path.starts_with(top))
    }

    fn asker(&self) -> Option<&Distribution> {
        self.machine.distribution_of(self.items[0].0.initiator()?)
    }

    /// The package's own extras, which its makers have tested together.
    fn with_extra(&self) -> Option<PlannedFix> {
        let (python, asker) = (self.python?, self.asker()?);
        if python.is_managed || self.replaces || self.would_replace(&asker.site.join("nvidia")) {
            return None;
        }
        let framework = catalog::framework(&asker.name);
        let is_same_product = |other: &&Distribution| {
            other.name == asker.name || framework.is_some_and(|it| it.includes(&other.name))
        };
        let mut candidates =
            python.distributions.iter().filter(is_same_product).filter(|it| !it.from_conda);
        let (distribution, extras) =
            candidates.find_map(|it| Some((it, self.extras(it, python)?)))?;
        let name = &distribution.name;
        let requirement = match &distribution.wheel {
            Some(WheelSource::Address(url)) if url.contains("://") => {
                format!("{name}[{extras}] @ {url}")
            }
            Some(WheelSource::Address(path)) => format!("{path}[{extras}]"),
            Some(WheelSource::Index) | None => {
                format!("{name}[{extras}]=={}", distribution.version)
            }
        };
        let install = Action::PipInstall(Pip::of(self.python), PipMode::Plain, vec![requirement]);
        let summary = format!("Install {name} with [{extras}]");
        Some(self.fix(&summary, install, |package| wheel_folder(&asker.site, package)))
    }

    /// The smallest extras of `distribution` that bring all the libraries, joined by commas.
    fn extras(&self, distribution: &Distribution, python: &Python) -> Option<String> {
        let requirements =
            |extra: &String| distribution.requirements(python, std::slice::from_ref(extra));
        let mut chosen = Vec::new();
        for (request, _) in &self.items {
            let brings_it = |extra: &&String| {
                let requirements = requirements(extra);
                let mut wheels = requirements.iter().flat_map(|it| it.nvidia_wheels());
                wheels.any(|(_, wheel)| wheel.sonames.contains(&request.file_name()))
            };
            let candidates = distribution.extras.iter().filter(brings_it);
            chosen.push(candidates.min_by_key(|extra| requirements(extra).len())?);
        }
        Some(chosen.into_iter().sorted().dedup().join(","))
    }

    fn with_conda(&self) -> Option<PlannedFix> {
        let prefix = self.python.filter(|python| python.is_conda)?.prefix.as_ref()?;
        let mut callers =
            self.items.iter().filter_map(|(it, _)| self.machine.distribution_of(it.by.as_ref()?));
        if self.would_replace(prefix) || self.wheels().is_some() && callers.any(|it| !it.from_conda)
        {
            return None;
        }
        let packages = self.packages(|package| package.conda.clone())?;
        let install = Action::Conda(CondaVerb::Install, prefix.clone(), packages);
        Some(self.fix("Install from conda", install, |_| prefix.join("lib")))
    }

    fn with_pip(&self) -> Option<PlannedFix> {
        let python = self.python.filter(|python| !python.is_managed)?;
        let site = python.sites.first().filter(|site| !self.would_replace(&site.join("nvidia")))?;
        let install = Action::PipInstall(Pip::of(self.python), PipMode::Plain, self.wheels()?);
        Some(self.fix("Install NVIDIA's wheels", install, |package| wheel_folder(site, package)))
    }

    pub(super) fn with_system(&self) -> Option<PlannedFix> {
        let platform = &self.machine.platform;
        let (manager, packages) = match platform.family {
            _ if !platform.nvidia_repository => return None,
            Family::Debian | Family::Ubuntu => ("apt", self.packages(|it| it.apt.clone())?),
            Family::RedHat => ("dnf", self.packages(|it| it.dnf.clone())?),
            _ => return None,
        };
        let install = Action::system_install(platform, packages)?;
        Some(PlannedFix::new(format!("Install from NVIDIA's {manager} repository"), [install]))
    }

    fn with_pip_in_own_folder(&self) -> Option<PlannedFix> {
        let folder = self.own_folder();
        let install =
            Action::PipInstall(Pip::of(self.python), PipMode::Into(folder.clone()), self.wheels()?);
        let summary = "Install NVIDIA's wheels in a folder of their own";
        Some(self.fix(summary, install, |package| wheel_folder(&folder, package)))
    }

    fn with_conda_in_own_folder(&self) -> Option<PlannedFix> {
        let folder = self.own_folder();
        let packages = self.packages(|package| package.conda.clone())?;
        let install = Action::Conda(CondaVerb::Create, folder.clone(), packages);
        Some(
            self.fix("Install from conda in a folder of their own", install, |_| {
                folder.join("lib")
            }),
        )
    }

    /// `pip --target` replaces all of `nvidia/`, so each set of libraries has a folder of its own.
    fn own_folder(&self) -> PathBuf {
        let (request, package) = &self.items[0];
        let name = request.file_name().trim_start_matches("lib").replace(".so", "");
        private_folder(self.shell, &format!("cuda-{}-{name}", package.cuda.major))
    }
}

fn wheel_folder(site: &Path, package: &Package) -> PathBuf {
    site.join(package.wheel.as_ref().map_or("", |wheel| wheel.folder))
}
