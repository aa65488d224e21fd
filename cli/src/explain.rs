//! `cudatrace explain`: what its argument is, and the page of a finding code.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::Path;

use cudatrace_core::logs::Log;
use cudatrace_core::model::{Command, Fact, Host, Report, text_of};
use cudatrace_core::pipeline::{self, InputError, Target};
use itertools::Itertools;

use crate::failure::notice;

const PAGES: &str = include_str!("../../docs/findings.md");

pub(crate) fn explain(words: &[OsString], target: Option<&Target>) -> Result<Report, InputError> {
    let text = words.iter().map(text_of).join(" ");
    let path = Path::new(words.first().map_or("-".as_ref(), OsString::as_os_str));
    let is_file_name = words.len() == 1
        && !text.contains([' ', '\n'])
        && (text.contains('/') || path.extension().is_some_and(|it| it.len() <= 5));
    let log = if let Some(page) = page(&text) {
        return Ok(page);
    } else if words.len() <= 1 && path == Path::new("-") {
        if io::stdin().is_terminal() {
            notice("paste the log, then press Enter and Ctrl-D");
        }
        Log::read(io::stdin().lock())
    } else if words.len() == 1 && cudatrace_core::catalog::is_cuda(&text) {
        return pipeline::compat(&[text]);
    } else if words.len() == 1 && path.exists() || is_file_name {
        std::fs::File::open(path).and_then(Log::read)
    } else if text.parse::<u16>().is_ok() {
        Log::read(format!("CUDA error {text}").as_bytes())
    } else {
        Log::read(text.as_bytes())
    };
    pipeline::explain(
        &log.map_err(|error| InputError::new(path, format!("cannot be read: {error}")))?,
        target,
    )
}

/// The section of the manual for `code`: a paragraph, then items that each begin with a label.
fn page(code: &str) -> Option<Report> {
    let code = code.trim_end_matches([']', ':']).rsplit('[').next()?;
    let section =
        PAGES.split("\n### ").skip(1).find_map(|it| it.strip_prefix(code)?.strip_prefix('\n'))?;
    let section = section.split("\n## ").next()?;
    let fact = |item: &str| {
        let (label, text) = item.split_once(":** ").unwrap_or(("means", item));
        Fact::new(&label.to_lowercase(), text.split_whitespace().join(" "))
    };
    let facts = section.split("\n- **").map(fact).collect();
    Some(Report {
        facts,
        targets: vec![code.to_owned()],
        ..Report::new(Command::Explain, Host::default())
    })
}
