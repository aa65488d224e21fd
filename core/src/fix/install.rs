//! Cures that need a download. An installed library is no cure unless it lands where its caller
//! looks, and none may replace a version that something else needs.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{FixPlanner, installer, shell};
use crate::catalog::{self, Package, USUAL_CUDA};
use crate::host::{Distribution, Family, Python, WheelSource};
use crate::loader::Change;
use crate::model::{CudaVersion, Fault, Fix, OwnerKind, Request, prose};

struct InstallPlan<'a> {
    planner: &'a FixPlanner<'a>,
    /// Each request, with the packages that have its library.
    items: Vec<(&'a Request, Package)>,
    python: Option<&'a Python>,
    /// Whether the version that is installed may be replaced.
    replaces: bool,
}

pub(super) fn missing(planner: &FixPlanner, requests: &[&Request]) -> Vec<Fix> {
    order(planner, requests, false)
}

pub(super) fn newer(planner: &FixPlanner, requests: &[&Request]) -> Vec<Fix> {
    let request = requests[0];
    if catalog::is_driver(&request.name) {
        return vec![Fix::advice("Upgrade the NVIDIA driver")];
    }
    if catalog::is_cuda(&request.name) {
        return order(planner, requests, true);
    }
    let holds =
        |prefix: &&PathBuf| request.path.as_ref().is_some_and(|path| path.starts_with(prefix));
    let pythons = planner.case.machine.pythons.iter().filter(|python| python.is_conda);
    let prefix = pythons.filter_map(|python| python.prefix.as_ref()).find(holds);
    vec![match prefix.filter(|_| {
        ["libstdc++", "libgcc_s", "libgomp"].iter().any(|it| request.name.starts_with(it))
    }) {
        Some(prefix) => Fix::command(
            "Update the environment's C++ runtime",
            installer::conda(
                "update",
                prefix,
                &["libstdcxx-ng".to_owned(), "libgcc-ng".to_owned()],
            ),
        ),
        None => Fix::advice(format!(
            "Install a newer {}, or use a build that was made for this one",
            request.file_name()
        )),
    }]
}

pub(super) fn restore(planner: &FixPlanner, wheels: &[&Distribution]) -> Option<Fix> {
    let python = planner.case.machine.python_of(&wheels.first()?.site);
    let pins =
        wheels.iter().map(|wheel| format!("{}=={}", wheel.name, wheel.version)).collect_vec();
    let command = installer::pip(python, "--force-reinstall --no-deps --no-cache-dir", &pins);
    Some(Fix::command("Download and install it again", command))
}

pub(super) fn again(planner: &FixPlanner, requests: &[&Request]) -> Vec<Fix> {
    let machine = planner.case.machine;
    let paths = requests.iter().filter_map(|request| request.path.as_ref());
    let wheels =
        paths.clone().filter_map(|path| machine.distribution_of(path)).filter(|it| !it.from_conda);
    if let Some(fix) = restore(planner, &wheels.collect_vec()) {
        return vec![fix];
    }
    if requests.iter().any(|request| catalog::is_driver(&request.name)) {
        return super::driver::install(machine, requests);
    }
    let owner = requests[0].winner().map(|copy| &copy.owner).filter(|owner| !owner.name.is_empty());
    match owner.filter(|owner| owner.kind != OwnerKind::Toolkit) {
        Some(owner) => vec![Fix::advice(format!("Install the package again: {owner}"))],
        None => order(planner, requests, false),
    }
}

fn order(planner: &FixPlanner, requests: &[&Request], replaces: bool) -> Vec<Fix> {
    let machine = planner.case.machine;
    let items = requests
        .iter()
        .filter_map(|it| Some((*it, catalog::package(&it.name, cuda_for(planner, it, replaces))?)));
    let mut callers = requests.iter().filter_map(|request| request.initiator());
    let python = callers.find_map(|path| machine.python_of(path)).or(machine
        .pythons
        .iter()
        .find(|it| it.interpreter.is_some())
        .filter(|_| {
            planner.case.processes.iter().any(|process| Python::is_interpreter(&process.program))
        }));
    let items = items.map(|(request, package)| (request, fitted_to_caller(request, package)));
    let order = InstallPlan { planner, items: items.collect(), python, replaces };
    let is_packaged =
        |request: &&&Request| order.items.iter().any(|(item, _)| item.name == request.name);
    let others = requests
        .iter()
        .filter(|it| !is_packaged(it))
        .map(|it| it.file_name())
        .unique()
        .collect_vec();
    let routes = [
        InstallPlan::with_extra,
        InstallPlan::with_conda,
        InstallPlan::with_pip,
        InstallPlan::with_system,
        InstallPlan::aside,
        InstallPlan::conda_aside,
    ];
    let fix = routes.iter().filter(|_| !order.items.is_empty()).find_map(|route| route(&order));
    match (fix, &others[..]) {
        (Some(fix), []) => vec![fix],
        (Some(fix), _) => vec![Fix {
            summary: format!("{}; {} must be installed too", fix.summary, prose::list(others)),
            ..fix
        }],
        (None, _) => vec![by_name(planner, requests)],
    }
}

