//! A report in each of its formats.

mod checks;
mod facts;
mod findings;
mod gpu_code;
mod headline;
mod libraries;
mod page;
mod requests;
mod searches;

use cudatrace_core::model::Report;
use page::Page;
pub(crate) use page::plain;

use crate::arguments::{Format, Style};

pub(crate) fn render(report: &Report, style: &Style, is_coloured: bool) -> String {
    match style.format {
        Format::Json => {
            serde_json::to_string_pretty(report).expect("a report has only string keys") + "\n"
        }
        Format::Text => text(report, style, Page::new(is_coloured)),
    }
}

fn text(report: &Report, style: &Style, mut page: Page) -> String {
    if report.command == "libs" {
        libraries::write(&mut page, report, style);
        return page.finish();
    }
    if !style.quiet {
        headline::write(&mut page, report);
        facts::write(&mut page, report);
        requests::write(&mut page, report, style.verbose);
        gpu_code::write(&mut page, report, style.verbose);
        checks::write(&mut page, report, style.verbose);
    }
    if style.verbose {
        searches::write(&mut page, report);
    }
    findings::write(&mut page, report, style);
    if !style.quiet {
        facts::cure(&mut page, report, style.verbose);
        facts::reading(&mut page, report);
    }
    page.finish()
}
