//! Who asked for which library, and which copy won: three columns, joined by lines.

use cudatrace_core::model::{FilePath, Report, Request};
use itertools::Itertools;
use maud::{Markup, html};

use super::html::class;
use crate::render::requests;
use crate::safe_text::plain;

const ROW: usize = 30;
const LETTER: usize = 8;
/// Where each column starts, and how many letters it holds.
const COLUMNS: [(usize, usize); 3] = [(0, 30), (320, 28), (660, 52)];
/// With `--all` there may be thousands. Failures come first, so none of those is cut.
const MAX_ROWS: usize = 200;

fn asker(request: &Request) -> String {
    request.by.as_ref().map_or("the program".to_owned(), FilePath::name)
}

fn node(column: usize, row: usize, text: &str, tooltip: &str, tone: &str) -> Markup {
    let ((x, letters), text) = (COLUMNS[column], plain(text));
    let short = if text.chars().count() > letters {
        text.chars().take(letters - 1).chain(['…']).collect()
    } else {
        text
    };
    html! {
        g class=(tone) {
            title { (plain(tooltip)) }
            rect x=(x + 1) y=(ROW * (row + 1) + 3) width=(letters * LETTER + 8) height=(ROW - 6) rx="4" {}
            text x=(x + 9) y=(ROW * (row + 1) + 19) { (short) }
        }
    }
}

fn edge(column: usize, from: usize, to: usize, tone: &str) -> Markup {
    let (start, end) =
        (COLUMNS[column].0 + COLUMNS[column].1 * LETTER + 9, COLUMNS[column + 1].0 + 1);
    let (middle, [from, to]) =
        (start.midpoint(end), [from, to].map(|row| ROW * (row + 1) + ROW / 2));
    html! { path class=(tone) d=(format!("M{start} {from}C{middle} {from} {middle} {to} {end} {to}")) {} }
}

pub(super) fn draw(report: &Report) -> Option<Markup> {
    let all = report.requests.iter().filter(|request| requests::matters(report, request));
    let all = all.sorted_by_key(|it| (!it.failed_or_wrong_file(), asker(it))).collect_vec();
    let rows = all.iter().unique_by(|it| requests::key(it)).take(MAX_ROWS).collect_vec();
    let row_of = |request: &Request| {
        rows.iter().position(|row| requests::key(row) == requests::key(request))
    };
    let links = all.iter().filter_map(|request| Some((asker(request), row_of(request)?, *request)));
    let links = links.unique_by(|(asker, row, _)| (asker.clone(), *row)).collect_vec();
    let askers = links.iter().unique_by(|(asker, ..)| asker).collect_vec();
    let tone = |request: &Request| class(requests::result(request, false).0);
    let (width, height) =
        (COLUMNS[2].0 + COLUMNS[2].1 * LETTER + 10, ROW * (rows.len().max(askers.len()) + 1));
    let place = |asker: &String| {
        askers.iter().position(|it| it.0 == *asker).unwrap_or(0) * rows.len().max(askers.len())
            / askers.len()
    };
    (!rows.is_empty()).then(|| {
        html! {
            svg viewBox=(format!("0 0 {width} {height}")) role="img" aria-label="Each library, with who asked for it and the copy that won" {
                @for ((x, _), heading) in COLUMNS.iter().zip(["asked by", "library", "copy that won, or the nearest there is"]) {
                    text.faint x=(x + 9) y="19" { (heading) }
                }
                @for (asker, row, request) in &links { (edge(0, place(asker), *row, tone(request))) }
                @for (asker, _, request) in &askers { (node(0, place(asker), asker, &request.by.iter().join(""), "plain")) }
                @for (row, request) in rows.iter().enumerate() {
                    @let source = requests::source(request);
                    (edge(1, row, row, tone(request)))
                    (node(1, row, request.file_name(), &request.name, tone(request)))
                    text class={(tone(request)) " verdict"} x=(COLUMNS[2].0 - 54) y=(ROW * (row + 1) + 11) { (requests::result(request, false).1) }
                    (node(2, row, &source, &request.path.iter().map(ToString::to_string).chain([source.clone()]).join(": "), tone(request)))
                }
            }
        }
    })
}
