//! `cudatrace compat`.

use itertools::Itertools;

use super::InputError;
use crate::catalog;
use crate::compat::{self, Fit, Term};
use crate::fix;
use crate::model::{Command, Fact, Finding, Fix, Host, Report, Severity};

/// More than anyone has things to fit together.
const MAX_TERMS: usize = 8;

/// What is known of one term, or whether several fit together.
pub fn compat(words: &[String]) -> Result<Report, InputError> {
    // A GPU's name, or `cuda 12.4`, is easily typed without quotes.
    let mut terms = Vec::new();
    let mut rest = words;
    while let Some(word) = rest.first() {
        let is_term = |word: &String| {
            word.parse::<Term>().is_ok_and(|it| {
                !matches!(it, Term::Gpu(_)) || !word.bytes().all(|it| it.is_ascii_digit())
            })
        };
        let joined = 1 + rest[1..].iter().take_while(|word| !is_term(word)).count();
        let joined = (1..=joined)
            .rev()
            .chain(joined + 1..=rest.len())
            .find_map(|count| Some((rest[..count].join(" ").parse::<Term>().ok()?, count)));
        let (term, count) = match (word.parse::<Term>(), joined) {
            (Ok(term), Some((whole, _))) if term == whole && !matches!(term, Term::Gpu(_)) => {
                (term, 1)
            }
            (_, Some(whole)) if !word.contains(['=', '.']) => whole,
            (alone, _) => (alone.map_err(|reason| InputError::new(word.as_ref(), reason))?, 1),
        };
        terms.push(term);
        rest = &rest[count..];
    }
    if let Some(term) = terms.get(MAX_TERMS) {
        return Err(InputError::new(
            term.to_string().as_ref(),
            format!("is one too many; give at most {MAX_TERMS} terms"),
        ));
    }
    let (facts, findings) = match &terms[..] {
        [term] => ([compat::describe(term), installs(term)].concat(), Vec::new()),
        several => findings(compat::fit(several)),
    };
    let targets = terms.iter().map(ToString::to_string).collect_vec();
    Ok(Report { targets, findings, facts, ..Report::new(Command::Compat, Host::default()) }
        .with_verdict())
}

fn findings(fit: Fit) -> (Vec<Fact>, Vec<Finding>) {
    let finding =
        |(code, cause)| Finding::new(code, Severity::Error, "these do not fit together", cause);
    let mut findings = fit.clashes.into_iter().map(finding).collect_vec();
    if let Some(first) = findings.first_mut() {
        let advise = |set| Fix::advice(format!("The nearest set that fits is {set}"));
        first.fixes = fit.alternatives.into_iter().map(advise).collect();
    }
    (fit.facts, findings)
}

fn installs(term: &Term) -> Vec<Fact> {
    let Term::Library(name) = term else { return Vec::new() };
    let fixes = match catalog::identify(name) {
        _ if catalog::is_driver(name) => Vec::new(),
        Some(identity) if !name.starts_with("lib") => {
            return vec![Fact::new(
                "install",
                format!("{} for Windows, from NVIDIA's archive", identity.release()),
            )];
        }
        _ => fix::install_options(name),
    };
    fixes
        .into_iter()
        .map(Fix::from)
        .map(|fix| Fact { command: fix.command, ..Fact::new("install", fix.summary) })
        .collect()
}
