//! A page for a bug report.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use crate::render::page::{Block, Cell, Page};

/// Names that say nothing of a person, and are also words of a report.
const COMMON_ACCOUNTS: [&str; 8] =
    ["root", "user", "ubuntu", "debian", "nvidia", "cuda", "python", "app"];

/// What takes the home folder and the user's name out of a text. `everything` is all of the report, in
/// which another machine's home folders may show whose it is.
pub(in crate::render) fn anonymiser(everything: &str) -> impl Fn(&str) -> String + use<> {
    const HOME: &str = r#"/(?:var/home|home|Users)/([^/\s:"'\\]+)"#;
    let compile = |text: &str| Regex::new(text).ok();
    let account =
        nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten().map(|user| user.name);
    let home = std::env::var("HOME")
        .ok()
        .map(|it| it.trim_end_matches('/').to_owned())
        .filter(|it| it.starts_with('/'));
    let told = compile(HOME)
        .iter()
        .flat_map(|it| it.captures_iter(everything))
        .map(|found| found[1].to_owned())
        .collect_vec();
    let names = ["USER", "LOGNAME"].into_iter().flat_map(std::env::var).chain(account).chain(told);
    let names = names.filter(|name| name.len() > 1 && !COMMON_ACCOUNTS.contains(&name.as_str()));
    let names = names.unique().map(|name| regex::escape(&name)).join("|");
    let homes = home.iter().map(|home| regex::escape(home)).chain([HOME.to_owned()]).join("|");
    // The name must stand by itself, and may be joined to another word with an underscore.
    let homes = compile(&format!(r"(?P<before>^|[^\w/.-])(?:{homes})(?P<after>[^\w.-]|\.?$|\. )"));
    let names = if names.is_empty() {
        None
    } else {
        compile(&format!(r"(?P<before>\b|_)(?:{names})(?P<after>\b|_)"))
    };
    move |text| {
        let steps = [
            (&homes, "${before}$$HOME${after}"),
            (&homes, "${before}$$HOME${after}"),
            (&names, "${before}USER${after}"),
        ];
        // One match may take up the character that the next needs before it, so homes go twice.
        steps.iter().fold(text.to_owned(), |text, (pattern, with)| {
            pattern
                .as_ref()
                .map_or(text.clone(), |pattern| pattern.replace_all(&text, *with).into_owned())
        })
    }
}

fn escape(text: &str) -> String {
    // An underscore within a word, as in LD_LIBRARY_PATH, means nothing.
    static SPECIAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?P<word>[[:alnum:]]+(?:_[[:alnum:]]+)+)|[\\`*_\[\]<>|&~#$@!]|^[-+=]")
            .expect("the pattern is valid")
    });
    let replace = |found: &Captures| {
        if found.name("word").is_some() { found[0].to_owned() } else { format!("\\{}", &found[0]) }
    };
    SPECIAL.replace_all(text.trim(), replace).into_owned()
}

/// `code` in a fence that nothing in it can close.
fn fence(code: &str, language: &str, margin: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{margin}{fence}{language}\n{margin}{code}\n{margin}{fence}")
}

pub(in crate::render) fn render(page: &Page) -> String {
    let section = |blocks: &[Block]| {
        let runs =
            blocks.chunk_by(|one, next| matches!((one, next), (Block::Line(_), Block::Line(_))));
        runs.map(|run| if let [one] = run { block(one) } else { preformatted(run) }).join("\n")
            + "\n"
    };
    page.sections().map(section).join("\n")
}

fn joined(cells: &[Cell]) -> String {
    cells.iter().map(|(_, text)| text).join("")
}

fn preformatted(lines: &[Block]) -> String {
    let lines = lines.iter().filter_map(|block| {
        if let Block::Line(cells) = block { Some(joined(cells)) } else { None }
    });
    fence(&lines.format("\n").to_string(), "text", "")
}

fn block(block: &Block) -> String {
    match block {
        Block::Line(cells) => format!("\n{}", escape(&joined(cells))),
        Block::Command(command) => fence(command, "sh", "  "),
        Block::Paragraph { lead: (_, lead), body: (_, body), .. } => {
            match (lead.starts_with(' '), escape(lead)) {
                (true, label) if label.is_empty() => format!("  - {}", escape(body)),
                (true, label) => {
                    format!("- *{}* {}", label.split_whitespace().join(" "), escape(body))
                }
                (false, lead) if lead.is_empty() => escape(body),
                (false, lead) => format!("**{lead}** {}", escape(body)),
            }
        }
        Block::Table(rows) => {
            let mut lines = rows
                .iter()
                .map(|row| format!("| {} |", row.iter().map(|(_, text)| escape(text)).join(" | ")))
                .collect_vec();
            lines.insert(1, format!("|{}", "---|".repeat(rows[0].len())));
            lines.join("\n")
        }
    }
}
