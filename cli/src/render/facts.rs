//! Lines about a machine or a release, how wheels were read, and what `--fix` changed.

use cudatrace_core::model::{Report, prose};

use super::page::{DOUBTFUL, FAINT, PLAIN, Page, STRONG};

pub(super) fn write(page: &mut Page, report: &Report) {
    let width = report.facts.iter().map(|fact| fact.topic.len() + 2).fold(10, usize::max);
    let mut above = None;
    for fact in &report.facts {
        if above.is_none() {
            page.gap();
        }
        let label = if above == Some(&fact.topic) { "" } else { &fact.topic };
        let style = if fact.doubtful { DOUBTFUL } else { PLAIN };
        page.paragraph((FAINT, &format!("  {label:width$}")), (style, &fact.text), 2 + width);
        fact.command.iter().for_each(|command| page.command(command));
        above = Some(&fact.topic);
    }
}

pub(super) fn cure(page: &mut Page, report: &Report, verbose: bool) {
    let Some(cure) = &report.cure else {
        let mut fixes = report.findings.iter().flat_map(|finding| &finding.fixes);
        if report.program.is_some() && fixes.any(|fix| fix.checked) {
            page.gap();
            page.line(&[(
                FAINT,
                "`cudatrace --fix PROGRAM` applies a checked fix for one run only.",
            )]);
        }
        return;
    };
    page.gap();
    let count = prose::count(cure.libraries.len(), "library");
    let change = match &cure.folder {
        Some(folder) => format!("links to {count} were put first on LD_LIBRARY_PATH, in {folder}"),
        None => format!("{count} went on LD_PRELOAD"),
    };
    page.paragraph((STRONG, "--fix: "), (PLAIN, &format!("for this run only, {change}")), 2);
    cure.libraries.iter().filter(|_| verbose).for_each(|path| page.field("", &path.to_string()));
    if let Some(fix) = &cure.permanent {
        page.field("to keep", &format!("{}, in your shell's profile:", fix.summary));
        fix.command.iter().for_each(|command| page.command(command));
    }
}

pub(super) fn reading(page: &mut Page, report: &Report) {
    let Some(reading) = &report.reading else { return };
    let wheels = prose::count(reading.wheels, "wheel");
    let mut text = match reading.thorough {
        true => format!("Read all of {wheels}, with checksums."),
        false => format!("Read what matters of {wheels}; --thorough reads all, with checksums."),
    };
    if let Some(share) = reading.fetched_bytes.saturating_mul(100).checked_div(reading.remote_bytes)
    {
        let [fetched, all] =
            [reading.fetched_bytes, reading.remote_bytes].map(indicatif::DecimalBytes);
        text = format!("{text} Fetched {fetched} of {all} ({share}%).");
    }
    page.gap();
    page.paragraph((PLAIN, ""), (FAINT, &text), 0);
}
