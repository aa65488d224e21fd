//! What a fix does, as typed steps, and the one place that turns those into shell text.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use os_display::Quotable;

use crate::catalog::DriverError;
use crate::host::{Environment, Family, Platform, Python};
use crate::loader::Change;
use crate::model::Fix;

/// The home folder of a machine that we cannot see. The shell there expands it.
pub const UNKNOWN_HOME: &str = "~";

/// A fix, before it is put into words for a shell.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PlannedFix {
    /// What it does.
    pub summary: String,
    /// Its steps, in order. There are none where no command can do it.
    pub actions: Vec<Action>,
    /// Whether the loader model passes with it applied.
    pub checked: bool,
}

/// One step of a fix.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Put these folders first in a variable that lists paths.
    PrependPaths(&'static str, Vec<PathBuf>),
    /// Put this flag first in a variable that lists flags.
    PrependFlag(&'static str, String),
    /// Give variables these values.
    Set(Vec<(&'static str, OsString)>),
    /// Remove variables.
    Unset(Vec<String>),
    /// Make a folder, and those above it.
    MakeFolder(PathBuf),
    /// Make a link at the first path to the second.
    Link(PathBuf, PathBuf),
    /// Remove files.
    Remove(User, Vec<PathBuf>),
    /// Add a line to a file.
    AppendLine(User, &'static str, OsString),
    /// Install wheels.
    PipInstall(Pip, PipMode, Vec<String>),
    /// Uninstall distributions.
    PipUninstall(Pip, Vec<String>),
    /// Change the conda environment in a folder.
    Conda(CondaVerb, PathBuf, Vec<String>),
    /// Install the system's packages.
    SystemInstall(User, PackageManager, Vec<String>),
    /// Look up which of apt's packages has each of these files.
    AptFileSearch(Vec<String>),
    /// Run a program with these arguments.
    Run(User, Vec<String>),
    /// A fixed line of shell from our own tables, which changes no variable.
    Shell(String),
}

/// Who takes a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum User {
    /// The one who pastes it.
    Current,
    /// Root, through sudo.
    Root,
}

/// What installs wheels, and for which interpreter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pip {
    interpreter: PathBuf,
    is_uv: bool,
}

/// How wheels are installed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PipMode {
    /// With what they require.
    Plain,
    /// At the newest release that fits.
    Upgrade,
    /// Without what they require.
    Alone,
    /// Downloaded again, over what is there.
    Afresh,
    /// Built here, against what is installed.
    FromSource,
    /// Into this folder, apart from the environment.
    Into(PathBuf),
}

/// What is done to a conda environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "they are conda's own words")]
pub enum CondaVerb {
    Create,
    Install,
    Update,
}

/// A system's package manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "they are the programs' names")]
pub enum PackageManager {
    Apt,
    Dnf,
    Pacman,
}

impl PlannedFix {
    /// One that the loader model has not tried.
    pub fn new(summary: impl Into<String>, actions: impl IntoIterator<Item = Action>) -> Self {
        Self { summary: summary.into(), actions: Vec::from_iter(actions), checked: false }
    }

    /// Something to do that is not a command.
    pub fn advice(summary: impl Into<String>) -> Self {
        Self::new(summary, [])
    }

    /// One whose only step is an [`Action::Shell`].
    pub fn shell(summary: impl Into<String>, line: impl Into<String>) -> Self {
        Self::new(summary, [Action::Shell(line.into())])
    }

    /// What the table of the driver's errors advises for `error`.
    pub fn for_error(error: &DriverError) -> Self {
        let unset = (!error.unset.is_empty()).then(|| Action::Unset(error.unset.clone()));
        Self::new(&error.fix, unset.into_iter().chain(error.command.clone().map(Action::Shell)))
    }

    /// Whether it works only for programs that are started from the shell that it is pasted into.
    pub fn changes_variables(&self) -> bool {
        use Action::{PrependFlag, PrependPaths, Set, Unset};
        self.actions
            .iter()
            .any(|it| matches!(it, PrependPaths(..) | PrependFlag(..) | Set(_) | Unset(_)))
    }
}

impl From<PlannedFix> for Fix {
    fn from(fix: PlannedFix) -> Self {
        let command =
            (!fix.actions.is_empty()).then(|| fix.actions.iter().map(shell_text).join(" && "));
        Self { summary: fix.summary, command, checked: fix.checked }
    }
}

impl User {
    /// Who may change the system. A container's user is usually root already, and has no sudo.
    pub fn administrator(platform: &Platform) -> Self {
        if platform.container || platform.image { Self::Current } else { Self::Root }
    }
}

impl Pip {
    /// That of `python`, or else of whichever the shell has.
    pub fn of(python: Option<&Python>) -> Self {
        let interpreter = python.and_then(|python| python.interpreter.clone());
        // An environment that uv made has no pip in it.
        let is_uv =
            python.is_some_and(|python| python.is_uv && python.distribution("pip").is_none());
        Self { interpreter: interpreter.unwrap_or("python3".into()), is_uv }
    }
}

impl Action {
    /// Runs `words` as the current user.
    pub fn run<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        Self::Run(User::Current, words.into_iter().map(str::to_owned).collect())
    }

    /// Installs system packages, if we know the package manager.
    pub fn system_install(platform: &Platform, packages: Vec<String>) -> Option<Self> {
        let manager = match platform.family {
            Family::Ubuntu | Family::Debian => PackageManager::Apt,
            Family::RedHat => PackageManager::Dnf,
            Family::Arch => PackageManager::Pacman,
            Family::Nix | Family::Other => return None,
        };
        Some(Self::SystemInstall(User::administrator(platform), manager, packages))
    }

    /// The steps that make `change` in a shell that has `environment`.
    pub fn of_change(change: &Change, environment: &Environment) -> Vec<Self> {
        const PATH: &str = "LD_LIBRARY_PATH";
        let folders = change.links.iter().filter_map(|(link, _)| link.parent()).unique();
        let mut actions = folders.map(|folder| Self::MakeFolder(folder.to_owned())).collect_vec();
        actions.extend(
            change.links.iter().map(|(link, target)| Self::Link(link.clone(), target.clone())),
        );
        if !change.remove.is_empty() {
            let entries = [change.prepend.clone(), change.kept(environment)].concat();
            if entries.is_empty() {
                actions.push(Self::Unset(vec![PATH.to_owned()]));
            } else {
                actions.push(Self::Set(vec![(PATH, path_list(&entries))]));
            }
        } else if !change.prepend.is_empty() {
            actions.push(Self::PrependPaths(PATH, change.prepend.clone()));
        }
        if !change.preload.is_empty() {
            actions.push(Self::PrependPaths("LD_PRELOAD", change.preload.clone()));
        }
        actions
    }
}