/// The parts of cuDNN must be of the same release as the dispatcher that opens them, and that of
/// the release that its framework was built with.
fn fitted_to_caller(request: &Request, mut package: Package) -> Package {
    let caller = request.by.as_ref().map(crate::model::FilePath::name).unwrap_or_default();
    let is_part = catalog::parts_of(&caller).iter().any(|(part, _)| *part == request.name);
    let version = crate::model::Soname::parse(&caller)
        .and_then(|it| it.version)
        .filter(|it| is_part && it.numbers().len() > 1);
    let version = match &request.fault {
        Some(Fault::Older { built_with, .. }) => Some(built_with.clone()),
        _ => version,
    };
    if let Some((wheel, version)) = package.wheel.as_mut().zip(version) {
        wheel.pin_near(&version);
    }
    package
}

/// The release to take a library from: that of the caller's other libraries, or else the newest
/// that the driver supports in full.
fn cuda_for(planner: &FixPlanner, request: &Request, newest: bool) -> CudaVersion {
    let case = planner.case;
    let driver = case.machine.summary.driver_cuda;
    let named = catalog::identify(&request.name).and_then(|identity| identity.cuda_major());
    let built = case.builds.iter().filter_map(|build| Some(build.cuda?.major)).all_equal_value();
    let major = named
        .or(request.cuda)
        .or(built.ok())
        .unwrap_or(driver.map_or(USUAL_CUDA, |it| it.major.min(USUAL_CUDA)));
    let loaded = case.requests.iter().filter(|it| it.process == request.process && !it.failed());
    let releases = loaded.filter_map(|it| {
        catalog::cuda_of_library(
            catalog::identify(&it.name)?.component,
            it.winner()?.version.as_ref()?,
        )
    });
    let fitting = releases.filter(|cuda| cuda.major == major).max();
    let supported = driver.filter(|driver| driver.major == major && !newest);
    // Of CUDA 10 and older, each minor is a release of its own.
    let exact = case
        .requests
        .iter()
        .filter(|it| it.by == request.by)
        .filter_map(|it| catalog::identify(&it.name)?.cuda());
    let exact = exact
        .filter(|it| it.start() == it.end() && it.start().major == major)
        .map(|it| *it.start())
        .max();
    let built = case
        .builds
        .iter()
        .filter_map(|build| build.cuda)
        .filter(|it| it.major == major && it.minor > 0)
        .max();
    exact.or(fitting).or(built).or(supported).unwrap_or_else(|| catalog::newest_minor(major))
}

