//! Failures that look like the fault and are not.

use itertools::Itertools;

use super::{Case, Diagnosis, Unexplained, names};
use crate::catalog;
use crate::model::{Code, Finding, Severity, prose};

pub(super) fn find<'a>(case: &Case<'a>, _: &mut Unexplained<'a>) -> Option<Diagnosis<'a>> {
    let excused =
        case.requests.iter().filter(|it| it.harmless.is_some() && catalog::is_cuda(&it.name));
    let requests = excused.collect_vec();
    let reasons =
        requests.iter().filter_map(|request| request.harmless.as_deref()).unique().join("; ");
    let libraries = names(&requests);
    let summary = format!("{} failed, which does no harm", prose::count(libraries.len(), "probe"));
    let mut finding = Finding::new(Code::Harmless, Severity::Note, summary, reasons);
    let lines =
        requests.iter().filter_map(|it| Some(format!("{}: {}", it.name, it.harmless.as_ref()?)));
    finding.evidence = lines.unique().collect();
    finding.libraries = libraries;
    (!requests.is_empty()).then_some(Diagnosis { finding, requests, remedies: Vec::new() })
}
