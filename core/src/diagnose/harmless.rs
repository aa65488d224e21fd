//! Failures that look like the fault and are not.

use itertools::Itertools;

use super::{Case, Diagnosis, names};
use crate::catalog;
use crate::model::{Code, Finding, Request, Severity, prose};

pub(super) fn find<'a>(case: &Case<'a>) -> Option<Diagnosis<'a>> {
    let excused =
        case.requests.iter().filter(|it| it.harmless.is_some() && catalog::is_cuda(&it.name));
    let is_also_needed = |probe: &Request| {
        case.requests.iter().any(|it| {
            it.name == probe.name && (it.is_required_failure() || it.is_uncertain_failure())
        })
    };
    let requests = excused.filter(|probe| !is_also_needed(probe)).collect_vec();
    let reasons = requests
        .iter()
        .filter_map(|request| request.harmless.as_deref())
        .unique()
        .take(3)
        .join("; ");
    let libraries = names(&requests);
    let summary = format!("{} failed, which does no harm", prose::count(libraries.len(), "probe"));
    let mut finding = Finding::new(Code::Harmless, Severity::Note, summary, reasons);
    let lines =
        requests.iter().filter_map(|it| Some(format!("{}: {}", it.name, it.harmless.as_ref()?)));
    finding.evidence = lines.unique().collect();
    finding.libraries = libraries;
    (!requests.is_empty()).then_some(Diagnosis { finding, requests, remedies: Vec::new() })
}
