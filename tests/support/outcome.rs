//! A command's report, and ways to ask about it.

use std::process::Output;

use cudatrace_core::model::{Finding, Report, Request, Severity};
use itertools::Itertools;

#[derive(Debug)]
pub(crate) struct Outcome {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    pub(crate) report: Report,
}

impl Outcome {
    pub(crate) fn new(output: &Output, json: &[u8]) -> Self {
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            report: serde_json::from_slice(json)
                .unwrap_or_else(|error| panic!("{error}: {output:?}")),
        }
    }

    /// The codes of the errors and warnings, in order.
    pub(crate) fn complaints(&self) -> Vec<String> {
        let findings = self.report.findings.iter().filter(|it| it.severity != Severity::Note);
        findings.map(|finding| finding.code.to_string()).collect()
    }

    /// Requires exactly these errors and warnings.
    #[track_caller]
    pub(crate) fn expect(self, codes: &[&str]) -> Self {
        assert_eq!(self.complaints(), codes, "{:#?}\n{}", self.report.findings, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn finding(&self, code: &str) -> &Finding {
        let found = self.report.findings.iter().find(|finding| finding.code.to_string() == code);
        found.unwrap_or_else(|| panic!("no {code} in {:#?}", self.report.findings))
    }

    /// The first fix of the first finding.
    #[track_caller]
    pub(crate) fn fix(&self) -> &str {
        self.report.findings[0].fixes[0].command.as_deref().unwrap()
    }

    #[track_caller]
    pub(crate) fn request(&self, name: &str) -> &Request {
        let found = self.report.requests.iter().find(|request| request.name == name);
        found.unwrap_or_else(|| {
            panic!(
                "no {name} in {:?}",
                self.report.requests.iter().map(|it| &it.name).collect_vec()
            )
        })
    }

    /// What must not depend on how the wheels were read: the requests, the errors and the warnings.
    pub(crate) fn verdict(&self) -> (&[Request], Vec<&Finding>) {
        (
            &self.report.requests,
            self.report.findings.iter().filter(|it| it.severity != Severity::Note).collect(),
        )
    }

    /// The required libraries that fail, sorted.
    pub(crate) fn troubles(&self) -> Vec<&str> {
        let troubles = self.report.requests.iter().filter(|request| request.is_required_failure());
        troubles.map(Request::file_name).sorted().dedup().collect()
    }
}
