//! `cudatrace run`.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use cudatrace_event::{LOG_VARIABLE, REPORTED_VARIABLES};
use itertools::Itertools;

use super::analysis;
use crate::catalog;
use crate::compare;
use crate::diagnose;
use crate::evidence::{Evidence, LoadSource, TraceGaps};
use crate::files::Files;
use crate::host::{Compilers, Environment, LoaderSetup, Machine, Python, SearchHints};
use crate::loader::{Change, Loader};
use crate::model::{Basis, Command, Ending, Process, Program, Report, Request, Status};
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
    let (trace, ending) = (run.trace, run.program.ending);
    let has_failed = ending.is_some_and(Ending::is_failure);
    let replayed = replay(trace, loader, None);
    let mut machine = Machine::survey(&files, &setup, hints(trace, &replayed, &files));
    machine.environments.insert(0, run.environment.clone());
    // A trace does not show a compiler's parts, so they are looked at if the program failed.
    if let (true, Some(python)) = (has_failed, machine.pythons.first()) {
        machine.compilers = Some(Compilers::read(&files, run.environment, Some(python)));
    }
    let Replay { processes, requests, untraced } = replayed;
    let source = LoadSource::Trace { trace, requests, has_failed, foresees: true };
    let mut evidence = Evidence::gather(loader, run.environment, machine, vec![source], run.all);
    let listed = worth_listing(&processes, &evidence.requests);
    evidence.set_processes(processes);
    evidence.ending = ending;
    evidence.trace = Some(TraceGaps {
        setup_failure: run.obstacle.map(|reason| (run.program.name.clone(), reason)),
        untraced,
        lost_events: trace.lost,
        log_megabytes: run.log_megabytes,
    });
    let mut probe = ask_driver(trace, &evidence).unwrap_or_default();
    // The program may have crashed it too, so only an error code counts against the driver.
    probe.failures.retain(|(_, failure)| matches!(failure, Failure::Driver { .. }));
    evidence.hear_driver(probe);

    let mut report = Report {
        finished: ending.is_some(),
        program: Some(run.program),
        processes: listed,
        ..analysis::report(Command::Run, evidence)
    };
    report.comparison = compare::ranks_of(&report);
    report
}

/// Starting a driver takes time, so it is asked only if the program had it and failed, or if the
/// machine's files look wrong.
fn ask_driver(trace: &Trace, evidence: &Evidence) -> Option<Probe> {
    let request = evidence.requests.iter().find(|request| {
        request.family() == "cuda"
            && request.status == Status::Ok
            && request.evidence == Basis::Observed
    })?;
    if !evidence.ending?.is_failure() && diagnose::suspicion(evidence).is_none() {
        return None;
    }
    let image = trace.images.iter().rfind(|image| Some(image.process) == request.process)?;
    // The shim records only some variables, and the driver reads others too.
    let mut environment = image.environment_for_driver();
    for (name, value) in &evidence.shell.variables {
        if !REPORTED_VARIABLES.iter().any(|recorded| name == recorded) {
            environment.variables.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }
    environment.variables.remove(OsStr::new(LOG_VARIABLE));
    // The program may have found it by a path of its own.
    let preload =
        Change { preload: vec![request.path.as_ref()?.to_path_buf()], ..Change::default() };
    Some(
        Prober { environment: &preload.environment(&environment), timeout: super::TIMEOUT }
            .describe(),
    )
}

/// The required libraries that have failed in the first `loads` loads, and not loaded since.
pub fn failed_libraries(trace: &Trace, loads: usize) -> Vec<String> {
    let files = Files::real();
    let (setup, shell) = (LoaderSetup::read(&files), Environment::default());
    let loader = Loader { files: &files, setup: &setup };
    let replayed = replay(trace, loader, None);
    let machine = Machine::survey(&files, &setup, hints(trace, &replayed, &files));
    let source = LoadSource::Trace {
        trace,
        requests: replayed.requests,
        has_failed: false,
        foresees: false,
    };
    let evidence = Evidence::gather(loader, &shell, machine, vec![source], false);
    let failures =
        evidence.requests.iter().filter(|it| it.is_required_failure() && it.load < loads);
    failures.map(|request| request.file_name().to_owned()).unique().collect()
}

/// Where the processes that asked for CUDA, or failed to load something, keep their libraries.
fn hints(trace: &Trace, replayed: &Replay, files: &Files) -> SearchHints {
    let is_cuda = |request: &&Request| catalog::is_cuda(&request.name);
    let is_telling = |request: &&Request| {
        catalog::is_framework_import(&request.name)
            || is_cuda(request)
            || catalog::is_cpu_fallback(request)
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
fn worth_listing(processes: &[Process], requests: &[Request]) -> Vec<Process> {
    let askers: HashSet<u32> = requests.iter().filter_map(|request| request.process).collect();
    // A rank that never asked for CUDA may be the very one that is looked for.
    let leaders = processes.iter().unique_by(|process| (process.rank, process.job_size));
    let leaders: HashSet<u32> = leaders.map(|process| process.pid).collect();
    let last: HashMap<u32, &Process> =
        processes.iter().map(|process| (process.pid, process)).collect();
    let in_order = processes.iter().map(|process| process.pid).unique().map(|pid| last[&pid]);
    let is_listed = |(index, process): &(usize, &Process)| {
        *index < MAX_BYSTANDERS
            || askers.contains(&process.asker())
            || leaders.contains(&process.pid)
    };
    in_order.enumerate().filter(is_listed).map(|(_, process)| process.clone()).collect()
}
