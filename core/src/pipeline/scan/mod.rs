//! `cudatrace scan`.

mod inputs;
mod parallel;
mod reading;
mod remote_targets;

use std::path::{Path, PathBuf};

use itertools::Itertools;

use self::inputs::{Input, WheelInput};
use self::reading::WheelContents;
use self::remote_targets::RemoteTarget;
use super::target::TargetSystem;
use super::{InputError, Target, analysis, gpu};
use crate::evidence::{Evidence, LoadSource, ScanNotes};
use crate::files::{Files, ReadMode};
use crate::host::{Distribution, Installed, Python, WheelSource, normalise};
use crate::loader::Loader;
use crate::model::{self, Command, FilePath, Report, prose, text_of};
use crate::predict::{self, Staged, Subject};
use crate::store::Store;

/// Where wheels are laid on a machine that has no Python.
const NO_SITE: &str = "/site-packages";

/// What to scan, and against what.
pub struct Scan<'a> {
    /// Wheels, binaries, folders, URLs, requirements and lock files, as the user typed them.
    pub words: &'a [PathBuf],
    /// Files of requirements.
    pub lists: &'a [PathBuf],
    /// How to read wheels.
    pub read_mode: ReadMode,
    /// Where the bytes of remote wheels may go.
    pub downloads: Option<&'a Store>,
    /// The machine.
    pub target: &'a Target,
    /// Whether to list libraries that have nothing to do with CUDA.
    pub all: bool,
    /// How to try the result on the GPU, if that is wanted.
    pub smoke: Option<&'a super::Smoke>,
    /// Is told what is going on.
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

