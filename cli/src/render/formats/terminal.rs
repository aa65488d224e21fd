//! A page in 80 columns.

use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use textwrap::core::display_width;
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};

use crate::render::page::{Block, Cell, LABEL_WIDTH, PLAIN, Page};

const WIDTH: usize = 80;
const COMMAND: Style = AnsiColor::Cyan.on_default();

pub(in crate::render) fn render(page: &Page, is_coloured: bool) -> String {
    let paint = |(style, text): &Cell| {
        if is_coloured { format!("{style}{text}{style:#}") } else { text.clone() }
    };
    let line = |cells: Vec<Cell>| {
        cells.iter().filter(|(_, text)| !text.is_empty()).map(paint).join("").trim_end().to_owned()
            + "\n"
    };
    page.sections().map(|blocks| blocks.iter().flat_map(lines).map(line).join("")).join("\n")
}

fn space(width: usize) -> Cell {
    (PLAIN, " ".repeat(width))
}

fn lines(block: &Block) -> Vec<Vec<Cell>> {
    match block {
        Block::Line(cells) => vec![cells.clone()],
        Block::Command(command) => vec![vec![space(2 + LABEL_WIDTH), (COMMAND, command.clone())]],
        Block::Paragraph { lead, body: (style, text), indent } => {
            let (first, later) = (space(display_width(&lead.1)), space(*indent));
            // A path stays whole, so that it can be copied.
            let options = Options::new(WIDTH)
                .break_words(false)
                .word_separator(WordSeparator::AsciiSpace)
                .word_splitter(WordSplitter::NoHyphenation)
                .wrap_algorithm(WrapAlgorithm::FirstFit);
            let lines =
                textwrap::wrap(text, options.initial_indent(&first.1).subsequent_indent(&later.1));
            let lines = lines
                .iter()
                .map(|line| line.trim_start())
                .filter(|line| !line.is_empty())
                .pad_using(1, |_| "");
            let margins = [lead].into_iter().chain(std::iter::repeat(&later));
            margins
                .zip(lines)
                .map(|(margin, line)| vec![margin.clone(), (*style, line.to_owned())])
                .collect()
        }
        Block::Table(rows) => {
            let widths = (0..rows[0].len())
                .map(|at| rows.iter().map(|row| display_width(&row[at].1)).max().unwrap_or(0))
                .collect_vec();
            let padded = |(cell, width): (&Cell, &usize)| {
                [space(2), cell.clone(), space(width - display_width(&cell.1))]
            };
            rows.iter().map(|row| row.iter().zip(&widths).flat_map(padded).collect()).collect()
        }
    }
}
