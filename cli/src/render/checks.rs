//! The checks that were run on the GPU.

use cudatrace_core::model::{Check, CheckKind, CheckResult, Report};

use super::page::{BAD, FAINT, GOOD, PLAIN, Page, STRONG};

/// The verdict, for a report that has nothing else.
pub(super) fn verdict(report: &Report) -> &'static str {
    let ran = report
        .checks
        .iter()
        .any(|it| it.name == CheckKind::Kernel && it.result == CheckResult::Passed);
    match (ran, report.has_error()) {
        (true, false) => "kernels ran on the GPU, and their results were right.",
        (true, true) => "a kernel ran on the GPU, and another check failed.",
        (false, _) => "no kernel gave a right result.",
    }
}

pub(super) fn write(page: &mut Page, report: &Report, verbose: bool) {
    let has_several =
        report.checks.iter().filter(|check| check.name == CheckKind::Device).count() > 1;
    for (index, check) in report.checks.iter().enumerate() {
        let begins_gpu = has_several && check.name == CheckKind::Device;
        if index == 0 || begins_gpu {
            page.gap();
        }
        if begins_gpu && let Some(device) = check.device {
            page.line(&[(STRONG, &format!("  GPU {device}"))]);
        }
        row(page, check);
        if !verbose {
            continue;
        }
        for (label, value) in &check.facts {
            page.line(&[(FAINT, &format!("{:22}{label}: {value}", ""))]);
        }
    }
}

fn row(page: &mut Page, check: &Check) {
    let (style, word) = match check.result {
        CheckResult::Passed => (GOOD, "passed"),
        CheckResult::Failed => (BAD, "FAILED"),
        CheckResult::NotRun => (FAINT, "not-run"),
    };
    let name = check.library.clone().unwrap_or_else(|| check.name.to_string());
    page.paragraph((style, &format!("  {name:11}{word:9}")), (PLAIN, &check.detail), 22);
}
