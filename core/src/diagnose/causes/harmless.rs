//! Failures that look like the fault and are not.

use std::collections::HashSet;

use itertools::Itertools;

use super::Cause;
use crate::catalog;
use crate::diagnose::Diagnosis;
use crate::diagnose::words::names;
use crate::evidence::Evidence;
use crate::model::{Code, Request, Severity, Status, prose};

pub(super) const CAUSE: Cause = Cause {
    of_evidence: |evidence, found| {
        in_log(evidence, found).into_iter().chain(find(evidence)).collect()
    },
    ..Cause::NONE
};

fn find<'a>(evidence: &'a Evidence<'a>) -> Option<Diagnosis<'a>> {
    let matters =
        |request: &&Request| request.is_required_failure() || request.is_uncertain_failure();
    let needed: HashSet<_> =
        evidence.requests.iter().filter(matters).map(|request| &request.name).collect();
    let is_excused = |request: &&Request| {
        request.need.harmless().is_some()
            && catalog::is_cuda(&request.name)
            && !needed.contains(&request.name)
    };
    let requests = evidence.requests.iter().filter(is_excused).collect_vec();
    if requests.is_empty() {
        return None;
    }
    let reasons =
        requests.iter().filter_map(|request| request.need.harmless()).unique().take(3).join("; ");
    let summary =
        format!("{} failed, which does no harm", prose::count(names(&requests).len(), "probe"));
    let lines =
        requests.iter().filter_map(|it| Some(format!("{}: {}", it.name, it.need.harmless()?)));
    let diagnosis = Diagnosis::new(Code::Harmless, Severity::Note, summary, reasons);
    Some(diagnosis.citing(lines.collect_vec()).explaining(requests))
}

/// Puts each harmless miss of a log into the note on its line or its product, or into one of its own.
fn in_log<'a>(evidence: &'a Evidence<'a>, found: &mut [Diagnosis<'a>]) -> Vec<Diagnosis<'a>> {
    let mut notes: Vec<Diagnosis> = Vec::new();
    for request in evidence.log.iter().flat_map(|log| &log.requests) {
        let (Status::Missing, Some(reason)) = (request.status, request.need.harmless()) else {
            continue;
        };
        let product = catalog::identify(&request.name).map(|identity| identity.component);
        let fits = |note: &&mut Diagnosis| {
            note.is(Code::Harmless, reason)
                || product.is_some_and(|product| note.is(Code::Harmless, &product.key))
                || note.finding.code == Code::Harmless
                    && note.finding.lines.iter().any(|it| request.lines.contains(it))
        };
        if let Some(note) = found.iter_mut().chain(&mut notes).find(fits) {
            note.finding.libraries.push(request.file_name().to_owned());
            note.requests.push(request);
        } else {
            let name = product.map_or(request.file_name(), |product| &product.title);
            let summary = format!("{name} was not found, which is harmless");
            let note = Diagnosis::new(Code::Harmless, Severity::Note, summary, reason);
            notes.push(note.about(reason).explaining(vec![request]));
        }
    }
    notes
}
