//! Wordings that name their own cause.

use itertools::Itertools;

use super::cite;
use crate::catalog;
use crate::diagnose::Diagnosis;
use crate::logs::{Clue, Log};
use crate::model::{Code, Fault, Finding, Fix, Request, Severity, Status};

/// One finding for each tag. The lines in `settled` have a better account already.
pub(super) fn find<'a>(log: &Log, requests: &'a [Request], settled: &[u64]) -> Vec<Diagnosis<'a>> {
    let missing =
        requests.iter().filter(|it| it.status == Status::Missing && it.is_required_failure());
    let holds = |tag: &String| match tag.as_str() {
        "missing" => missing.clone().any(|it| catalog::is_cuda(&it.name)),
        "missing-driver" => missing.clone().any(|it| catalog::is_driver(&it.name)),
        tag => log.has(tag),
    };
    let stands = |clue: &&Clue| {
        let wording = clue.wording;
        let is_settled = wording.means == catalog::Meaning::Broken
            && clue.lines.iter().any(|it| settled.contains(it));
        wording.code.is_some()
            && !is_settled
            && !wording.unless.iter().any(holds)
            && (wording.with.is_empty() || wording.with.iter().any(holds))
    };
    // Of one wording's matches, that with the most to tell speaks for them all.
    let rank = |clue: &&Clue| {
        (
            std::ptr::from_ref(clue.wording),
            std::cmp::Reverse(clue.fill(&clue.wording.summary).len()),
        )
    };
    let clues = log.clues.iter().filter(stands).sorted_by_key(rank).collect_vec();
    let diagnose = |first: &&Clue| {
        let mut finding = verdict(first)?;
        clues
            .iter()
            .filter(|it| it.wording.tag() == first.wording.tag())
            .for_each(|it| cite(&mut finding, it));
        let is_its_own = |it: &&Request| {
            it.status == Status::Broken
                && it.lines.iter().any(|line| finding.lines.contains(line))
                && !matches!(it.fault, Some(Fault::LacksSymbols { .. }))
        };
        let requests = requests.iter().filter(is_its_own).collect_vec();
        finding.libraries = crate::diagnose::names(&requests);
        Some(Diagnosis { finding, requests, remedies: Vec::new() })
    };
    clues.iter().unique_by(|clue| clue.wording.tag()).filter_map(diagnose).collect()
}

fn verdict(clue: &Clue) -> Option<Finding> {
    let (wording, code) = (clue.wording, clue.wording.code?);
    let severity = wording.severity.unwrap_or(if code == Code::Harmless {
        Severity::Note
    } else {
        Severity::Error
    });
    let fix = |parts: &Vec<String>| {
        Some(Fix {
            command: parts.get(1).map(|it| clue.fill(it)),
            ..Fix::advice(clue.fill(parts.first()?))
        })
    };
    let fixes = wording.fixes.iter().filter_map(fix).collect();
    Some(Finding {
        fixes,
        ..Finding::new(code, severity, clue.fill(&wording.summary), clue.fill(&wording.cause))
    })
}
