//! `cudatrace explain`.

use itertools::Itertools;

use super::analysis::{self, Analysis};
use super::target::TargetSystem;
use super::{InputError, Target, logged};
use crate::evidence::{Evidence, LoadSource, LogEvidence, Question};
use crate::files::Files;
use crate::host::{Environment, LoaderSetup, Machine, Python};
use crate::loader::Loader;
use crate::logs::{Log, LoggedHost};
use crate::model::{Command, Fact, Gpu, Report};

/// The causes that `log` shows, joined with `target` unless the log is plainly from elsewhere.
pub fn explain(log: &Log, target: Option<&Target>) -> Result<Report, InputError> {
    let (host, requests) = (log.host(), log.requests());
    let mut facts = facts(&host);
    let logged = LogEvidence { log, host, requests, is_from_here: false, driver_fault: None };
    let Some(target) = target else { return Ok(Report { facts, ..without_machine(logged) }) };
    let system = target.system()?;
    let machine = survey(target, &system, &logged.host)?;
    let report = if let Some(reason) = logged::elsewhere(&logged, &system.files, &machine) {
        facts.push(Fact::new(
            "machine",
            format!("left out: the log is from another, since {reason}"),
        ));
        without_machine(logged)
    } else {
        facts.push(Fact::doubt("machine", "assumed to be this one; --no-host leaves it out"));
        with_machine(logged, &system, machine)
    };
    Ok(Report { facts, ..report })
}

fn facts(host: &LoggedHost) -> Vec<Fact> {
    let gpu = host.gpu.iter().cloned().chain(host.capability.map(|it| it.to_string())).join(", ");
    let driver = host
        .driver
        .iter()
        .map(ToString::to_string)
        .chain(host.ceiling.map(|it| format!("runs CUDA up to {it}")))
        .join(", ");
    let toolkit = host.toolkit.map(|cuda| format!("CUDA {cuda}")).unwrap_or_default();
    let told = [("GPU", gpu), ("driver", driver), ("toolkit", toolkit)]
        .into_iter()
        .filter(|(_, text)| !text.is_empty());
    told.map(|(topic, text)| Fact::new(topic, text)).collect()
}

/// This machine, with the Python environment that the log names if it is here.
fn survey(
    target: &Target,
    system: &TargetSystem,
    host: &LoggedHost,
) -> Result<Machine, InputError> {
    let files = &system.files;
    let sites = host.paths.iter().filter_map(|path| Python::site_of(path));
    let named =
        sites.clone().find_map(|site| Python::interpreter_in(files, site.ancestors().nth(3)?));
    let mut python = match named {
        Some(interpreter) if target.python.is_none() => {
            Some(Python::of_interpreter(files, &interpreter, &system.environment))
        }
        _ => target.python(system)?,
    };
    sites
        .filter(|site| files.is_folder(site))
        .for_each(|site| python.get_or_insert_default().add_site(files, site));
    let folders = host.paths.iter().filter_map(|path| Some(path.parent()?.to_owned())).collect();
    Ok(target.survey(system, files, Vec::from_iter(python), folders))
}

fn without_machine(logged: LogEvidence) -> Report {
    let (host, mut machine) = (&logged.host, Machine::default());
    machine.summary.driver.clone_from(&host.driver);
    machine.summary.driver_cuda = host.ceiling;
    if host.gpu.is_some() || host.capability.is_some() {
        let gpu = Gpu { name: host.gpu.clone(), capability: host.capability, ..Gpu::default() };
        machine.summary.gpus.push(gpu);
    }
    // With no source of loads, nothing is looked up in these files.
    let (files, setup, shell) = (Files::real(), LoaderSetup::default(), Environment::default());
    let loader = Loader { files: &files, setup: &setup };
    let mut evidence = Evidence::gather(loader, &shell, machine, Vec::new(), true);
    evidence.log = Some(logged);
    analysis::report(Command::Explain, evidence)
}

/// Makes each failed load of the log again in the model. If it fails here too, the machine tells why.
fn with_machine(mut logged: LogEvidence, system: &TargetSystem, machine: Machine) -> Report {
    let (loader, shell) = (system.loader(), &system.environment);
    let mut of_driver =
        Evidence::gather(loader, shell, machine, vec![LoadSource::Driver(false)], false);
    of_driver.question = Question::Machine;
    let fault = Analysis::of(&of_driver).causes().find(|it| it.code.leaves_no_gpu()).cloned();
    logged.driver_fault = fault.map(|finding| finding.summary);
    logged.is_from_here = true;

    let source = logged::failures(&logged);
    let mut evidence = Evidence::gather(loader, shell, of_driver.machine, vec![source], true);
    logged::attach(logged, &mut evidence);
    analysis::report(Command::Explain, evidence)
}
