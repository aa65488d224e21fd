//! A report laid out, and not yet in any format. Each text is made safe as it is added, before it
//! is wrapped or escaped.

use anstyle::{AnsiColor, Style};

use crate::safe_text::plain;

pub(super) const LABEL_WIDTH: usize = 10;

pub(super) const PLAIN: Style = Style::new();
pub(super) const STRONG: Style = Style::new().bold();
pub(super) const FAINT: Style = Style::new().dimmed();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(super) const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();

pub(super) type Cell = (Style, String);

pub(super) enum Block {
    /// A line that is never broken.
    Line(Vec<Cell>),
    /// `lead`, then `body` broken between words, with later lines indented by `indent`. A lead that
    /// is itself indented is a label in the margin.
    Paragraph { lead: Cell, body: Cell, indent: usize },
    /// A command, on one line however long, so that it can be pasted.
    Command(String),
    /// Rows in aligned columns, of which the first is the heading.
    Table(Vec<Vec<Cell>>),
}

/// Sections, between which there is a blank line.
pub(super) struct Page {
    sections: Vec<Vec<Block>>,
    redact: Box<dyn Fn(&str) -> String>,
}

impl Default for Page {
    fn default() -> Self {
        Self::redacting(str::to_owned)
    }
}

impl Page {
    /// One whose every text goes through `redact`.
    pub(super) fn redacting(redact: impl Fn(&str) -> String + 'static) -> Self {
        Self { sections: vec![Vec::new()], redact: Box::new(redact) }
    }

    pub(super) fn sections(&self) -> impl Iterator<Item = &[Block]> {
        self.sections.iter().map(Vec::as_slice).filter(|section| !section.is_empty())
    }

    fn cell(&self, (style, text): (Style, &str)) -> Cell {
        (style, plain(&(self.redact)(text)))
    }

    fn push(&mut self, block: Block) {
        self.sections.last_mut().expect("a page has a section").push(block);
    }

    /// Begins a section.
    pub(super) fn gap(&mut self) {
        self.sections.push(Vec::new());
    }

    pub(super) fn line(&mut self, parts: &[(Style, &str)]) {
        self.push(Block::Line(parts.iter().map(|part| self.cell(*part)).collect()));
    }

    pub(super) fn paragraph(&mut self, lead: (Style, &str), body: (Style, &str), indent: usize) {
        self.push(Block::Paragraph { lead: self.cell(lead), body: self.cell(body), indent });
    }

    /// A paragraph with a label in the margin.
    pub(super) fn field(&mut self, label: &str, text: &str) {
        self.paragraph((FAINT, &format!("  {label:LABEL_WIDTH$}")), (PLAIN, text), 2 + LABEL_WIDTH);
    }

    /// A numbered list with a label in the margin.
    pub(super) fn numbered(&mut self, label: &str, items: &[String]) {
        for (index, item) in items.iter().enumerate() {
            let (label, number) = (if index == 0 { label } else { "" }, index + 1);
            let lead = format!("  {label:LABEL_WIDTH$}{number}. ");
            self.paragraph((FAINT, &lead), (PLAIN, item), lead.len());
        }
    }

    /// A remark in a section of its own.
    pub(super) fn aside(&mut self, text: &str) {
        self.gap();
        self.paragraph((PLAIN, ""), (FAINT, text), 0);
    }

    pub(super) fn command(&mut self, command: &str) {
        self.push(Block::Command(self.cell((PLAIN, command)).1));
    }

    pub(super) fn table<const N: usize>(&mut self, heading: [&str; N], rows: Vec<[Cell; N]>) {
        let rows = [heading.map(|it| (FAINT, it.to_owned()))].into_iter().chain(rows);
        let rows =
            rows.map(|row| row.iter().map(|(style, text)| self.cell((*style, text))).collect());
        self.push(Block::Table(rows.collect()));
    }
}
