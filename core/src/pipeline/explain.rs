//! `cudatrace explain`.

use std::path::Path;

use itertools::Itertools;

use super::target::TargetSystem;
use super::{InputError, Target, gpu};
use crate::catalog;
use crate::diagnose::{self, Case, device, prepare, quoted};
use crate::fix::{FixCheck, FixPlanner};
use crate::host::{Environment, Machine, Presence, Python};
use crate::loader::{Change, Loader, ObjectId, Process};
use crate::logs::{Log, LoggedHost};
use crate::model::{self, Basis, Code, Fact, Gpu, Host, Need, Report, Request, Status, text_of};

/// The causes that `log` shows, joined with `target` unless the log is plainly from elsewhere.
pub fn explain(log: &Log, target: Option<&Target>) -> Result<Report, InputError> {
    let (setting, quoted) = (log.host(), log.requests());
    let mut facts = facts(&setting);
    let mut host = None;
    if let Some(target) = target {
        let system = target.system()?;
        let machine = survey(target, &system, &setting)?;
        match elsewhere(&setting, &quoted, &system, &machine) {
            Some(reason) => facts.push(Fact::new(
                "machine",
                format!("left out: the log is from another, since {reason}"),
            )),
            None => host = Some((system, machine)),
        }
    }
    let report = match &host {
        Some((system, machine)) => {
            facts.push(Fact::doubt("machine", "assumed to be this one; --no-host leaves it out"));
            here(log, &quoted, system, machine)
        }
        None => alone(log, quoted, &setting),
    };
    Ok(Report { facts, ..report })
}

fn facts(setting: &LoggedHost) -> Vec<Fact> {
    let gpu =
        setting.gpu.iter().cloned().chain(setting.capability.map(|it| it.to_string())).join(", ");
    let driver = setting
        .driver
        .iter()
        .map(ToString::to_string)
        .chain(setting.ceiling.map(|it| format!("runs CUDA up to {it}")))
        .join(", ");
    let toolkit = setting.toolkit.map(|cuda| format!("CUDA {cuda}")).unwrap_or_default();
    let told = [("GPU", gpu), ("driver", driver), ("toolkit", toolkit)]
        .into_iter()
        .filter(|(_, text)| !text.is_empty());
    told.map(|(topic, text)| Fact::new(topic, text)).collect()
}

/// This machine, with the Python environment that the log names if it is here.
fn survey(
    target: &Target,
    system: &TargetSystem,
    setting: &LoggedHost,
) -> Result<Machine, InputError> {
    let files = &system.files;
    let sites = setting.paths.iter().filter_map(|path| Python::site_of(path));
    let named =
        sites.clone().find_map(|site| Python::interpreter_in(files, site.ancestors().nth(3)?));
    let mut python = match named.filter(|_| target.python.is_none()) {
        Some(interpreter) => Some(Python::of_interpreter(files, &interpreter, &system.environment)),
        None => target.python(system)?,
    };
    sites
        .filter(|site| files.is_folder(site))
        .for_each(|site| python.get_or_insert_default().add_site(files, site));
    let folders = setting.paths.iter().filter_map(|path| Some(path.parent()?.to_owned())).collect();
    Ok(target.survey(system, files, Vec::from_iter(python), folders))
}

/// Why the log cannot be from this machine, if it cannot.
fn elsewhere(
    setting: &LoggedHost,
    requests: &[Request],
    system: &TargetSystem,
    machine: &Machine,
) -> Option<String> {
    let absent = setting.paths.iter().find(|path| !system.files.exists(path));
    let loaded = requests.iter().filter(|it| it.status == Status::Ok).map(|it| it.name.clone());
    let mut loaded = loaded.chain(requests.iter().filter_map(|it| Some(it.by.as_ref()?.name())));
    let is_absent = |name: &String| {
        catalog::is_cuda(name)
            && !machine.libraries.iter().any(|it| catalog::same_release(&it.soname, name))
    };
    let driver = setting.driver.as_ref().filter(|driver| machine.driver.as_ref() != Some(driver));
    let lacks_gpu = setting.gpu.as_ref().filter(|_| machine.devices.presence == Presence::Absent);
    (setting.is_windows.then(|| "it is from Windows".to_owned()))
        .or(absent.map(|path| format!("{} is not here", text_of(path))))
        .or(driver.map(|driver| format!("its driver is {driver}")))
        .or(lacks_gpu.map(|gpu| format!("it has a {gpu}")))
        .or_else(|| Some(format!("it loaded {}, which is not here", loaded.find(is_absent)?)))
}

fn alone(log: &Log, requests: Vec<Request>, setting: &LoggedHost) -> Report {
    let gpu = Gpu { name: setting.gpu.clone(), capability: setting.capability, ..Gpu::default() };
    let gpus = Vec::from_iter(Some(gpu).filter(|gpu| *gpu != Gpu::default()));
    let host = Host {
        driver: setting.driver.clone(),
        driver_cuda: setting.ceiling,
        gpus,
        ..Host::default()
    };
    let (machine, environment) = (Machine::default(), Environment::default());
    let case = Case::new(&[], &machine);
    let findings =
        super::conclude(&case, quoted::diagnose(log, &requests, Vec::new()), &environment, &|_| {
            Vec::new()
        });
    Report { requests, findings, ..Report::new("explain", host) }
}

