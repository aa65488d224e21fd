//! A package has a `Requires-Dist` line that we cannot read, so what that brings is not known.

use itertools::Itertools;

use super::Cause;
use crate::diagnose::Diagnosis;
use crate::evidence::Evidence;
use crate::model::{Code, Severity, prose};
use crate::predict::Build;

pub(super) const CAUSE: Cause = Cause { of_evidence: |evidence, _| find(evidence), ..Cause::NONE };

fn find<'a>(evidence: &Evidence) -> Vec<Diagnosis<'a>> {
    evidence.builds.iter().filter_map(|build| diagnose(evidence, build)).collect()
}

fn diagnose<'a>(evidence: &Evidence, build: &Build) -> Option<Diagnosis<'a>> {
    let distribution = evidence.machine.python_of(&build.site)?.distribution(&build.name)?;
    let lines = distribution.unreadable_requirements().collect_vec();
    let quote: String = lines.first()?.chars().take(120).collect();
    let summary = format!(
        "{} has {} that cannot be read",
        build.title,
        prose::count(lines.len(), "requirement")
    );
    let cause = format!(
        "its metadata has `Requires-Dist: {quote}`, and what that would install is left out"
    );
    // What is installed is judged as it is, whatever brought it.
    let severity = if distribution.wheel.is_some() { Severity::Warning } else { Severity::Note };
    let diagnosis = Diagnosis::new(Code::NotJudged, severity, summary, cause).about(&build.name);
    Some(match severity {
        Severity::Warning => diagnosis
            .leaving_out(quote, format!("this requirement of {} cannot be read", build.name)),
        _ => diagnosis,
    })
}
