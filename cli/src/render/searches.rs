//! For `-v`: who asked for what, and every folder that the loader tried.

use cudatrace_core::model::{FilePath, LookupResult, Report, Request};
use itertools::Itertools;

use super::page::{FAINT, PLAIN, Page, STRONG};

pub(super) fn write(page: &mut Page, report: &Report) {
    for process in report.requests.iter().map(|request| request.process).unique() {
        page.gap();
        let known = report.processes.iter().find(|it| Some(it.pid) == process);
        let title = known.map_or("who asks for what".to_owned(), |it| {
            format!("process {}: {}", it.pid, it.program)
        });
        page.line(&[(STRONG, &title)]);
        for (name, value) in known.iter().flat_map(|process| &process.environment) {
            page.line(&[(FAINT, &format!("  {name}={value}"))]);
        }
        let requests =
            report.requests.iter().filter(|request| request.process == process).collect_vec();
        branch(page, &requests, 0);
    }
}

/// The libraries from the one that was opened down to the one that asked.
fn askers(request: &Request) -> &[FilePath] {
    if request.chain.is_empty() { request.by.as_slice() } else { &request.chain }
}

/// Writes `requests`, which share their first `depth` askers.
fn branch(page: &mut Page, requests: &[&Request], depth: usize) {
    let indent = "  ".repeat(depth + 1);
    for request in requests.iter().filter(|request| askers(request).len() == depth) {
        leaf(page, request, &indent);
    }
    for asker in requests.iter().filter_map(|request| askers(request).get(depth)).unique() {
        page.line(&[(
            PLAIN,
            &format!("{indent}{}", if depth == 0 { asker.to_string() } else { asker.name() }),
        )]);
        let below = requests.iter().filter(|request| askers(request).get(depth) == Some(asker));
        branch(page, &below.copied().collect_vec(), depth + 1);
    }
}

fn leaf(page: &mut Page, request: &Request, indent: &str) {
    let times =
        if request.count > 1 { format!(", {} times", request.count) } else { String::new() };
    let rule = request.rule.map(|rule| format!(" ({})", rule.title())).unwrap_or_default();
    let facts = format!(" [{}, {}{times}] {}{rule}", request.via, request.evidence, request.status);
    page.line(&[(PLAIN, indent), (STRONG, &request.name), (PLAIN, &facts)]);
    for place in &request.tried {
        let result = match place.result {
            LookupResult::Found => "found",
            LookupResult::Absent => "not there",
            LookupResult::NoFolder => "no folder",
            LookupResult::OtherMachine => "other CPU",
            LookupResult::Unreadable => "no access",
        };
        page.line(&[(
            FAINT,
            &format!("{indent}  {result:9}  {:15}  {}", place.rule.title(), place.directory),
        )]);
    }
}
