//! Causes from a log alone. Where it cannot decide, a finding gives the likely ones in order.

mod error_codes;
mod missing;
mod paste;
mod symbols;
mod verdicts;

use itertools::Itertools;

use super::Diagnosis;
use crate::catalog;
use crate::logs::{Clue, Log};
use crate::model::{Code, Finding, Fix, Request, Severity, Status, prose};

/// Every cause that `log` shows. `requests` are its own; those that `known` explains are left out.
pub fn diagnose<'a>(
    log: &Log,
    requests: &'a [Request],
    mut known: Vec<Diagnosis<'a>>,
) -> Vec<Diagnosis<'a>> {
    let is_open = |request: &&Request| {
        !known.iter().flat_map(|it| &it.requests).any(|it| it.name == request.name)
    };
    let open = requests.iter().filter(is_open).collect_vec();
    let settled = requests
        .iter()
        .filter(|it| it.failed() && !is_open(it))
        .flat_map(|it| it.lines.clone())
        .collect_vec();
    known.extend(missing::find(log, requests, &open));
    for diagnosis in &mut known {
        missing::add_remarks(log, diagnosis);
    }
    known.extend(verdicts::find(log, requests, &settled));
    known.extend(symbols::find(log, &open, &known));
    known.extend(paste::find(log, &known));
    error_codes::add(log, &mut known);
    excuse(requests, &mut known);
    for diagnosis in &mut known {
        let finding = &mut diagnosis.finding;
        finding.lines.extend(diagnosis.requests.iter().flat_map(|request| &request.lines));
        finding.lines = finding.lines.iter().copied().sorted().dedup().collect();
    }
    known.extend(unrecognised(log, &known).map(Diagnosis::from));
    known
}

/// Notes in `finding` that it rests on `clue`.
fn cite(finding: &mut Finding, clue: &Clue) {
    let quote = format!("the log says: {}", clue.quote);
    finding.lines.extend(&clue.lines);
    if !finding.evidence.contains(&quote) {
        finding.evidence.push(quote);
    }
}

/// Puts each harmless miss into the note that gives its reason, or into one of its own.
fn excuse<'a>(requests: &'a [Request], known: &mut Vec<Diagnosis<'a>>) {
    for request in requests.iter().filter(|it| it.status == Status::Missing) {
        let Some(reason) = &request.harmless else { continue };
        let fits = |it: &Diagnosis| {
            let finding = &it.finding;
            finding.code == Code::Harmless
                && (finding.cause.contains(reason)
                    || finding.lines.iter().any(|it| request.lines.contains(it)))
        };
        let at = known.iter().position(fits).unwrap_or_else(|| {
            let summary = format!(
                "{} was not found, which is harmless",
                catalog::identify(&request.name)
                    .map_or(request.file_name(), |it| &it.component.title)
            );
            known.push(Finding::new(Code::Harmless, Severity::Note, summary, reason).into());
            known.len() - 1
        });
        known[at].finding.libraries.push(request.file_name().to_owned());
        known[at].requests.push(request);
    }
}

/// A log that shows no fault is no proof that there is none.
fn unrecognised(log: &Log, known: &[Diagnosis]) -> Option<Finding> {
    let is_cited = |clue: &&Clue| {
        known.iter().any(|it| it.finding.lines.iter().any(|line| clue.lines.contains(line)))
    };
    let stray = log
        .clues
        .iter()
        .filter(|it| it.wording.tag() == "exception" && !is_cited(it))
        .max_by_key(|it| it.last);
    let has_fault = known.iter().any(|it| it.finding.severity != Severity::Note);
    let (summary, cause) = match stray {
        _ if log.is_overfull => (
            "the log has more different errors than are kept",
            "only the first of each kind were judged".to_owned(),
        ),
        _ if has_fault => return None,
        Some(clue) => (
            "the log has an error that is not one of CUDA's set-up, as far as we know",
            format!("it begins: {}", clue.quote),
        ),
        None if known.is_empty() => (
            "no fault was recognised in this log",
            format!(
                "its {} had no message that we know to be one, which does not mean that all is well",
                prose::count(usize::try_from(log.length).unwrap_or(usize::MAX), "line")
            ),
        ),
        None => return None,
    };
    let mut finding = Finding::new(Code::Unrecognised, Severity::Warning, summary, cause);
    finding.lines.extend(stray.iter().flat_map(|clue| &clue.lines));
    finding.fixes.push(Fix::command("See what the program really loads", "cudatrace PROGRAM"));
    Some(finding)
}
