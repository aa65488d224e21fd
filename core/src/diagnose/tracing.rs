//! What a trace could not see, and a trace that saw no CUDA.

use itertools::Itertools;

use super::Case;
use crate::catalog;
use crate::model::{Code, Ending, Finding, Fix, Severity, prose};
use crate::trace::{Obstacle, Untraced};

const SEE_FOR_YOURSELF: &str = "export LD_DEBUG=libs";

fn untraced(severity: Severity, summary: String, cause: String) -> Finding {
    let fix = Fix::command(
        "Have the loader print its own search, then run the program again",
        SEE_FOR_YOURSELF,
    );
    Finding { fixes: vec![fix], ..Finding::new(Code::Untraced, severity, summary, cause) }
}

/// Tracing could not be set up, and the program ran without it.
pub fn not_set_up(program: &str, reason: &str) -> Finding {
    untraced(Severity::Warning, format!("{program} was not traced"), reason.to_owned())
}

/// Programs that were not traced. Healthy programs run static and set-user-ID helpers all the time,
/// so those are a note. The user's own program is a warning, as is work that was handed on to
/// another user, namespace or tracer.
pub fn out_of_reach(programs: &[Untraced]) -> Option<Finding> {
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
    let mut finding = untraced(severity, summary, cause);
    finding.evidence =
        programs.iter().map(|it| format!("{} {}", it.program, it.obstacle)).unique().collect();
    Some(finding)
}

/// The log filled up.
pub fn log_full(lost: u64, megabytes: u64) -> Option<Finding> {
    let cause = format!(
        "the event log is full at {megabytes} MB, so the last {lost} events were lost and the end of the run was not seen"
    );
    let mut finding =
        Finding::new(Code::Untraced, Severity::Warning, "the trace is incomplete", cause);
    let command = format!("export CUDATRACE_LOG_MB={}", megabytes * 8);
    finding.fixes.push(Fix::command("Make the log larger, then trace again", command));
    (lost > 0).then_some(finding)
}

/// A program that was traced from start to end and never asked for CUDA.
pub fn no_cuda(case: &Case) -> Option<Finding> {
    if case.requests.iter().any(|request| catalog::is_cuda(&request.name)) {
        return None;
    }
    let cause = match case.ending? {
        Ending::Exit(0) => "it did not reach its GPU code, or it is a build without CUDA",
        _ => "it ended before it reached its GPU code, or it is a build without CUDA",
    };
    let summary = "the program never asked for a CUDA library";
    let mut finding = Finding::new(Code::NoCudaRequests, Severity::Note, summary, cause);
    finding.fixes.push(Fix::command("See which CUDA libraries are installed", "cudatrace libs"));
    Some(finding)
}
