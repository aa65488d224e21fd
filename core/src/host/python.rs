//! A Python environment, worked out from its files. It need not be activated.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Distribution, Environment};
use crate::files::Files;
use crate::model::Version;

/// An interpreter and the packages that it can import.
#[derive(Clone, Debug, Default)]
pub struct Python {
    /// The interpreter, by the path that selects this environment.
    pub interpreter: Option<PathBuf>,
    /// Its version, as in 3.11.
    pub version: Option<Version>,
    /// The environment's top folder.
    pub prefix: Option<PathBuf>,
    /// That of the installation that it was made from, which has the interpreter's headers.
    pub base: Option<PathBuf>,
    /// Whether conda manages that folder.
    pub is_conda: bool,
    /// Whether uv made it.
    pub is_uv: bool,
    /// Whether the Linux distribution forbids pip to install into it.
    pub is_managed: bool,
    /// The folders that it imports packages from. The first is where pip installs.
    pub sites: Vec<PathBuf>,
    /// The packages in those folders.
    pub distributions: Vec<Distribution>,
}

impl Python {
    /// Whether `path` is named like a Python interpreter.
    pub fn is_interpreter(path: &Path) -> bool {
        let name = path.file_name().and_then(|name| name.to_str());
        let version = name.and_then(|name| name.strip_prefix("python"));
        version.is_some_and(|it| it.chars().next().is_none_or(|first| first.is_ascii_digit()))
    }

    /// The interpreter of the environment whose top folder is `prefix`.
    pub fn interpreter_in(files: &Files, prefix: &Path) -> Option<PathBuf> {
        ["bin/python", "bin/python3"]
            .into_iter()
            .map(|name| prefix.join(name))
            .find(|path| files.exists(path) || files.link_target(path).is_some())
    }

    /// Where pip would make its site-packages folder.
    pub fn usual_site(&self) -> Option<PathBuf> {
        Some(
            self.prefix
                .as_ref()?
                .join(format!("lib/python{}/site-packages", self.version.as_ref()?)),
        )
    }

    /// The environment that a shell means by `python`: the active one, or else that on PATH.
    pub fn active_interpreter(files: &Files, environment: &Environment) -> Option<PathBuf> {
        let prefixes =
            environment.folders("VIRTUAL_ENV").chain(environment.folders("CONDA_PREFIX"));
        let mut active = prefixes.map(|prefix| prefix.join("bin/python"));
        active.find(|path| files.exists(path)).or_else(|| {
            let which = |name| {
                files.which(Path::new(name), environment.value("PATH"), &environment.directory)
            };
            which("python3").or_else(|| which("python"))
        })
    }

    /// The environment of `interpreter`, when it is started with `environment`.
    pub fn of_interpreter(files: &Files, interpreter: &Path, environment: &Environment) -> Self {
        let interpreter = files.tidy(interpreter);
        let real = files.canonical(&interpreter).unwrap_or_else(|| interpreter.clone());
        let top = |path: &Path| path.ancestors().nth(2).unwrap_or(Path::new("/")).to_owned();
        let settings = files.text(top(&interpreter).join("pyvenv.cfg"));
        let setting = |name: &str| {
            let mut pairs = settings.as_deref()?.lines().filter_map(|line| line.split_once('='));
            pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
        };
        let base =
            setting("home").map_or_else(|| top(&real), |home| top(&Path::new(home).join("python")));
        let prefix = if settings.is_some() { top(&interpreter) } else { base.clone() };
        let version = version_in(&real).or_else(|| {
            files.glob(&prefix, "lib/python*").iter().filter_map(|it| version_in(it)).max()
        });
        let library = version.as_ref().map_or("python*".to_owned(), |it| format!("python{it}"));
        let mut sites = files.glob(&prefix, &format!("lib*/{library}/site-packages"));
        if settings.is_none() || setting("include-system-site-packages") == Some("true") {
            let user = environment.folders("HOME").map(|home| home.join(".local"));
            for top in [base.join("local"), base.clone()].into_iter().chain(user) {
                sites.extend(files.glob(top, &format!("lib*/{library}/*-packages")));
            }
            sites.extend(files.glob(&base, "lib/python3/dist-packages"));
        }
        sites.extend(environment.folders("PYTHONPATH"));
        let mut python = Self {
            interpreter: Some(interpreter),
            version,
            is_conda: files.is_folder(prefix.join("conda-meta")),
            is_uv: setting("uv").is_some(),
            is_managed: files.exists(prefix.join("lib").join(library).join("EXTERNALLY-MANAGED")),
            prefix: Some(prefix),
            base: Some(base),
            ..Self::default()
        };
        sites.iter().for_each(|site| python.add_site(files, site));
        python
    }

    /// Adds a folder that packages are imported from.
    pub fn add_site(&mut self, files: &Files, site: &Path) {
        if let Some(site) = files.canonical(site).filter(|site| !self.sites.contains(site)) {
            let folders = files.glob(&site, "*.dist-info");
            self.distributions
                .extend(folders.iter().filter_map(|it| Distribution::read(files, it)));
            self.sites.push(site);
        }
    }

    /// The folder of packages that `path` is in, by its name or by the layout of NVIDIA's wheels.
    pub fn site_of(path: &Path) -> Option<&Path> {
        let named = path
            .ancestors()
            .find(|it| it.ends_with("site-packages") || it.ends_with("dist-packages"));
        let wheel = || {
            path.ancestors().filter(|it| it.ends_with("lib")).filter_map(|it| it.ancestors().nth(2))
        };
        named.or_else(|| wheel().find(|it| it.ends_with("nvidia"))?.parent())
    }

    /// Whether `path` is a part of this environment.
    pub fn holds(&self, path: &Path) -> bool {
        self.sites.iter().any(|site| path.starts_with(site))
    }

    /// The distribution that installed the library at `path`.
    pub fn owner_of(&self, path: &Path) -> Option<&Distribution> {
        self.distributions.iter().find(|distribution| distribution.has(path))
    }

    /// The distribution of this normalised name.
    pub fn distribution(&self, name: &str) -> Option<&Distribution> {
        self.distributions.iter().find(|distribution| distribution.name == name)
    }
}

/// 3.11, of `python3.11`.
fn version_in(path: &Path) -> Option<Version> {
    let version = Version::leading(path.file_name()?.to_str()?.strip_prefix("python")?)?;
    version
        .numbers()
        .iter()
        .next_tuple()
        .and_then(|(major, minor)| format!("{major}.{minor}").parse().ok())
}