fn shell_text(action: &Action) -> String {
    match action {
        // An empty entry would mean the working directory, so the colon comes only with a value.
        Action::PrependPaths(name, paths) => {
            let list = if paths.iter().any(|path| path.starts_with(UNKNOWN_HOME)) {
                paths.iter().map(|path| quote_path(path)).join(":")
            } else {
                quote(path_list(paths))
            };
            format!("export {name}={list}\"${{{name}:+:${name}}}\"")
        }
        Action::PrependFlag(name, flag) => {
            format!("export {name}={}\"${{{name}:+ ${name}}}\"", quote(flag))
        }
        Action::Set(values) => {
            let mut assignments =
                values.iter().map(|(name, value)| format!("{name}={}", quote(value)));
            format!("export {}", assignments.join(" "))
        }
        Action::Unset(names) => format!("unset {}", names.join(" ")),
        Action::MakeFolder(folder) => format!("mkdir -p {}", quote_path(folder)),
        Action::Link(link, target) => format!("ln -sf {} {}", quote_path(target), quote_path(link)),
        Action::Remove(user, paths) => format!("{}rm {}", sudo(*user), words(paths)),
        Action::AppendLine(user, file, line) => {
            format!("echo {} | {}tee -a {file}", quote(line), sudo(*user))
        }
        Action::PipInstall(pip, mode, requirements) => {
            format!("{}{} {}", pip_text(pip, "install"), pip_flags(mode), words(requirements))
        }
        Action::PipUninstall(pip, names) => {
            let consent = if pip.is_uv { "" } else { " -y" };
            format!("{}{consent} {}", pip_text(pip, "uninstall"), words(names))
        }
        Action::Conda(verb, prefix, packages) => {
            let verb = match verb {
                CondaVerb::Create => "create",
                CondaVerb::Install => "install",
                CondaVerb::Update => "update",
            };
            format!("conda {verb} -y -p {} -c conda-forge {}", quote_path(prefix), words(packages))
        }
        Action::SystemInstall(user, manager, packages) => {
            let install = match manager {
                PackageManager::Apt => "apt install",
                PackageManager::Dnf => "dnf install",
                PackageManager::Pacman => "pacman -S",
            };
            format!("{}{install} {}", sudo(*user), words(packages))
        }
        Action::AptFileSearch(names) => {
            names.iter().map(|name| format!("apt-file search {}", quote(name))).join("; ")
        }
        Action::Run(user, arguments) => format!("{}{}", sudo(*user), words(arguments)),
        Action::Shell(line) => line.clone(),
    }
}

fn pip_text(pip: &Pip, verb: &str) -> String {
    let interpreter = quote(&pip.interpreter);
    if pip.is_uv {
        format!("uv pip {verb} --python {interpreter}")
    } else {
        format!("{interpreter} -m pip {verb}")
    }
}

fn pip_flags(mode: &PipMode) -> String {
    const AFRESH: &str = " --force-reinstall --no-deps --no-cache-dir";
    match mode {
        PipMode::Plain => String::new(),
        PipMode::Upgrade => " --upgrade".to_owned(),
        PipMode::Alone => " --no-deps".to_owned(),
        PipMode::Afresh => AFRESH.to_owned(),
        PipMode::FromSource => format!("{AFRESH} --no-build-isolation --no-binary :all:"),
        PipMode::Into(folder) => format!(" --upgrade --target {}", quote_path(folder)),
    }
}

fn sudo(user: User) -> &'static str {
    match user {
        User::Current => "",
        User::Root => "sudo ",
    }
}

fn quote(word: impl AsRef<OsStr>) -> String {
    word.as_ref().maybe_quote().to_string()
}

fn quote_path(path: &Path) -> String {
    match path.strip_prefix(UNKNOWN_HOME) {
        Ok(rest) => format!("{UNKNOWN_HOME}/{}", quote(rest)),
        Err(_) => quote(path),
    }
}

fn words(words: &[impl AsRef<OsStr>]) -> String {
    words.iter().map(quote).unique().join(" ")
}

fn path_list(paths: &[PathBuf]) -> OsString {
    paths.iter().map(OsString::from).collect_vec().join(OsStr::new(":"))
}
