//! Asks uv, or else pip, which wheels some requirements come to.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use itertools::Itertools;

use super::{Destination, Locked, Settings, pins};
use crate::files::Files;
use crate::helper::{self, HelperError};
use crate::host::Environment;
use crate::model::Version;

const FIND_PIP: &str = "import sys; del sys.path[0]; import pip; print(pip.__path__[0], end='')";
const FIND_TIMEOUT: Duration = Duration::from_secs(30);

/// Told to take wheels only, pip still builds what is required by a URL or a path, and uv what a
/// `no-binary` setting names. A build runs a package's code, which may write anywhere. With this
/// variable no Python starts, unless it is given `-I`, as pip itself and uv's queries are.
const NO_BUILDS: (&str, &str) = ("PYTHONMALLOC", "no-builds");

/// A resolver may take this many times as long as a server may be silent. pip downloads whole wheels.
const UV_SILENCES: u32 = 20;
const PIP_SILENCES: u32 = 120;

/// The lines of a resolver's complaint that are quoted.
const MAX_LINES: usize = 12;

/// Why requirements cannot be resolved to wheels.
#[derive(Debug, thiserror::Error)]
pub enum ResolveError {
    /// The resolver found no answer, or gave one that makes no sense.
    #[error("{resolver} says: {words}")]
    Refused {
        /// uv or pip.
        resolver: &'static str,
        /// The end of its complaint.
        words: String,
    },
    /// The resolver wanted to build this.
    #[error("{0} would have to be built, which runs its code")]
    NeedsBuild(String),
    /// The resolver was ended.
    #[error(
        "{resolver} had no answer after {} s; if the index is that slow, raise UV_HTTP_TIMEOUT",
        timeout.as_secs()
    )]
    TimedOut {
        /// uv or pip.
        resolver: &'static str,
        /// How long it was given.
        timeout: Duration,
    },
    /// The resolver did not start.
    #[error("{resolver} cannot be started: {error}")]
    NotStarted {
        /// uv or pip.
        resolver: &'static str,
        /// The system's reason.
        error: io::Error,
    },
    /// There is nowhere for it to work.
    #[error("no temporary folder can be made ({0}); set TMPDIR to one that can be written")]
    NoScratch(io::Error),
}

/// A program that resolves requirements.
pub enum Resolver {
    /// uv, which needs only each package's metadata.
    Uv(PathBuf),
    /// pip, which may download whole wheels for theirs.
    Pip {
        /// The interpreter to run it with.
        python: PathBuf,
        /// Its package's folder.
        folder: PathBuf,
    },
}

impl Resolver {
    /// The best that is installed.
    pub fn find(environment: &Environment, destination: Destination) -> Option<Self> {
        let files = Files::real();
        let which =
            |name: &Path| files.which(name, environment.value("PATH"), &environment.directory);
        let own = if destination.is_here { destination.python.interpreter.clone() } else { None };
        let beside = own.as_ref().and_then(|python| which(&python.with_file_name("uv")));
        if let Some(uv) = which("uv".as_ref()).or(beside) {
            return Some(Self::Uv(uv));
        }
        let pythons = own.into_iter().chain(which("python3".as_ref())).collect_vec();
        let folder = pythons.iter().find_map(|python| {
            helper::output(Command::new(python).args(["-c", FIND_PIP]), "", FIND_TIMEOUT).ok()
        })?;
        Some(Self::Pip { python: pythons.into_iter().next()?, folder: folder.into() })
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        if matches!(self, Self::Uv(_)) { "uv" } else { "pip" }
    }

    /// The wheels that `lines` come to. The lines go through a pipe, since they may hold credentials.
    pub fn resolve(
        &self,
        lines: &[String],
        destination: Destination,
        settings: &Settings,
    ) -> Result<Locked, ResolveError> {
        // All that a setting could send elsewhere is sent here, and removed afterwards.
        let scratch = tempfile::tempdir().map_err(ResolveError::NoScratch)?;
        let (mut command, silences) = match self {
            Self::Uv(uv) => (uv_command(uv, destination, settings, scratch.path()), UV_SILENCES),
            Self::Pip { python, folder } => {
                (pip_command(python, folder, settings, scratch.path()), PIP_SILENCES)
            }
        };
        if let (None, Some(version)) = (destination.interpreter(), &destination.python.version) {
            command.arg(format!("--python-version={version}"));
        }
        command.env("TMPDIR", scratch.path()).env(NO_BUILDS.0, NO_BUILDS.1);
        let answer = helper::output(&mut command, &lines.join("\n"), settings.timeout() * silences)
            .map_err(|error| self.failure(error))?;
        let locked = match self {
            Self::Uv(_) => pins::parse(&answer, &Environment::current().directory)
                .map(|(pins, wheels)| Locked { wheels, pins, ..Locked::default() }),
            Self::Pip { .. } => parse_pip_report(&answer),
        };
        locked.map_err(|words| ResolveError::Refused { resolver: self.name(), words })
    }

