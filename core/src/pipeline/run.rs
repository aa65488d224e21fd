//! `cudatrace run`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::foresight::Foresight;
use crate::catalog;
use crate::compare;
use crate::diagnose::{Case, cpu_only_build, device, prepare, tracing};
use crate::files::Files;
use crate::host::{Compilers, Environment, LoaderSetup, Machine, Python, SearchHints};
use crate::loader::{Change, Loader};
use crate::model::{Basis, Ending, Process, Program, Report, Request, Severity, Status};
use crate::smoke::{Failure, Probe, Prober};
use crate::trace::{Replay, Trace, replay};

/// A build or a shell loop starts thousands of processes that have nothing to do with CUDA.
const MAX_BYSTANDERS: usize = 100;

/// A program that was run, or still runs.
pub struct Run<'a> {
    /// What was started, and how it ended.
    pub program: Program,
    /// The environment of the user's shell.
    pub environment: &'a Environment,
    /// What was seen.
    pub trace: &'a Trace,
    /// Why tracing could not be set up, if it could not.
    pub obstacle: Option<String>,
    /// The size of the event log.
    pub log_megabytes: u64,
    /// Whether to list libraries that have nothing to do with CUDA.
    pub all: bool,
}

/// The report of a run.
pub fn run(run: Run) -> Report {
    let files = Files::real();
    let setup = LoaderSetup::read(&files);
    let loader = Loader { files: &files, setup: &setup };
    let ending = run.program.ending;
    let (replayed, mut machine) = examine(run.trace, loader, ending);
    let Replay { processes, mut requests, untraced } = replayed;
    let probe = ask_driver(run.trace, &requests, &processes, &machine, ending);
    machine.take_gpus(&probe.gpus);
    machine.environments.insert(0, run.environment.clone());
    // A trace does not show a compiler's parts, so they are looked at if the program failed.
    if matches!(ending, Some(Ending::Exit(1..)))
        && let Some(python) = machine.pythons.first()
    {
        machine.compilers = Some(Compilers::read(&files, run.environment, Some(python)));
    }
    let foresights = Foresight::of(run.trace, &requests, &machine);
    let foresee = |change: &Change| {
        foresights.iter().flat_map(|it| it.misses(loader, &machine, change)).collect_vec()
    };
    let mut foreseen = foresee(&Change::default());
    prepare::find_available(&mut foreseen, &machine, loader);
    requests.extend(foreseen);
    let builds = foresights
        .iter()
        .flat_map(|it| it.builds(loader, &machine))
        .unique_by(|it| it.title.clone())
        .collect_vec();
    prepare::mark_wrong_copies(&mut requests, &builds);
    let requests = prepare::fold(requests, run.all);
    let case = Case {
        processes: &processes,
        builds: &builds,
        probe: Some(&probe),
        ending,
        ..Case::new(&requests, &machine)
    };
    let mut blind_spots = match &run.obstacle {
        Some(reason) => vec![tracing::not_set_up(&run.program.name, reason)],
        None => Vec::from_iter(tracing::out_of_reach(&untraced)),
    };
    blind_spots.extend(tracing::log_full(run.trace.lost, run.log_megabytes));
    let is_whole = blind_spots.iter().all(|finding| finding.severity == Severity::Note);
    blind_spots.extend(
        tracing::no_cuda(&case)
            .filter(|_| is_whole && !requests.iter().any(Request::is_required_failure)),
    );

    let play = |change: &Change| {
        let files = change.files(&files);
        [
            replay(run.trace, Loader { files: &files, ..loader }, Some(change)).requests,
            foresee(change),
        ]
        .concat()
    };
    let findings =
        super::conclude(&case, blind_spots.into_iter().map_into(), run.environment, &play);
    let mut report = Report {
        finished: ending.is_some(),
        program: Some(run.program),
        processes: worth_listing(processes, &requests),
        requests,
        findings,
        gpu_code: super::judge::gpu_code(&builds),
        ..super::report_in(run.environment, "run", &machine)
    };
    report.comparison = compare::ranks_of(&report);
    report
}

/// Starting a driver takes time, so it is asked only if the program had it and failed, or if the
/// machine's files look wrong. Only an error code counts against it.
fn ask_driver(
    trace: &Trace,
    requests: &[Request],
    processes: &[Process],
    machine: &Machine,
    ending: Option<Ending>,
) -> Probe {
    let ask = || {
        let request = requests.iter().find(|it| {
            it.family() == "cuda" && it.status == Status::Ok && it.evidence == Basis::Observed
        })?;
        let case = Case { processes, ending, ..Case::new(requests, machine) };
        let has_failed = matches!(ending?, Ending::Exit(1..));
        let image = trace.images.iter().rfind(|image| Some(image.process) == request.process)?;
        let mut environment = image.final_environment();
        environment.variables.remove(std::ffi::OsStr::new(cudatrace_event::LOG_VARIABLE));
        // The program may have found it by a path of its own.
        let environment =
            Change { preload: vec![request.path.as_ref()?.to_path_buf()], ..Change::default() }
                .environment(&environment);
        (has_failed || device::suspicion(&case).is_some())
            .then(|| Prober { environment: &environment, timeout: super::TIMEOUT }.describe())
    };
    let mut probe = ask().unwrap_or_default();
    probe.failures.retain(|(_, failure)| matches!(failure, Failure::Driver { .. }));
    probe
}

