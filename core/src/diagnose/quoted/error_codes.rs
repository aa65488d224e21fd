//! CUDA's error codes, by number, by name or in the runtime's words.

use itertools::Itertools;

use super::cite;
use crate::catalog::{self, DriverError, Meaning};
use crate::diagnose::Diagnosis;
use crate::logs::{Clue, Log};
use crate::model::{Code, Finding, Fix, Severity};

fn identify(clue: &Clue) -> Option<(&'static u32, &'static DriverError)> {
    let mut errors = catalog::driver_errors().iter();
    match (clue.get("name"), clue.get("number").and_then(|it| it.parse::<u32>().ok())) {
        (Some(name), _) => errors.find(|(_, it)| {
            it.says.iter().chain([&it.name, &it.runtime]).any(|it| it.eq_ignore_ascii_case(name))
        }),
        (None, number) => errors
            .clone()
            .find(|(it, _)| Some(**it) == number)
            .or_else(|| errors.find(|(_, it)| it.was.is_some() && it.was == number)),
    }
}

/// Adds a finding for each code, unless one of `known` is its cause.
pub(super) fn add(log: &Log, known: &mut Vec<Diagnosis>) {
    let clues = log.meaning(Meaning::Error).map(|clue| (clue, identify(clue)));
    // A name is surer than a number, and an exact error than a vague one.
    let clues = clues.sorted_by_key(|(clue, error)| {
        (error.is_none_or(|(_, it)| it.vague), error.is_none(), clue.get("name").is_none())
    });
    for (clue, error) in clues {
        let code = error.map(|(_, it)| if it.own { Code::ProgramError } else { it.finding });
        let is_cause = |it: &&mut Diagnosis| {
            let finding = &it.finding;
            let is_below =
                finding.code <= Code::DriverTooOld && error.is_none_or(|(_, it)| it.vague);
            let is_same_line = finding.severity != Severity::Note
                && finding.lines.iter().any(|line| clue.lines.contains(line));
            Some(finding.code) == code || is_below || is_same_line
        };
        if let Some(cause) = known.iter_mut().find(is_cause) {
            cite(&mut cause.finding, clue);
            continue;
        }
        let mut finding = match error.zip(code) {
            Some(((number, error), code)) => Finding {
                fixes: vec![Fix { command: error.command.clone(), ..Fix::advice(&error.fix) }],
                ..Finding::new(
                    code,
                    Severity::Error,
                    format!("CUDA gave error {number}, {}", error.name),
                    &error.cause,
                )
            },
            None if clue.get("number") == Some("0") => continue,
            None => {
                let name = clue.get("name").or(clue.get("number")).unwrap_or_default();
                let cause = "no fault of a set-up that we know of gives it, so it is probably the program's own";
                Finding {
                    fixes: vec![Fix::command(
                        "See whether CUDA works by itself",
                        "cudatrace smoke",
                    )],
                    ..Finding::new(
                        Code::Unrecognised,
                        Severity::Warning,
                        format!("CUDA gave error {name}"),
                        cause,
                    )
                }
            }
        };
        cite(&mut finding, clue);
        known.push(finding.into());
    }
}
