//! What a trace could not see, and a trace that saw no CUDA.

use itertools::Itertools;

use super::Cause;
use crate::action::{Action, PlannedFix};
use crate::catalog;
use crate::diagnose::Diagnosis;
use crate::evidence::{Evidence, RunNotes};
use crate::model::{Basis, Code, Severity, prose};
use crate::trace::{Obstacle, Untraced};

pub(super) const CAUSE: Cause = Cause { of_evidence: find, ..Cause::NONE };

fn find<'a>(evidence: &'a Evidence<'a>, _: &mut [Diagnosis<'a>]) -> Vec<Diagnosis<'a>> {
    let Some(run) = &evidence.run else { return Vec::new() };
    let mut traced = evidence.requests.iter().filter(|it| it.evidence != Basis::Quoted);
    let saw_cuda = traced.any(|request| catalog::is_cuda(&request.name));
    let mut diagnoses = match &run.setup_failure {
        Some(reason) => {
            let summary = format!("{} was not traced", run.program);
            let diagnosis = Diagnosis::new(Code::Untraced, Severity::Warning, summary, reason);
            vec![diagnosis.leaving_out(&run.program, reason).with_fix(loader_debug())]
        }
        None => Vec::from_iter(out_of_reach(&run.untraced, saw_cuda)),
    };
    diagnoses.extend(log_full(run));
    diagnoses.extend(unheard(run));
    diagnoses.extend(no_cuda(evidence, run, saw_cuda));
    diagnoses
}

fn loader_debug() -> PlannedFix {
    let debug = Action::Set(vec![("LD_DEBUG", "libs".into())]);
    PlannedFix::new("Have the loader print its own search, then run the program again", [debug])
}

/// Programs that were not traced to their end. Healthy programs run static helpers and leave daemons
/// behind, so those are a note if CUDA was seen elsewhere. The user's own program is a warning, as is
/// work that was handed on to another user, namespace or tracer.
fn out_of_reach<'a>(programs: &[Untraced], saw_cuda: bool) -> Option<Diagnosis<'a>> {
    let is_work = |it: &Untraced| {
        it.is_root || matches!(it.obstacle, Obstacle::CutOff | Obstacle::OtherTracer)
    };
    let first = programs.iter().min_by_key(|it| !is_work(it))?;
    let names = prose::some_of(programs.iter().map(|it| it.program.name()), 3);
    let (name, obstacle) = (first.program.name(), first.obstacle);
    let inside = || {
        PlannedFix::advice(format!(
            "Put `cudatrace` directly in front of {name}, where that is started"
        ))
    };
    let (summary, unseen, fix) = match obstacle {
        Obstacle::StillRunning => (
            format!("{names} could not be traced to the end"),
            "what it did next was",
            PlannedFix::advice("Have the program wait for it, or trace it by itself"),
        ),
        Obstacle::CutOff => {
            (format!("{names} could not be traced"), "its own dlopen calls were", inside())
        }
        _ => (format!("{names} could not be traced"), "its own dlopen calls were", loader_debug()),
    };
    let severity = if is_work(first) || !saw_cuda { Severity::Warning } else { Severity::Note };
    let cause = format!("{name} {obstacle}, so {unseen} not seen");
    let lines = programs.iter().map(|it| format!("{} {}", it.program, it.obstacle));
    let diagnosis =
        Diagnosis::new(Code::Untraced, severity, summary, cause).citing(lines).with_fix(fix);
    let left_out =
        programs.iter().filter(|it| is_work(it) || !saw_cuda).unique_by(|it| &it.program);
    Some(left_out.fold(diagnosis, |all, it| {
        all.leaving_out(it.program.name(), format!("it {}", it.obstacle))
    }))
}

fn log_full<'a>(run: &RunNotes) -> Option<Diagnosis<'a>> {
    let (lost, megabytes) = (run.trace.lost, run.log_megabytes);
    let cause = format!(
        "the event log is full at {megabytes} MB, so the last {lost} events were lost and the \
         end of the run was not seen"
    );
    let larger = Action::Set(vec![("CUDATRACE_LOG_MB", (megabytes * 8).to_string().into())]);
    let diagnosis =
        Diagnosis::new(Code::Untraced, Severity::Warning, "the trace is incomplete", cause)
            .leaving_out(&run.program, "the event log filled up before its end");
    (lost > 0).then(|| {
        diagnosis.with_fix(PlannedFix::new("Make the log larger, then trace again", [larger]))
    })
}

fn unheard<'a>(run: &RunNotes) -> Option<Diagnosis<'a>> {
    let summary = format!("not all was read: {}", run.unheard.first()?);
    let cause = format!(
        "{}. A message about CUDA there was missed; the trace is not affected",
        run.unheard.join("; ")
    );
    Some(Diagnosis::new(Code::Untraced, Severity::Note, summary, cause))
}

/// A program that was traced from start to end, and never asked for CUDA or for the driver.
fn no_cuda<'a>(evidence: &Evidence, run: &RunNotes, saw_cuda: bool) -> Option<Diagnosis<'a>> {
    let has_failed = evidence.ending?.is_failure();
    if !run.is_whole() || run.with_driver().next().is_some() {
        return None;
    }
    let stopped = if has_failed {
        "it ended before it reached its GPU code"
    } else {
        "it did not reach its GPU code"
    };
    if saw_cuda {
        let summary = "the program never loaded the driver, libcuda.so.1";
        let cause = format!("only the driver can reach a GPU, so {stopped}");
        return Some(Diagnosis::new(Code::NoCudaRequests, Severity::Note, summary, cause));
    }
    let summary = "the program never asked for a CUDA library";
    let cause = format!("{stopped}, or it is a build without CUDA");
    let fix = PlannedFix::shell("See which CUDA libraries are installed", "cudatrace libs");
    Some(Diagnosis::new(Code::NoCudaRequests, Severity::Note, summary, cause).with_fix(fix))
}
