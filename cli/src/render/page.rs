//! Lines for a terminal. All text goes through here, so no name can smuggle in an escape code.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;
use textwrap::{Options, WordSeparator, WordSplitter};

const WIDTH: usize = 80;
const LABEL_WIDTH: usize = 10;

pub(super) const PLAIN: Style = Style::new();
pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(super) const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub(super) const COMMAND: Style = AnsiColor::Cyan.on_default();

/// `text` with control characters, and those that reverse the writing, spelt out.
pub(crate) fn plain(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control()
            || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

pub(super) type Cell = (Style, String);

pub(super) struct Page {
    text: String,
    is_coloured: bool,
}

impl Page {
    pub(super) fn new(is_coloured: bool) -> Self {
        Self { text: String::new(), is_coloured }
    }

    pub(super) fn finish(self) -> String {
        self.text
    }

    fn put(&mut self, style: Style, text: &str) {
        let style = if self.is_coloured { style } else { PLAIN };
        let _ = write!(self.text, "{style}{}{style:#}", plain(text));
    }

    /// One blank line, unless there is nothing above.
    pub(super) fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// A line that is never broken.
    pub(super) fn line(&mut self, parts: &[(Style, &str)]) {
        parts.iter().for_each(|(style, text)| self.put(*style, text));
        self.text.push('\n');
    }

    /// `lead`, then `body` broken between words, with later lines indented by `indent`.
    pub(super) fn paragraph(&mut self, lead: (Style, &str), body: (Style, &str), indent: usize) {
        let (first, later) = (" ".repeat(display_width(lead.1)), " ".repeat(indent));
        // A path stays whole, so that it can be copied.
        let options = Options::new(WIDTH)
            .break_words(false)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation)
            .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
        let text = plain(body.1);
        let lines = textwrap::wrap(&text, options.initial_indent(&first).subsequent_indent(&later));
        let mut lines = lines.iter().map(|line| line.trim_start()).filter(|line| !line.is_empty());
        self.line(&[lead, (body.0, lines.next().unwrap_or_default())]);
        lines.for_each(|line| self.line(&[(PLAIN, &later), (body.0, line)]));
    }

    /// A paragraph with a label in the margin.
    pub(super) fn field(&mut self, label: &str, text: &str) {
        self.paragraph((FAINT, &format!("  {label:LABEL_WIDTH$}")), (PLAIN, text), 2 + LABEL_WIDTH);
    }

    /// A command under a field, on one line however long, so that it can be pasted.
    pub(super) fn command(&mut self, command: &str) {
        self.line(&[(PLAIN, &" ".repeat(2 + LABEL_WIDTH)), (COMMAND, command)]);
    }

    /// Rows in aligned columns, under `heading`.
    pub(super) fn table<const N: usize>(&mut self, heading: [&str; N], rows: Vec<[Cell; N]>) {
        let rows: Vec<_> =
            [heading.map(|it| (FAINT, it.to_owned()))].into_iter().chain(rows).collect();
        let width = |cell: &Cell| display_width(&plain(&cell.1));
        let widths: [usize; N] =
            std::array::from_fn(|at| rows.iter().map(|row| width(&row[at])).max().unwrap_or(0));
        for row in &rows {
            let mut padding = 0;
            for (cell, column) in row.iter().zip(widths) {
                self.text.push_str(&" ".repeat(padding + 2));
                self.put(cell.0, &cell.1);
                padding = column - width(cell);
            }
            self.text.truncate(self.text.trim_end_matches(' ').len());
            self.text.push('\n');
        }
    }
}
