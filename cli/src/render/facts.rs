//! Lines about a machine or a release.

use cudatrace_core::model::Report;

use super::page::{DOUBTFUL, FAINT, PLAIN, Page};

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
