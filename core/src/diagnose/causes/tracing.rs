//! What a trace could not see, and a trace that saw no CUDA.

use super::Cause;
use crate::action::{Action, PlannedFix};
use crate::catalog;
use crate::diagnose::Diagnosis;
use crate::evidence::Evidence;
use crate::model::{Code, Request, Severity, prose};
use crate::trace::{Obstacle, Untraced};

pub(super) const CAUSE: Cause = Cause { of_evidence: find, ..Cause::NONE };

fn find<'a>(evidence: &'a Evidence<'a>, _: &mut [Diagnosis<'a>]) -> Vec<Diagnosis<'a>> {
    let Some(gaps) = &evidence.trace else { return Vec::new() };
    let mut diagnoses = match &gaps.setup_failure {
        Some((program, reason)) => {
            vec![untraced(Severity::Warning, format!("{program} was not traced"), reason.clone())]
        }
        None => Vec::from_iter(out_of_reach(&gaps.untraced)),
    };
    diagnoses.extend(log_full(gaps.lost_events, gaps.log_megabytes));
    let is_whole = diagnoses.iter().all(|gap| gap.finding.severity == Severity::Note);
    if is_whole && !evidence.requests.iter().any(Request::is_required_failure) {
        diagnoses.extend(no_cuda(evidence));
    }
    diagnoses
}

fn untraced<'a>(severity: Severity, summary: String, cause: String) -> Diagnosis<'a> {
    let debug = Action::Set(vec![("LD_DEBUG", "libs".into())]);
    let fix = PlannedFix::new(
        "Have the loader print its own search, then run the program again",
        [debug],
    );
    Diagnosis::new(Code::Untraced, severity, summary, cause).with_fix(fix)
}

/// Programs that were not traced. Healthy programs run static and set-user-ID helpers all the time,
/// so those are a note. The user's own program is a warning, as is work that was handed on to
/// another user, namespace or tracer.
fn out_of_reach<'a>(programs: &[Untraced]) -> Option<Diagnosis<'a>> {
    let matters = |it: &&Untraced| {
        it.is_root || matches!(it.obstacle, Obstacle::CutOff | Obstacle::OtherTracer)
    };
    let (first, severity) = match programs.iter().find(matters) {
        Some(first) => (first, Severity::Warning),
        None => (programs.first()?, Severity::Note),
    };
    let names = prose::some_of(programs.iter().map(|it| it.program.name()), 3);
    let summary = format!("{names} could not be traced");
    let cause = format!(
        "{} {}, so its own dlopen calls were not seen",
        first.program.name(),
        first.obstacle
    );
    let lines = programs.iter().map(|it| format!("{} {}", it.program, it.obstacle));
    Some(untraced(severity, summary, cause).citing(lines))
}

/// The log filled up.
fn log_full<'a>(lost: u64, megabytes: u64) -> Option<Diagnosis<'a>> {
    let cause = format!(
        "the event log is full at {megabytes} MB, so the last {lost} events were lost and the \
         end of the run was not seen"
    );
    let larger = Action::Set(vec![("CUDATRACE_LOG_MB", (megabytes * 8).to_string().into())]);
    let diagnosis =
        Diagnosis::new(Code::Untraced, Severity::Warning, "the trace is incomplete", cause);
    (lost > 0).then(|| {
        diagnosis.with_fix(PlannedFix::new("Make the log larger, then trace again", [larger]))
    })
}

/// A program that was traced from start to end and never asked for CUDA.
fn no_cuda<'a>(evidence: &Evidence) -> Option<Diagnosis<'a>> {
    if evidence.requests.iter().any(|request| catalog::is_cuda(&request.name)) {
        return None;
    }
    let cause = if evidence.ending?.is_failure() {
        "it ended before it reached its GPU code, or it is a build without CUDA"
    } else {
        "it did not reach its GPU code, or it is a build without CUDA"
    };
    let summary = "the program never asked for a CUDA library";
    let fix = PlannedFix::shell("See which CUDA libraries are installed", "cudatrace libs");
    Some(Diagnosis::new(Code::NoCudaRequests, Severity::Note, summary, cause).with_fix(fix))
}
