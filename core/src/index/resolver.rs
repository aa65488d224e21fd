//! Asks uv, or else pip, which wheels some requirements come to.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;

use super::{Destination, Locked, Settings, pins};
use crate::files::Files;
use crate::host::Environment;
use crate::model::{Version, without_secrets};

const FIND_PIP: &str = "import sys; del sys.path[0]; import pip; print(pip.__path__[0], end='')";

/// pip builds what is required by a URL or a path even when it is told to take wheels only. Every
/// build starts with another Python, so that is refused.
const RUN_PIP: &str = "
import runpy, sys
def refuse(event, details):
    if event == 'subprocess.Popen' and details[0] == sys.executable:
        sys.exit('ERROR: a requirement has no wheel, and would have to be built')
sys.addaudithook(refuse)
runpy.run_path(sys.argv.pop(1) + '/__pip-runner__.py', run_name='__main__')";

/// The lines of a resolver's complaint that are quoted.
const MOST_LINES: usize = 12;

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
        let own = destination.python.interpreter.clone().filter(|_| destination.is_here);
        let beside = own.as_ref().and_then(|python| which(&python.with_file_name("uv")));
        which("uv".as_ref()).or(beside).map(Self::Uv).or_else(|| {
            let pythons = own.into_iter().chain(which("python3".as_ref())).collect_vec();
            let folder = pythons
                .iter()
                .find_map(|python| answer(Command::new(python).args(["-c", FIND_PIP]), "").ok())?;
            Some(Self::Pip { python: pythons.into_iter().next()?, folder: folder.into() })
        })
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        if matches!(self, Self::Uv(_)) { "uv" } else { "pip" }
    }

    /// The wheels that `lines` come to, or else the resolver's own words. The lines go through a pipe,
    /// since they may hold credentials.
    pub fn resolve(
        &self,
        lines: &[String],
        destination: Destination,
        settings: &Settings,
    ) -> Result<Locked, String> {
        let Destination { python, setup, is_here } = destination;
        let interpreter = python.interpreter.as_ref().filter(|_| is_here);
        let version = python
            .version
            .iter()
            .filter(|_| interpreter.is_none())
            .map(|it| format!("--python-version={it}"));
        match self {
            Self::Uv(program) => {
                let mut command = Command::new(program);
                command.args(["pip", "compile", "-", "--only-binary=:all:", "--no-annotate"]);
                command.args(["--emit-index-annotation", "--emit-find-links", "--strip-extras"]);
                command.args([
                    "--no-header",
                    "--no-python-downloads",
                    "--no-progress",
                    "--color=never",
                ]);
                command.args(version).envs(settings.for_uv());
                if let Some(interpreter) = interpreter {
                    command.arg("--python").arg(interpreter);
                } else if let Some(glibc) = setup.glibc.as_ref().filter(|_| !is_here) {
                    command.arg(format!(
                        "--python-platform={}-manylinux_2_{}",
                        setup.architecture.name(),
                        platform(glibc)
                    ));
                }
                let answer = answer(&mut command, &lines.join("\n"))?;
                let (pins, wheels) = pins::parse(&answer, &Environment::current().directory)?;
                Ok(Locked { wheels, pins, ..Locked::default() })
            }
            Self::Pip { python, folder } => {
                let mut command = Command::new(python);
                command.args(["-I", "-c", RUN_PIP]).arg(folder);
                command.args([
                    "install",
                    "--dry-run",
                    "--report=-",
                    "--ignore-installed",
                    "--only-binary=:all:",
                ]);
                command.args([
                    "--quiet",
                    "--no-input",
                    "--disable-pip-version-check",
                    "-r",
                    "/dev/stdin",
                ]);
                command.args(version).env("PIP_REQUIRE_VIRTUALENV", "0");
                let report: serde_json::Value =
                    serde_json::from_str(&answer(&mut command, &lines.join("\n"))?)
                        .map_err(|error| format!("its answer is not JSON: {error}"))?;
                let items = report["install"].as_array().into_iter().flatten();
                let wheels = items.map(|item| item["download_info"]["url"].as_str()?.parse().ok());
                let wheels =
                    wheels.collect::<Option<_>>().ok_or("its answer lacks a wheel's address")?;
                Ok(Locked { wheels, ..Locked::default() })
            }
        }
    }
}

/// The newest of uv's manylinux platforms that `glibc` runs.
fn platform(glibc: &Version) -> u32 {
    match glibc.minor() {
        ..28 => 17,
        28..31 => 28,
        minor => minor.min(40),
    }
}

/// What `command` prints for `input`, or else its complaint.
fn answer(command: &mut Command, input: &str) -> Result<String, String> {
    let started =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = started.map_err(|error| format!("it cannot be started: {error}"))?;
    let stdin = child.stdin.take();
    let output = std::thread::scope(|scope| {
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
        child.wait_with_output()
    });
    let output = output.map_err(|error| error.to_string())?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let words = String::from_utf8_lossy(&output.stderr);
    let words = words.lines().tail(MOST_LINES).flat_map(str::split_whitespace);
    let words =
        words.filter(|word| word.is_ascii() || word.contains(char::is_alphanumeric)).join(" ");
    Err(if words.is_empty() {
        output.status.to_string()
    } else {
        without_secrets(&words).into_owned()
    })
}
