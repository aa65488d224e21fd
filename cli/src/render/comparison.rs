//! How reports or ranks differ.

use cudatrace_core::model::{Command, Comparison, Difference, Group, Report, prose};

use super::page::{BAD, DOUBTFUL, FAINT, PLAIN, Page, STRONG};

/// With the usual group and one finding, this many exceptions fill a screen.
const MAX_GROUPS: usize = 3;

/// The verdict of `report` and of `diff`.
pub(super) fn verdict(report: &Report, comparison: &Comparison) -> String {
    let total = comparison.groups.iter().map(|group| group.count).fold(0, usize::saturating_add);
    match (&comparison.groups[..], comparison.verdict()) {
        ([first, ..], _) if report.command == Command::Diff && first.differences.is_empty() => {
            format!(
                "{} do not differ in their libraries, variables or driver.",
                prose::list(&report.targets)
            )
        }
        (_, Some(verdict)) => verdict,
        _ if !comparison.missing_ranks.is_empty() => {
            format!("{} left no report.", prose::ranks(&comparison.missing_ranks))
        }
        _ => format!("all {total} have the same outcome."),
    }
}

pub(super) fn write(page: &mut Page, report: &Report, verbose: bool) {
    let Some((comparison, (usual, exceptions))) =
        report.comparison.as_ref().and_then(|it| Some((it, it.groups.split_last()?)))
    else {
        return;
    };
    if report.command == Command::Diff {
        return exceptions.iter().for_each(|group| differences(page, group, usual));
    }
    page.gap();
    let (shown, hidden) = exceptions.split_at(if verbose {
        exceptions.len()
    } else {
        exceptions.len().min(MAX_GROUPS)
    });
    for (index, group) in shown.iter().enumerate() {
        // The verdict has said how the first one differs.
        row(
            page,
            group,
            &if index == 0 && report.command == Command::Report {
                group.outcome.clone()
            } else {
                group.gist()
            },
        );
    }
    if !hidden.is_empty() {
        let members = hidden.iter().map(|group| group.count).fold(0, usize::saturating_add);
        page.paragraph(
            (FAINT, &format!("  {members} more: ")),
            (FAINT, &format!("{}; -v shows them", prose::count(hidden.len(), "other outcome"))),
            4,
        );
    }
    row(page, usual, &usual.outcome);
    if !comparison.missing_ranks.is_empty() && !exceptions.is_empty() {
        page.paragraph(
            (DOUBTFUL, &format!("  {}: ", prose::ranks(&comparison.missing_ranks))),
            (PLAIN, "left no report"),
            4,
        );
    }
    if comparison.repeated_ranks {
        page.aside("Some ranks have several reports, so these may be of more than one job.");
    }
    for group in exceptions.iter().filter(|_| verbose) {
        page.gap();
        page.paragraph(
            (STRONG, &format!("{}: ", group.title)),
            (PLAIN, group.example.as_deref().unwrap_or_default()),
            2,
        );
        differences(page, group, usual);
    }
}

fn row(page: &mut Page, group: &Group, text: &str) {
    let unfinished = if group.unfinished > 0 {
        format!(" ({} unfinished)", group.unfinished)
    } else {
        String::new()
    };
    page.paragraph((STRONG, &format!("  {}{unfinished}: ", group.title)), (PLAIN, text), 4);
}

fn differences(page: &mut Page, group: &Group, usual: &Group) {
    if group.differences.is_empty() {
        return;
    }
    page.gap();
    page.paragraph((FAINT, "  -  "), (FAINT, &usual.title), 5);
    page.paragraph((FAINT, "  +  "), (FAINT, &group.title), 5);
    for Difference { subject, here, there, explains, .. } in &group.differences {
        page.gap();
        page.paragraph((if *explains { BAD } else { STRONG }, subject), (PLAIN, ""), 0);
        page.paragraph((FAINT, "  -  "), (PLAIN, there), 5);
        page.paragraph((FAINT, "  +  "), (PLAIN, here), 5);
    }
}