/// Makes each failed load of the log again in the model. If it fails here too, the machine tells why.
fn here(log: &Log, quoted: &[Request], system: &TargetSystem, machine: &Machine) -> Report {
    let (loader, environment) =
        (Loader { files: &system.files, setup: &system.setup }, &system.environment);
    let program =
        machine.pythons.first().and_then(|it| it.interpreter.as_deref()).unwrap_or(Path::new("/"));
    let failures =
        quoted.iter().filter(|it| it.failed() && it.harmless.is_none()).cloned().collect_vec();
    let play = |change: &Change| {
        let (files, environment) = (change.files(loader.files), change.environment(environment));
        let loader = Loader { files: &files, ..loader };
        failures
            .iter()
            .flat_map(|request| reenact(loader, program, &environment, request))
            .collect_vec()
    };
    let mut again = play(&Change::default());
    let is_reproduced = |request: &Request| {
        again
            .iter()
            .any(|it| it.evidence == Basis::Quoted && it.name == request.name && it.failed())
    };
    let mut requests = quoted.iter().filter(|it| !is_reproduced(it)).cloned().collect_vec();
    again.retain(|it| it.failed() && it.evidence == Basis::Quoted);
    prepare::infer_cuda(&mut again, machine);
    prepare::find_available(&mut again, machine, loader);
    prepare::mark_wrong_copies(&mut again, &[]);
    requests.extend(again.iter().cloned());
    requests.sort_by_key(|request| request.lines.first().copied());

    let shell =
        [model::Process { environment: environment.reported(), ..model::Process::default() }];
    let case = Case { processes: &shell, ..Case::new(&again, machine) };
    let known =
        diagnose::diagnose(&case).into_iter().filter(|it| !it.requests.is_empty()).collect();
    let mut diagnoses = quoted::diagnose(log, &requests, known);
    diagnose::sort(&mut diagnoses);
    let planner = FixPlanner { case: &case, environment, check: FixCheck::new(&play) };
    let mut findings =
        diagnoses.into_iter().map(|diagnosis| planner.attach_fixes(diagnosis)).collect_vec();

    let state = driver_state(loader, environment, machine);
    for finding in &mut findings {
        let remark = match finding.code {
            Code::MissingLibrary if !finding.libraries.is_empty() => Some("This shell finds it, so the program ran with another LD_LIBRARY_PATH, or before it was installed".to_owned()),
            code if code <= Code::DevicesHidden && finding.libraries.is_empty() => state.as_ref().map(|it| format!("Here and now, {it}")),
            _ => None,
        };
        finding.cause = [finding.cause.clone()].into_iter().chain(remark).join(". ");
    }
    Report { requests, findings, ..Report::new("explain", machine.summary.clone()) }
}

/// The load that `quoted` tells of. The step that is about its library takes its evidence.
fn reenact(
    loader: Loader,
    program: &Path,
    environment: &Environment,
    quoted: &Request,
) -> Vec<Request> {
    let (mut process, _) = Process::start(loader, program, environment, &[]);
    let user = quoted.by.as_ref().or(quoted.path.as_ref()).filter(|path| path.is_absolute());
    // Which symbols a file lacks depends on what else was loaded, and the log does not say.
    if matches!(quoted.fault, Some(model::Fault::UndefinedSymbols { .. }))
        || quoted.status == Status::Broken && user.is_none()
    {
        return Vec::new();
    }
    let mut load = process.open(
        user.map_or(quoted.name.as_ref(), |path| path.as_os_str()),
        ObjectId::PROGRAM,
        &[],
    );
    process.bind(&mut load, |_| false);
    let mut requests = load.steps.iter().map(|step| process.describe(step)).collect_vec();
    if let Some(request) = requests.iter_mut().find(|it| {
        it.file_name() == quoted.file_name() && (it.status == quoted.status || !it.failed())
    }) {
        *request = Request {
            name: quoted.name.clone(),
            evidence: Basis::Quoted,
            by: request.by.take().filter(|_| user.is_some()).or(quoted.by.clone()),
            need: if quoted.uncertain { Need::Optional } else { Need::Required },
            uncertain: quoted.uncertain,
            lines: quoted.lines.clone(),
            error: quoted.error.clone(),
            ..request.clone()
        };
    }
    requests
}

/// What this machine's files say is wrong with its driver or its GPU.
fn driver_state(loader: Loader, environment: &Environment, machine: &Machine) -> Option<String> {
    let mut requests = gpu::plain_requests(loader, environment, &["libcuda.so.1"]);
    prepare::find_available(&mut requests, machine, loader);
    let shell =
        [model::Process { environment: environment.reported(), ..model::Process::default() }];
    let case = Case { processes: &shell, is_about_machine: true, ..Case::new(&requests, machine) };
    let missing =
        || diagnose::diagnose(&case).into_iter().find(|it| it.finding.code <= Code::NoDriver);
    device::suspicion(&case).or_else(missing).map(|diagnosis| diagnosis.finding.summary)
}