impl InstallPlan<'_> {
    fn all(&self, names: impl Fn(&Package) -> Vec<String>) -> Option<Vec<String>> {
        let each =
            self.items.iter().map(|(_, package)| Some(names(package)).filter(|it| !it.is_empty()));
        Some(each.collect::<Option<Vec<_>>>()?.concat())
    }

    fn wheels(&self) -> Option<Vec<String>> {
        self.all(|package| {
            package.wheel.iter().map(|it| format!("{}{}", it.name, it.pin)).collect()
        })
    }

    /// `install`, and then what makes the loader find each library in the folder that `lands` gives.
    fn fix(&self, summary: &str, install: String, lands: impl Fn(&Package) -> PathBuf) -> Fix {
        let looks_in_wheels = self.asker().is_some_and(|asker| {
            catalog::framework(&asker.name).is_some_and(|it| it.preloads.is_some())
                || asker.requires.iter().any(|it| it.starts_with("cuda-pathfinder"))
        });
        let mut change = Change::default();
        for (request, package) in &self.items {
            let folder = lands(package);
            // A wrong file that stays where it is has to be beaten, not just joined.
            let is_searched = request.tried.iter().any(|place| *place.directory == *folder)
                || looks_in_wheels && self.python.is_some_and(|python| python.holds(&folder));
            let is_unversioned = request.soname().is_some_and(|soname| soname.version.is_none());
            if (!is_searched || is_unversioned) && !change.prepend.contains(&folder) {
                change.prepend.push(folder);
            }
        }
        if change.prepend.is_empty() {
            return Fix::command(summary, install);
        }
        let export = shell::command(&change, self.planner.environment);
        Fix::command(
            format!("{summary}, and tell the loader where"),
            format!("{install} && {export}"),
        )
    }

    /// Whether an install under `top` would replace another version that something may need.
    fn would_replace(&self, top: &Path) -> bool {
        let copies = self.items.iter().flat_map(|(request, _)| &request.available);
        !self.replaces && copies.into_iter().any(|copy| copy.path.starts_with(top))
    }

    /// The package's own extras, which its makers have tested together.
    fn with_extra(&self) -> Option<Fix> {
        let python = self.python.filter(|python| !python.is_managed && !self.replaces)?;
        let asker = self.asker()?;
        let is_kin = |it: &&Distribution| {
            it.name == asker.name
                || catalog::framework(&it.name)
                    .zip(catalog::framework(&asker.name))
                    .is_some_and(|(one, other)| one.name == other.name)
        };
        let site = Some(&asker.site).filter(|site| !self.would_replace(&site.join("nvidia")))?;
        python.distributions.iter().filter(is_kin).filter(|it| !it.from_conda).find_map(
            |distribution| {
                let brings = |extra: &&String, name: &str| {
                    let requirements =
                        distribution.requirements(python, std::slice::from_ref(extra));
                    requirements
                        .iter()
                        .flat_map(|it| it.nvidia_wheels())
                        .any(|(_, wheel)| wheel.sonames.contains(&name))
                };
                let size = |extra: &&String| {
                    distribution.requirements(python, std::slice::from_ref(extra)).len()
                };
                let smallest = |name: &str| {
                    distribution.extras.iter().filter(|it| brings(it, name)).min_by_key(size)
                };
                let extras: Vec<_> = self
                    .items
                    .iter()
                    .map(|(request, _)| smallest(request.file_name()))
                    .collect::<Option<_>>()?;
                let extras = extras.into_iter().sorted().dedup().join(",");
                let requirement = match &distribution.wheel {
                    Some(WheelSource::Address(url)) if url.contains("://") => {
                        format!("{}[{extras}] @ {url}", distribution.name)
                    }
                    Some(WheelSource::Address(path)) => format!("{path}[{extras}]"),
                    Some(WheelSource::Index) | None => {
                        format!("{}[{extras}]=={}", distribution.name, distribution.version)
                    }
                };
                let install = installer::pip(Some(python), "", &[requirement]);
                Some(self.fix(
                    &format!("Install {} with [{extras}]", distribution.name),
                    install,
                    |it| wheel_folder(site, it),
                ))
            },
        )
    }

    fn asker(&self) -> Option<&Distribution> {
        let request = self.items[0].0;
        self.planner.case.machine.distribution_of(request.initiator()?)
    }

    fn with_conda(&self) -> Option<Fix> {
        let prefix = self.python.filter(|python| python.is_conda)?.prefix.as_ref()?;
        let machine = self.planner.case.machine;
        let mut callers =
            self.items.iter().filter_map(|(it, _)| machine.distribution_of(it.by.as_ref()?));
        if self.would_replace(prefix) || self.wheels().is_some() && callers.any(|it| !it.from_conda)
        {
            return None;
        }
        let install =
            installer::conda("install", prefix, &self.all(|package| package.conda.clone())?);
        Some(self.fix("Install from conda", install, |_| prefix.join("lib")))
    }

    fn with_pip(&self) -> Option<Fix> {
        let python = self.python.filter(|python| !python.is_managed)?;
        let site = python.sites.first().filter(|site| !self.would_replace(&site.join("nvidia")))?;
        let install = installer::pip(Some(python), "", &self.wheels()?);
        Some(self.fix("Install NVIDIA's wheels", install, |package| wheel_folder(site, package)))
    }

    fn with_system(&self) -> Option<Fix> {
        let platform = &self.planner.case.machine.platform;
        let packages = match platform.family {
            Family::Debian | Family::Ubuntu if platform.nvidia_repository => {
                self.all(|it| it.apt.clone())?
            }
            Family::RedHat if platform.nvidia_repository => self.all(|it| it.dnf.clone())?,
            _ => return None,
        };
        Some(Fix::command(
            "Install from NVIDIA's repository",
            installer::system(platform, &packages)?,
        ))
    }

    fn aside(&self) -> Option<Fix> {
        let folder = self.own_folder();
        let install = installer::pip(
            self.python,
            &format!("--upgrade --target {}", shell::quote(&folder)),
            &self.wheels()?,
        );
        Some(self.fix("Install NVIDIA's wheels in a folder of their own", install, |it| {
            wheel_folder(&folder, it)
        }))
    }

    fn conda_aside(&self) -> Option<Fix> {
        let folder = self.own_folder();
        let install =
            installer::conda("create", &folder, &self.all(|package| package.conda.clone())?);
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
        self.planner.private_folder(&format!("cuda-{}-{name}", package.cuda.major))
    }
}

fn wheel_folder(site: &Path, package: &Package) -> PathBuf {
    site.join(package.wheel.as_ref().map_or("", |wheel| wheel.folder))
}

/// For libraries that the catalog has no package for.
fn by_name(planner: &FixPlanner, requests: &[&Request]) -> Fix {
    let platform = &planner.case.machine.platform;
    let names = requests.iter().map(|request| request.file_name()).unique();
    let wanted = prose::some_of(names.clone(), 3);
    if requests.iter().any(|request| catalog::is_cuda(&request.name)) {
        return Fix::advice(format!(
            "Install the NVIDIA release that has {wanted}; we know of no package for it"
        ));
    }
    let command = match platform.family {
        Family::RedHat => {
            installer::system(platform, &names.map(|name| format!("{name}()(64bit)")).collect_vec())
        }
        Family::Debian | Family::Ubuntu => {
            Some(names.map(|it| format!("apt-file search {}", shell::quote(it))).join("; "))
        }
        Family::Arch => Some(format!("pacman -F {}", shell::words(names))),
        Family::Nix | Family::Other => None,
    };
    Fix { command, ..Fix::advice(format!("Find and install the system package that has {wanted}")) }
}