    fn failure(&self, error: HelperError) -> ResolveError {
        let resolver = self.name();
        match error {
            HelperError::Failed { complaint, .. } if tells_of_build(&complaint) => {
                let package = complaint
                    .split_once("Failed to build `")
                    .and_then(|(_, rest)| rest.split('`').next());
                ResolveError::NeedsBuild(package.unwrap_or("a requirement").to_owned())
            }
            HelperError::Failed { status, complaint } => {
                let words = complaint.lines().tail(MAX_LINES).flat_map(str::split_whitespace);
                // uv draws a tree beside its words.
                let mut words = words
                    .filter(|word| word.is_ascii() || word.contains(char::is_alphanumeric))
                    .join(" ");
                if words.is_empty() {
                    words = status.to_string();
                }
                ResolveError::Refused { resolver, words }
            }
            HelperError::TimedOut(timeout) => ResolveError::TimedOut { resolver, timeout },
            HelperError::Start(error) => ResolveError::NotStarted { resolver, error },
        }
    }
}

/// uv quotes the Python that did not start. pip says only that a child failed, and all of those build.
fn tells_of_build(complaint: &str) -> bool {
    complaint.contains(NO_BUILDS.0) || complaint.contains("subprocess-exited-with-error")
}

fn uv_command(uv: &Path, destination: Destination, settings: &Settings, scratch: &Path) -> Command {
    let mut command = Command::new(uv);
    command.args(["pip", "compile", "-", "--only-binary=:all:", "--no-python-downloads"]);
    // The user's `[tool.uv.pip]` is meant for their own requirements.txt: its place and its form.
    command.arg("--output-file").arg(scratch.join("requirements.txt"));
    command.args(["--no-generate-hashes", "--no-universal", "--no-annotate", "--no-header"]);
    command.args(["--emit-index-annotation", "--emit-find-links", "--strip-extras"]);
    command.args(["--no-progress", "--color=never"]).envs(settings.for_uv());
    // The paths that the user gave us are from where we are.
    command.env_remove("UV_WORKING_DIR").env_remove("UV_WORKING_DIRECTORY");
    if settings.puts_uv_cache_in_project() {
        command.arg("--no-cache");
    }
    let setup = destination.setup;
    if let Some(interpreter) = destination.interpreter() {
        command.arg("--python").arg(interpreter);
    } else if let (false, Some(glibc)) = (destination.is_here, &setup.glibc) {
        let cpu = setup.architecture.name();
        command.arg(format!("--python-platform={cpu}-manylinux_2_{}", platform(glibc)));
    }
    command
}

fn pip_command(python: &Path, folder: &Path, settings: &Settings, scratch: &Path) -> Command {
    let mut command = Command::new(python);
    command.args(["-I", "-B"]).arg(folder.join("__pip-runner__.py"));
    command.args(["install", "--dry-run", "--report=-", "--ignore-installed"]);
    command.args(["--only-binary=:all:", "--quiet", "--no-input", "--disable-pip-version-check"]);
    command.arg("--log").arg(scratch.join("log")).arg("--src").arg(scratch.join("src"));
    command.args(["-r", "/dev/stdin"]).env("PIP_REQUIRE_VIRTUALENV", "0");
    // This has pip stay in our Python, whatever its `python` setting names.
    command.env("_PIP_RUNNING_IN_SUBPROCESS", "1");
    if settings.puts_pip_cache_in_project() {
        command.arg("--no-cache-dir");
    }
    command
}

fn parse_pip_report(text: &str) -> Result<Locked, String> {
    let report: serde_json::Value =
        serde_json::from_str(text).map_err(|error| format!("its answer is not JSON: {error}"))?;
    let items = report["install"].as_array().into_iter().flatten();
    let wheels = items.map(|item| item["download_info"]["url"].as_str()?.parse().ok());
    let wheels = wheels.collect::<Option<_>>().ok_or("its answer lacks a wheel's address")?;
    Ok(Locked { wheels, ..Locked::default() })
}

/// The newest of uv's manylinux platforms that `glibc` runs.
fn platform(glibc: &Version) -> u32 {
    match glibc.minor() {
        ..28 => 17,
        28..31 => 28,
        minor => minor.min(40),
    }
}
