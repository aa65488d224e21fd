//! A report in each of its formats. Its parts are laid out on a page, which a format then writes.

mod checks;
mod comparison;
mod facts;
mod findings;
mod formats;
mod gpu_code;
mod headline;
mod libraries;
mod page;
mod remarks;
mod requests;
mod searches;

use cudatrace_core::model::Report;
use formats::{html, markdown, terminal};
use itertools::Itertools;
use page::Page;
pub(crate) use page::plain;

use crate::arguments::{Format, Style};

pub(crate) fn render(report: &Report, style: &Style, is_coloured: bool) -> String {
    match style.format {
        Format::Json => json(report),
        Format::Text => terminal::render(&whole(report, style, Page::default()), is_coloured),
        Format::Markdown => {
            let mut page =
                whole(report, style, Page::redacting(markdown::anonymiser(&json(report))));
            remarks::setting(&mut page, report);
            markdown::render(&page)
        }
        Format::Html => {
            let (mut verdict, mut details) = (Page::default(), Page::default());
            if report.command == "libs" {
                libraries::write(&mut verdict, report, style);
            } else {
                headline::write(&mut verdict, report);
                findings::write(&mut verdict, report, style);
                evidence(&mut details, report, style);
                remarks(&mut details, report, style);
            }
            remarks::setting(&mut details, report);
            html::render(report, &verdict, &details)
        }
    }
}

/// JSON allows some characters that a terminal would act on, and it may be shown in one.
pub(crate) fn json(report: &Report) -> String {
    let text = serde_json::to_string_pretty(report).expect("a report has only string keys") + "\n";
    let is_raw = |character| character != '\n' && page::is_control(character);
    let escapes =
        text.matches(is_raw).flat_map(str::chars).map(|it| format!("\\u{:04x}", u32::from(it)));
    text.split(is_raw).map(str::to_owned).interleave(escapes).collect()
}

fn whole(report: &Report, style: &Style, mut page: Page) -> Page {
    if report.command == "libs" {
        libraries::write(&mut page, report, style);
    } else if style.quiet {
        findings::write(&mut page, report, style);
    } else {
        headline::write(&mut page, report);
        evidence(&mut page, report, style);
        findings::write(&mut page, report, style);
        remarks(&mut page, report, style);
    }
    page
}

fn evidence(page: &mut Page, report: &Report, style: &Style) {
    comparison::write(page, report, style.verbose);
    if ["report", "diff"].contains(&report.command.as_str()) {
        return;
    }
    facts::write(page, report);
    requests::write(page, report, style.verbose);
    gpu_code::write(page, report, style.verbose);
    checks::write(page, report, style.verbose);
    if style.verbose {
        searches::write(page, report);
    }
}

fn remarks(page: &mut Page, report: &Report, style: &Style) {
    remarks::cure(page, report, style.verbose);
    remarks::reading(page, report);
}
