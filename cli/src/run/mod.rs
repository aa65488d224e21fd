//! `cudatrace run`: starts the program under the shim, stays out of its way, and reports.

mod cure;
mod event_log;
mod follow;
mod inherited;
mod launch;
mod script;
mod shim;
mod supervisor;
pub(crate) mod witness;

use std::path::Path;
use std::process::ExitCode;
use std::sync::mpsc;

use cudatrace_core::host::Environment;
use cudatrace_core::model::{Ending, Program, Report, text_of};
use cudatrace_core::pipeline::{self, Run};
use cudatrace_core::trace::Trace;

use self::event_log::EventLog;
use self::script::script;
use self::shim::Shim;
use self::supervisor::Supervisor;
use crate::arguments::{Format, RunOptions, Style};
use crate::failure::{Failure, notice};
use crate::output::{Output, Stream};
use crate::save::{self, Saver};

pub(crate) fn run(options: &RunOptions, style: &Style) -> Result<ExitCode, Failure> {
    let mut environment = Environment::current();
    let output = Output::open(style, Stream::Stderr)?;
    let program = |ending| Program {
        name: text_of(&options.command[0]),
        script: script(&options.command),
        ending,
    };
    let saver = options
        .save
        .folder
        .as_ref()
        .map(|it| Saver::begin(it, "run", Some(program(None))))
        .transpose()?;
    // A line among the JSON on stderr would spoil it.
    let announces = !style.quiet
        && (style.format == Format::Text || style.output.is_some())
        && !saver.as_ref().is_some_and(Saver::is_rank);
    let cure = options.fix.then(|| cure::apply(&options.command, &mut environment));
    match cure.as_ref().filter(|_| announces) {
        Some(Ok(cure)) => notice(&cure::describe(cure)),
        Some(Err(reason)) => notice(&format!("--fix {reason}, so the program runs as it is")),
        None => {}
    }
    let supervisor = Supervisor::prepare();
    let tracing = EventLog::create().and_then(|log| Ok((Shim::place()?, log)));
    let cured =
        ["LD_LIBRARY_PATH", "LD_PRELOAD"].map(|name| (name, environment.value(name).to_owned()));
    let traced = tracing
        .iter()
        .flat_map(|(shim, log)| shim.variables(&environment).into_iter().chain([log.variable()]));
    let variables = cured.into_iter().filter(|(_, value)| !value.is_empty()).chain(traced);
    let child = launch::start(&options.command, variables, supervisor.mask())
        .inspect_err(|_| saver.iter().for_each(Saver::abandon))?;

    let mut trace = Trace::new(
        child.as_raw().unsigned_abs(),
        Path::new(&options.command[0]),
        Environment::current(),
    );
    let cure = cure.and_then(Result::ok);
    let report = |trace: &Trace, ending| Report {
        cure: cure.clone(),
        ..pipeline::run(Run {
            program: program(ending),
            environment: &environment,
            trace,
            obstacle: tracing.as_ref().err().map(ToString::to_string),
            log_megabytes: tracing.as_ref().map_or(0, |(_, log)| log.megabytes()),
            all: options.all,
        })
    };
    // If this fails, so will the last one, which says so.
    let refresh =
        |trace: &Trace| saver.iter().for_each(|saver| drop(saver.write(&report(trace, None))));
    let ending = std::thread::scope(|scope| {
        let (running, ended) = mpsc::channel();
        if let Ok((_, log)) = &tracing {
            let trace = &mut trace;
            // Without a thread there are no early words, and the report is the same.
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                follow::follow(log, trace, &ended, announces, refresh);
            });
        }
        let ending = supervisor.wait(child);
        drop::<mpsc::Sender<()>>(running);
        ending
    });
    if let Ok((_, log)) = &tracing {
        trace.follow(log.view());
    }

    let report = report(&trace, Some(ending));
    // Without this, a later `--fix` has only the environment to go by.
    let _ = cure::remember(&options.command, &environment, &report);
    if let Err(failure) = save::conclude(&report, saver.as_ref(), output, style) {
        // The program's status stays its own.
        failure.report();
    }
    Ok(match ending {
        Ending::Exit(0) if options.strict => crate::status(&report),
        Ending::Exit(status) => ExitCode::from(u8::try_from(status).unwrap_or(u8::MAX)),
        Ending::Signal(signal) => supervisor::die_by(signal),
    })
}
