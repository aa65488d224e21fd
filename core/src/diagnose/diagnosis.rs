//! A finding, before its remedies are turned into fixes.

use std::collections::HashMap;

use itertools::Itertools;

use super::Remedy;
use super::words::names;
use crate::action::PlannedFix;
use crate::catalog;
use crate::evidence::Evidence;
use crate::logs::Clue;
use crate::model::{Basis, Code, Finding, NotJudged, Request, Severity, Status, Via};

/// One root cause.
pub struct Diagnosis<'a> {
    /// The finding, without fixes.
    pub finding: Finding,
    /// The requests that it explains.
    pub requests: Vec<&'a Request>,
    /// What would mend it, best first.
    pub remedies: Vec<Remedy<'a>>,
    /// The package or file that it is about, for a cause that may have several.
    pub(super) subject: Option<String>,
    /// What it says was left out.
    pub not_judged: Vec<NotJudged>,
    /// Whether it rests on nothing but a log's words.
    pub(super) is_quoted: bool,
}

impl<'a> Diagnosis<'a> {
    /// One that is about no request in particular.
    pub(super) fn new(
        code: Code,
        severity: Severity,
        summary: impl Into<String>,
        cause: impl Into<String>,
    ) -> Self {
        Finding::new(code, severity, summary, cause).into()
    }

    /// One that explains `requests`, with who asked for them and what the loader said.
    pub(super) fn of_failures(
        evidence: &Evidence,
        code: Code,
        requests: Vec<&'a Request>,
        summary: impl Into<String>,
        cause: impl Into<String>,
    ) -> Self {
        let severity =
            if were_only_probes(evidence, &requests) { Severity::Warning } else { Severity::Error };
        let mut diagnosis = Self::new(code, severity, summary, cause);
        let askers = requests.iter().filter_map(|it| Some((it.by.as_ref()?, it.via))).unique();
        let describe = |(by, via): (&crate::model::FilePath, Via)| match via {
            Via::Dlopen => format!("{}, through dlopen", evidence.machine.describe(by)),
            Via::Needed => format!("{}, as a dependency", evidence.machine.describe(by)),
        };
        diagnosis.finding.asked_by = askers.map(describe).unique().collect();
        let errors = requests.iter().filter_map(|request| request.error.as_ref()).unique();
        diagnosis.finding.evidence =
            errors.map(|error| format!("the loader said: {error}")).collect();
        diagnosis.explaining(requests)
    }

    pub(super) fn explaining(mut self, requests: Vec<&'a Request>) -> Self {
        self.finding.libraries = names(&requests);
        self.requests = requests;
        self
    }

    /// Takes in the requests of `other`, which is of the same cause and subject.
    pub(super) fn absorb(&mut self, other: Self) {
        self.requests.extend(other.requests);
        self.finding.libraries = names(&self.requests);
        self.finding.asked_by.extend(other.finding.asked_by);
        self.finding.evidence.extend(other.finding.evidence);
    }

    /// Notes that `name` was not judged, and why.
    pub(super) fn leaving_out(
        mut self,
        name: impl Into<String>,
        reason: impl Into<String>,
    ) -> Self {
        self.not_judged.push(NotJudged { name: name.into(), reason: reason.into() });
        self
    }

    /// Settles `is_quoted`. It must be new, since later causes may cite a log in support of it.
    pub(super) fn with_basis(mut self) -> Self {
        self.is_quoted = self.requests.iter().all(|request| request.evidence == Basis::Quoted)
            && !(self.requests.is_empty() && self.finding.lines.is_empty());
        self
    }

    pub(super) fn about(self, subject: impl Into<String>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    pub(super) fn is(&self, code: Code, subject: &str) -> bool {
        self.finding.code == code && self.subject.as_deref() == Some(subject)
    }

    pub(super) fn with(mut self, remedies: impl IntoIterator<Item = Remedy<'a>>) -> Self {
        self.remedies.extend(remedies);
        self
    }

    pub(super) fn with_fix(self, fix: PlannedFix) -> Self {
        self.with([Remedy::Ready(fix)])
    }

    /// Lists what it may be, the most likely first.
    pub(super) fn likely(mut self, causes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.finding.likely_causes.extend(causes.into_iter().map_into());
        self
    }

    pub(super) fn citing(mut self, evidence: impl IntoIterator<Item = String>) -> Self {
        self.finding.evidence.extend(evidence.into_iter().unique());
        self
    }

    /// Notes that it rests on `clue`.
    pub(super) fn cite(&mut self, clue: &Clue) {
        let quote = format!("the log says: {}", clue.quote);
        self.finding.lines.extend(&clue.lines);
        if !self.finding.evidence.contains(&quote) {
            self.finding.evidence.push(quote);
        }
    }

    /// Whether it, or a request that it explains, rests on one of `lines` of a log.
    pub(super) fn rests_on(&self, lines: &[u64]) -> bool {
        let of_requests = self.requests.iter().flat_map(|request| &request.lines);
        self.finding.lines.iter().chain(of_requests).any(|line| lines.contains(line))
    }

    pub(super) fn add_sentence(&mut self, sentence: &str) {
        self.finding.cause = format!("{}. {sentence}", self.finding.cause);
    }
}

impl From<Finding> for Diagnosis<'_> {
    fn from(finding: Finding) -> Self {
        Self {
            finding,
            requests: Vec::new(),
            remedies: Vec::new(),
            subject: None,
            not_judged: Vec::new(),
            is_quoted: false,
        }
    }
}

/// A program that had each of the libraries already, and ended well, may only have been probing.
fn were_only_probes(evidence: &Evidence, requests: &[&Request]) -> bool {
    if !evidence.ended_well() {
        return false;
    }
    let loaded = evidence.requests.iter().filter(|request| request.status == Status::Ok);
    let loaded: HashMap<_, _> = loaded.into_group_map_by(|request| request.process);
    requests.iter().all(|request| {
        let mut had = loaded.get(&request.process).into_iter().flatten();
        request.via == Via::Dlopen
            && request.status == Status::Missing
            && had.any(|other| catalog::same_release(&other.name, &request.name))
    })
}