/// What a scan is busy with.
#[derive(Clone, Copy)]
pub enum Progress<'a> {
    /// Asking this resolver.
    Resolving(&'static str),
    /// Downloading all of this wheel, since its server ignores ranges: so many bytes of so many.
    Downloading(&'a str, u64, u64),
    /// Reading wheels: so many bytes of so many.
    Reading(u64, u64),
}

/// The report on all that could be read, if anything could, and why the rest could not.
pub fn scan(scan: &Scan) -> (Option<Report>, Vec<InputError>) {
    let mut errors = Vec::new();
    let report = gather(scan, &mut errors).unwrap_or_else(|error| {
        errors.push(error);
        None
    });
    let complete = |mut report: Report| {
        for error in &errors {
            report.leave_out(error.subject.to_string(), format!("it {}", error.reason));
        }
        report.with_verdict()
    };
    (report.map(complete), errors)
}

fn gather(scan: &Scan, errors: &mut Vec<InputError>) -> Result<Option<Report>, InputError> {
    let system = scan.target.system()?;
    let (mut inputs, mut remote_targets) =
        (Vec::new(), scan.lists.iter().map(|path| RemoteTarget::List(path)).collect_vec());
    let mut take = |result: Result<Input, InputError>, inputs: &mut Vec<Input>| match result {
        Ok(input) => inputs.push(input),
        Err(error) => errors.push(error),
    };
    for word in scan.words.iter().unique() {
        match RemoteTarget::of(word, scan, &system) {
            Some(target) => remote_targets.push(target),
            None => {
                inputs::resolve(word, scan, &system)
                    .into_iter()
                    .for_each(|it| take(it, &mut inputs));
            }
        }
    }
    if !remote_targets.is_empty() {
        let wheels = remote_targets::fill(
            &remote_targets,
            scan,
            &system,
            &environment(scan, &system, &inputs)?.0,
        );
        wheels.into_iter().for_each(|it| take(it.map(Input::Wheel), &mut inputs));
    }
    let wheels = inputs
        .iter()
        .filter_map(|it| if let Input::Wheel(wheel) = it { Some(wheel) } else { None })
        .collect_vec();
    let has_set = wheels.iter().any(|input| matches!(input.supply, WheelSource::Index));
    let titles = if has_set {
        remote_targets.iter().filter_map(RemoteTarget::title).collect()
    } else {
        Vec::new()
    };
    // Whatever was judged without some bytes of a wheel is not to be trusted.
    let lost = || {
        let failure = |input: &&WheelInput| {
            Some(InputError::new(&input.path, input.remote.as_ref()?.failure()?))
        };
        wheels.iter().find_map(failure).map_or(Ok(()), Err)
    };
    let readings = reading::read(&system.files, &wheels, |done, total| {
        (scan.progress)(Progress::Reading(done, total));
    });
    lost()?;
    // Two versions of a package cannot be installed together, so each is judged in a round of its own.
    let by_name = wheels.iter().copied().zip(&readings).into_group_map_by(|(wheel, _)| &wheel.name);
    let rounds = by_name.values().map(Vec::len).max().unwrap_or(usize::from(!inputs.is_empty()));
    let mut report: Option<Report> = None;
    for round in 0..rounds {
        let wheels = by_name.values().map(|versions| versions[round.min(versions.len() - 1)]);
        let wheels = wheels.sorted_by_key(|(wheel, _)| &wheel.path).collect_vec();
        match (judge_together(scan, &system, &inputs, &wheels, titles.clone()), &mut report) {
            (Ok(next), Some(report)) => report.merge(next),
            (Ok(first), None) => report = Some(first),
            (Err(error), _) => errors.push(error),
        }
    }
    lost()?;
    let remotes = wheels.iter().filter_map(|input| input.remote.as_ref());
    let reading = (!wheels.is_empty()).then(|| model::Reading {
        thorough: matches!(scan.read_mode, ReadMode::Thorough),
        wheels: wheels.len(),
        remote_bytes: remotes.clone().map(|remote| remote.size()).fold(0, u64::saturating_add),
        fetched_bytes: remotes.map(|remote| remote.fetched()).sum(),
    });
    Ok(report.map(|report| Report { reading, ..report }))
}

fn judge_together(
    scan: &Scan,
    system: &TargetSystem,
    inputs: &[Input],
    wheels: &[(&WheelInput, &WheelContents)],
    mut targets: Vec<String>,
) -> Result<Report, InputError> {
    let (mut files, cpu) = (system.files.clone(), system.setup.architecture);
    let (mut python, whole) = environment(scan, system, inputs)?;
    let (mut staged, mut unread) = (Vec::new(), Vec::new());
    for (input, reading) in wheels {
        let laid = predict::lay_wheel(
            &mut files,
            &mut python,
            &system.setup,
            &input.wheel,
            &input.supply,
            &reading.binaries,
        );
        let mut laid = laid.ok_or_else(|| {
            InputError::new(&input.path, "is not a wheel: its metadata cannot be read")
        })?;
        check_extras(input, &laid.subject.distribution)?;
        let name = FilePath::from(input.path.as_path()).name();
        unread.push((name.clone(), reading.damaged.clone()));
        // A wheel whose CUDA binaries another one overwrites would look as if it had none, and be left out.
        let is_shared =
            |path| wheels.iter().filter(|(_, other)| other.binaries.contains(path)).count() > 1;
        laid.subject.is_named = input.is_named || reading.users.iter().any(is_shared);
        if matches!(input.supply, WheelSource::Address(_)) {
            targets.push(if input.extras.is_empty() {
                name
            } else {
                format!("{name}[{}]", input.extras.join(","))
            });
        }
        staged.push(laid);
    }
    let mut conflicts = Vec::new();
    for ((input, _), laid) in
        wheels.iter().zip(&mut staged).filter(|(_, laid)| laid.subject.foreign.is_none())
    {
        conflicts.extend(predict::expect_requirements(
            &mut files,
            &mut python,
            cpu,
            &mut laid.subject,
            &input.extras,
        ));
    }
    for input in inputs {
        match input {
            Input::Wheel(_) => {}
            Input::Environment(path) => targets.extend(path.ancestors().nth(2).map(text_of)),
            Input::Site(path) => targets.push(text_of(path)),
            Input::Loose(path, binaries) => {
                let damaged = binaries
                    .iter()
                    .filter_map(|it| Some((it.as_path().into(), inputs::fault(&files, it)?)));
                unread.push((text_of(path), damaged.collect()));
                staged.push(Staged {
                    subject: loose(&files, system, &python, path, binaries),
                    mismatch: None,
                });
                targets.push(text_of(path));
            }
        }
    }
    let is_taken =
        |it: &&Distribution| !staged.iter().any(|laid| laid.subject.distribution.name == it.name);
    let installed = python
        .distributions
        .iter()
        .filter(|it| whole.contains(&it.site))
        .filter(is_taken)
        .map(Subject::installed);
    let subjects = staged.iter().map(|laid| laid.subject.clone()).chain(installed).collect_vec();

    let folders = subjects
        .iter()
        .filter(|it| it.is_named)
        .flat_map(|it| &it.binaries)
        .filter_map(|it| it.parent());
    let folders = folders.unique().flat_map(super::folders_near).collect();
    let machine = scan.target.survey(system, &files, vec![python], folders);
    let (loader, shell) = (Loader { files: &files, setup: &system.setup }, &system.environment);
    let mut sources = Vec::from_iter(scan.smoke.map(|_| LoadSource::Driver(false)));
    sources.extend(LoadSource::packages(loader, shell, &machine, subjects, true));
    let mut evidence = Evidence::gather(loader, shell, machine, sources, scan.all);
    evidence.scan = Some(ScanNotes { targets: targets.clone(), staged, unread, conflicts });
    let mut checks = Vec::new();
    if let Some(smoke) = scan.smoke {
        let probe = gpu::exercise(smoke, &evidence);
        checks.clone_from(&probe.checks);
        evidence.hear_driver(probe);
    } else if let Some(mut probe) = gpu::describe(&evidence, system) {
        // A scan asks the driver only to learn of the GPU, and does not judge one that will not say.
        if probe.error().is_none() {
            probe.failures.clear();
        }
        evidence.hear_driver(probe);
    }
    Ok(Report { targets, checks, ..analysis::report(Command::Scan, evidence) })
}

/// The Python environment that everything is judged in, and its folders that are targets as a whole.
fn environment(
    scan: &Scan,
    system: &TargetSystem,
    inputs: &[Input],
) -> Result<(Python, Vec<PathBuf>), InputError> {
    let files = &system.files;
    let mut named = inputs
        .iter()
        .filter_map(|it| if let Input::Environment(path) = it { Some(path.clone()) } else { None });
    let (first, second) = (named.next(), named.next());
    if let Some(second) = second {
        return Err(InputError::new(
            second.ancestors().nth(2).unwrap_or(&second),
            "is a second environment; scan one at a time",
        ));
    }
    let sites = inputs.iter().filter_map(|input| match input {
        Input::Site(path) => Some(path.as_path()),
        Input::Loose(path, _) => Python::site_of(path),
        _ => None,
    });
    // What is installed in an environment is judged in that one, unless the user says otherwise.
    let around = match scan.target.python {
        Some(_) => None,
        None => {
            sites.clone().find_map(|site| Python::interpreter_in(files, site.ancestors().nth(3)?))
        }
    };
    let mut python = match first.clone().or(around) {
        Some(interpreter) => Python::of_interpreter(files, &interpreter, &system.environment),
        None => scan.target.python(system)?.unwrap_or_default(),
    };
    let mut whole = if first.is_some() { python.sites.clone() } else { Vec::new() };
    whole.extend(
        inputs
            .iter()
            .filter_map(|it| if let Input::Site(path) = it { Some(path.clone()) } else { None }),
    );
    sites.for_each(|site| python.add_site(files, site));
    if python.sites.is_empty() {
        python.sites.push(python.usual_site().unwrap_or_else(|| NO_SITE.into()));
    }
    Ok((python, whole))
}

fn check_extras(input: &WheelInput, distribution: &Distribution) -> Result<(), InputError> {
    let Some(unknown) = input.extras.iter().find(|extra| !distribution.extras.contains(extra))
    else {
        return Ok(());
    };
    let known = if distribution.extras.is_empty() {
        "none".to_owned()
    } else {
        prose::list(&distribution.extras)
    };
    Err(InputError::new(&input.path, format!("has no extra `{unknown}`; it has {known}")))
}

/// Binaries that the user named by path. They may be a part of something installed.
fn loose(
    files: &Files,
    system: &TargetSystem,
    python: &Python,
    path: &Path,
    binaries: &[PathBuf],
) -> Subject {
    let owner = binaries.iter().find_map(|binary| python.owner_of(binary));
    let distribution = owner.cloned().unwrap_or_else(|| {
        let name = FilePath::from(path).name();
        let installed =
            |path: &PathBuf| Installed { path: path.clone(), hash: String::new(), size: None };
        Distribution {
            name: if files.is_folder(path) { normalise(&name) } else { name },
            site: path.parent().unwrap_or(path).to_owned(),
            libraries: binaries.iter().map(installed).collect(),
            ..Distribution::default()
        }
    });
    let platform = |path: &PathBuf| match files.binary(path) {
        Ok(binary) => Some(binary.elf.architecture.name()),
        Err(_) => files.links(path).ok().map(|_| "win_amd64"),
    };
    let platforms = binaries.iter().filter_map(platform).collect_vec();
    let is_native = platforms.contains(&system.setup.architecture.name());
    let foreign = if is_native { None } else { platforms.first() };
    Subject {
        distribution,
        binaries: binaries.to_vec(),
        is_named: true,
        foreign: foreign.map(|it| (*it).to_owned()),
        coming: Vec::new(),
    }
}
