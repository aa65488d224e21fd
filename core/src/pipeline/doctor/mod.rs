//! `cudatrace doctor`.

mod facts;
mod process;

use itertools::Itertools;

use super::{InputError, Target, analysis, gpu};
use crate::evidence::{Evidence, LoadSource, Question};
use crate::host::{Compilers, Python, Running};
use crate::model::{Command, Fact, Report};
use crate::predict::Subject;
use crate::smoke::tool;

/// The machine and its Python environment, as this shell sees them or as process `pid` does.
pub fn doctor(target: &Target, pid: Option<u32>) -> Result<Report, InputError> {
    let mut system = target.system()?;
    let shell = system.environment.clone();
    let (running, lost) = match pid.map(|pid| (pid, Running::read(&system.files, pid))) {
        Some((pid, Err(reason))) => (
            None,
            Some(Fact::doubt(
                "process",
                format!("{pid} {reason}, so this shell is judged instead"),
            )),
        ),
        read => (read.and_then(|(_, running)| running.ok()), None),
    };
    if let Some(running) = &running {
        system.environment = running.environment.clone();
    }
    let files = &system.files;
    let python = match &running {
        Some(running) if target.python.is_none() => process::python(files, running),
        _ => target.python(&system)?,
    };
    let mut compilers = Compilers::read(files, &system.environment, python.as_ref());
    if system.is_here {
        tool::ask_versions(&mut compilers);
    }
    let installed =
        python.iter().flat_map(|python: &Python| &python.distributions).map(Subject::installed);
    let subjects = installed.filter(|it| !it.binaries.is_empty()).collect_vec();
    let loaded = running.iter().flat_map(|it| process::requests(files, it)).collect_vec();
    let folders = loaded.iter().filter_map(|it| Some(it.path.as_ref()?.folder().to_path_buf()));
    let folders = folders.chain(shell.folders("LD_LIBRARY_PATH")).collect();
    let mut machine = target.survey(&system, files, Vec::from_iter(python), folders);
    machine.compilers = Some(compilers);
    machine.environments.insert(0, shell.clone());

    let (loader, environment) = (system.loader(), &system.environment);
    let mut sources = vec![LoadSource::Driver(true)];
    sources.extend(LoadSource::packages(loader, environment, &machine, subjects, false));
    sources.push(LoadSource::Mapped(loaded));
    let mut evidence = Evidence::gather(loader, environment, machine, sources, false);
    evidence.question =
        if running.is_some() { Question::RunningProcess } else { Question::Machine };
    if let Some(probe) = gpu::describe(&evidence, &system) {
        evidence.hear_driver(probe);
    }
    let facts = facts::of(&evidence, &system);
    let mut report = Report { facts, ..analysis::report(Command::Doctor, evidence) };
    report.facts.extend(lost);
    running.iter().for_each(|running| process::complete(&mut report, running, &shell));
    Ok(report)
}
