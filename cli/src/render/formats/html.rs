//! One page that needs nothing else, and that may fetch nothing.

use anstyle::Style;
use cudatrace_core::model::Report;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::picture;
use crate::render::page::{BAD, Block, Cell, DOUBTFUL, FAINT, GOOD, Page, STRONG};

/// `verdict` comes first, then the picture of `report`, then `details`.
pub(in crate::render) fn render(report: &Report, verdict: &Page, details: &Page) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                link rel="icon" href="data:,";
                title { "cudatrace " (report.command.to_string()) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                main { (sections(verdict)) }
                @if let Some(picture) = picture::draw(report) {
                    h2 { "Who asked for what, and which copy won" }
                    figure { (picture) }
                }
                h2 { "Details" }
                (sections(details))
            }
        }
    };
    page.into_string() + "\n"
}

pub(super) fn class(style: Style) -> &'static str {
    let classes = [
        (BAD, "bad"),
        (DOUBTFUL, "doubtful"),
        (GOOD, "good"),
        (FAINT, "faint"),
        (STRONG, "strong"),
    ];
    classes.into_iter().find(|(known, _)| *known == style).map_or("plain", |(_, name)| name)
}

fn span((style, text): &Cell) -> Markup {
    html! { span class=(class(*style)) { (text) } }
}

fn sections(page: &Page) -> Markup {
    html! {
        @for blocks in page.sections() {
            @let tone = if let Some(Block::Paragraph { lead, .. }) = blocks.first() { class(lead.0) } else { "plain" };
            section data-tone=(tone) { @for it in blocks { (block(it)) } }
        }
    }
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Line(cells) => div.line { @for cell in cells { (span(cell)) } },
            Block::Command(command) => pre { (command) },
            Block::Paragraph { lead, body, .. } => p.field[lead.1.starts_with(' ')] { (span(lead)) (span(body)) },
            Block::Table(rows) => table {
                tr { @for cell in &rows[0] { th { (span(cell)) } } }
                @for row in &rows[1..] { tr { @for cell in row { td { (span(cell)) } } } }
            },
        }
    }
}