/// The required libraries that have failed in the first `loads` loads, and not loaded since.
pub fn troubles(trace: &Trace, loads: usize) -> Vec<String> {
    let files = Files::real();
    let (replayed, _) =
        examine(trace, Loader { files: &files, setup: &LoaderSetup::read(&files) }, None);
    let requests = prepare::fold(replayed.requests, false);
    let troubles =
        requests.iter().filter(|request| request.is_required_failure() && request.load < loads);
    troubles.map(|request| request.file_name().to_owned()).unique().collect()
}

/// The requests of `trace`, weighed against the machine.
fn examine(trace: &Trace, loader: Loader, ending: Option<Ending>) -> (Replay, Machine) {
    let mut replayed = replay(trace, loader, None);
    let machine =
        Machine::survey(loader.files, loader.setup, hints(trace, &replayed, loader.files));
    let requests = &mut replayed.requests;
    prepare::by_process(requests, |requests| {
        prepare::infer_cuda(requests, &machine);
        prepare::find_available(requests, &machine, loader);
        prepare::mark_optional(requests, ending.is_some_and(|ending| ending != Ending::Exit(0)));
    });
    (replayed, machine)
}

/// Where the processes that asked for CUDA, or failed to load something, keep their libraries.
fn hints(trace: &Trace, replayed: &Replay, files: &Files) -> SearchHints {
    let is_cuda = |request: &&Request| catalog::is_cuda(&request.name);
    let is_telling = |request: &&Request| {
        catalog::is_framework_import(&request.name)
            || is_cuda(request)
            || cpu_only_build::is_fallback(request)
            || request.failed() && !request.chain.is_empty()
            || request.fault.is_some()
    };
    let concerned: HashSet<_> =
        replayed.requests.iter().filter(is_telling).map(|it| it.process).collect();
    let images = trace.images.iter().filter(|image| concerned.contains(&Some(image.process)));

    let mut pythons: Vec<Python> = Vec::new();
    for image in images.clone() {
        let environment = &image.environment;
        let program =
            files.which(&image.invocation, environment.value("PATH"), &environment.directory);
        let interpreter =
            program.filter(|it| Python::is_interpreter(it) && files.binary(it).is_ok());
        let interpreter = interpreter.map(|path| files.tidy(&path));
        let sites = image.paths().filter_map(Python::site_of).unique().collect_vec();
        if interpreter.is_none() && sites.is_empty() {
            continue;
        }
        let index = pythons
            .iter()
            .position(|python| python.interpreter == interpreter)
            .unwrap_or_else(|| {
                pythons.push(
                    interpreter
                        .map(|it| Python::of_interpreter(files, &it, environment))
                        .unwrap_or_default(),
                );
                pythons.len() - 1
            });
        sites.into_iter().for_each(|site| pythons[index].add_site(files, site));
    }

    let requests = replayed.requests.iter().filter(is_cuda);
    let tried =
        requests.clone().flat_map(|it| &it.tried).map(|place| place.directory.to_path_buf());
    let near =
        requests.flat_map(|it| [&it.path, &it.by]).flatten().filter_map(|path| path.parent());
    let near = near.unique().flat_map(super::folders_near);
    let folders: Vec<PathBuf> =
        tried.chain(near).unique().filter(|it| files.is_folder(Path::new(it))).collect();
    let environments =
        trace.images.first().into_iter().chain(images).map(|image| &image.environment);
    SearchHints { environments: environments.unique().cloned().collect(), pythons, folders }
}

/// Each process once, as the last program that it ran.
fn worth_listing(processes: Vec<Process>, requests: &[Request]) -> Vec<Process> {
    let mut askers: HashSet<_> = requests.iter().filter_map(|request| request.process).collect();
    let order = processes.iter().map(|process| process.pid).unique().collect_vec();
    // A rank that never asked for CUDA may be the very one that is looked for.
    let leaders = processes
        .iter()
        .unique_by(|process| (process.rank, process.job_size))
        .map(|process| process.pid);
    askers.extend(leaders);
    let mut last: std::collections::HashMap<_, _> =
        processes.into_iter().map(|it| (it.pid, it)).collect();
    let listed = order
        .into_iter()
        .enumerate()
        .filter(|(index, pid)| *index < MAX_BYSTANDERS || askers.contains(pid));
    listed.filter_map(|(_, pid)| last.remove(&pid)).collect()
}
