//! The errors that the driver logged for a traced program. Healthy programs make calls that fail, so
//! they are weighed by their code and by how the program ended.

use super::Cause;
use super::error_code::known;
use crate::catalog;
use crate::diagnose::{Diagnosis, Remedy, printed};
use crate::evidence::{Evidence, RunNotes};
use crate::logs::DriverAnswer;
use crate::model::{Code, Severity};
use crate::smoke::Probe;

pub(super) const CAUSE: Cause = Cause { of_evidence: find, ..Cause::NONE };

fn find<'a>(evidence: &'a Evidence<'a>, found: &mut [Diagnosis<'a>]) -> Vec<Diagnosis<'a>> {
    let Some(run) = &evidence.run else { return Vec::new() };
    let mut diagnoses = Vec::from_iter(too_old(run, found));
    let has_other_ending =
        evidence.log.as_ref().is_some_and(|log| printed::other_exception(log.log, found).is_some());
    for answer in &run.driver_log.answers {
        let Some(error) = catalog::driver_error(answer.code) else { continue };
        let is_last = run.driver_log.answers.last() == Some(answer);
        let may_have_ended_it = is_last && error.own && evidence.failed_by_itself();
        if !answer.is_refusal() && !error.telling && !may_have_ended_it {
            continue;
        }
        let line =
            format!("the driver logged: {} gave {}, {}", answer.call, answer.code, error.name);
        let explains = |it: &&mut Diagnosis| {
            it.finding.severity != Severity::Note
                && (it.finding.code == error.code()
                    || answer.is_refusal() && it.finding.code.leaves_no_gpu() && !it.is_quoted)
        };
        if let Some(cause) = found.iter_mut().chain(&mut diagnoses).find(explains) {
            cause.finding.evidence.push(line);
            cause.is_quoted &= !is_final(evidence, run, answer);
            continue;
        }
        let mut diagnosis = known((answer.code, error)).citing([line]);
        diagnosis.finding.summary =
            format!("{} gave error {}, {}", answer.call, answer.code, error.name);
        diagnosis.finding.severity = if is_final(evidence, run, answer) {
            Severity::Error
        } else if !evidence.failed_by_itself() {
            if answer.is_of_context() && !run.was_on_gpu {
                Severity::Warning
            } else {
                Severity::Note
            }
        } else if error.telling && !answer.is_refusal() && !has_other_ending {
            Severity::Error
        } else {
            Severity::Warning
        };
        diagnoses.push(diagnosis);
    }
    diagnoses
}

/// Whether `answer` left the program without a GPU. A line does not say which process it is from, and
/// a launcher may hide the GPUs from its helpers.
fn is_final(evidence: &Evidence, run: &RunNotes, answer: &DriverAnswer) -> bool {
    let works_now = evidence.probe.as_ref().is_some_and(Probe::has_gpu);
    answer.is_refusal() && !run.was_on_gpu && (evidence.driver_users().len() == 1 || !works_now)
}

fn too_old<'a>(run: &RunNotes, found: &mut [Diagnosis]) -> Option<Diagnosis<'a>> {
    let (driver, runtime) = run.driver_log.too_old?;
    let line =
        format!("the runtime logged: it is CUDA {runtime}, and the driver stops at {driver}");
    let is_same = |it: &&mut Diagnosis| {
        (it.finding.code, it.finding.severity, it.is_quoted)
            == (Code::DriverTooOld, Severity::Error, false)
    };
    if let Some(same) = found.iter_mut().find(is_same) {
        same.finding.evidence.push(line);
        return None;
    }
    let severity = if run.was_on_gpu { Severity::Warning } else { Severity::Error };
    let summary = format!("the driver is too old for {}", run.program);
    let cause =
        format!("it uses the runtime of CUDA {runtime}, and the driver stops at CUDA {driver}");
    let diagnosis = Diagnosis::new(Code::DriverTooOld, severity, summary, cause);
    Some(diagnosis.citing([line]).with([Remedy::NewerDriver(runtime)]))
}
