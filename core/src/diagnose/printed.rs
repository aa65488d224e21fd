//! How much a traced program's own words count, beside what was seen and how it ended.

use itertools::Itertools;

use super::{Diagnosis, Remedy};
use crate::catalog::{self, Meaning};
use crate::evidence::{Evidence, RunNotes};
use crate::logs::{Clue, Log};
use crate::model::{Code, Finding, Severity};

/// The exceptions that one failure sets off, in a launcher too, follow within this many lines.
const SAME_FAILURE: u64 = 200;

/// Gives each diagnosis that rests on printed words to the observed one that accounts for them.
pub(super) fn join(evidence: &Evidence, found: &mut Vec<Diagnosis>) {
    let (Some(run), Some(log)) = (&evidence.run, &evidence.log) else { return };
    let is_claim = |it: &mut Diagnosis| it.is_quoted && it.finding.severity != Severity::Note;
    for quoted in found.extract_if(.., is_claim).collect_vec() {
        let observed = found.iter_mut().filter(|it| !it.is_quoted && accounts_for(it, &quoted));
        match observed
            .min_by_key(|it| (it.finding.code != quoted.finding.code, it.finding.severity))
        {
            Some(observed) => {
                let severity = weight(evidence, run, log.log, &quoted, None);
                observed.finding.severity = observed.finding.severity.min(severity);
                observed.finding.evidence.extend(quoted.finding.evidence);
                observed.finding.lines.extend(quoted.finding.lines);
            }
            None => found.push(quoted),
        }
    }
}

fn accounts_for(observed: &Diagnosis, quoted: &Diagnosis) -> bool {
    let (seen, said) = (&observed.finding, &quoted.finding);
    if observed.subject.is_some() && observed.subject == quoted.subject {
        return seen.code == said.code;
    }
    let is_vague = !said.likely_causes.is_empty()
        || quoted.remedies.iter().any(|remedy| matches!(remedy, Remedy::Trace(_)));
    let is_same = seen.code == said.code
        && said.code != Code::CompilerParts
        && said.libraries.iter().all(|name| seen.libraries.contains(name));
    is_same && seen.severity != Severity::Note
        || seen.code.leaves_no_gpu()
            && said.code.leaves_no_gpu()
            && seen.severity == Severity::Error
        || is_vague && (seen.severity == Severity::Error || seen.code == Code::GpuSwitch)
}

/// Makes less of the errors that the program got over, and says which words each rests on.
pub(super) fn weigh(evidence: &Evidence, found: &mut [Diagnosis]) {
    let (Some(run), Some(log)) = (&evidence.run, &evidence.log) else { return };
    let other = other_exception(log.log, found);
    for diagnosis in found.iter_mut().filter(|it| it.is_quoted) {
        let severity = weight(evidence, run, log.log, diagnosis, other);
        let sequel = match severity {
            _ if severity == diagnosis.finding.severity => "",
            Severity::Note if is_hearsay(evidence, diagnosis) => {
                ", on the stdout of a process that does not use CUDA, so it may only have shown a log"
            }
            Severity::Warning if evidence.said_it_fell_back() => ", and went on without the GPU",
            _ => ", and went on",
        };
        diagnosis.finding.severity = severity;
        let is_its_own =
            |clue: &&Clue| clue.wording.means != Meaning::Sign || clue.wording.code.is_some();
        let mut clues = log.log.clues.iter().filter(is_its_own);
        if let Some(clue) = clues.find(|clue| diagnosis.rests_on(&clue.lines)) {
            diagnosis.add_sentence(&format!("The program printed \"{}\"{sequel}", clue.quote));
        }
    }
}

/// The last exception that none of `found` explains. It may be what really ended the program.
pub(super) fn other_exception<'a>(log: &'a Log, found: &[Diagnosis]) -> Option<&'a Clue> {
    let exceptions = log.clues.iter().filter(|clue| clue.wording.tag() == "exception");
    let unexplained = exceptions.filter(|clue| !found.iter().any(|it| it.rests_on(&clue.lines)));
    unexplained.max_by_key(|clue| clue.last)
}

/// Whether `diagnosis` rests on nothing but words that may be mere data.
pub(super) fn is_hearsay(evidence: &Evidence, diagnosis: &Diagnosis) -> bool {
    let (Some(run), Some(log)) = (&evidence.run, &evidence.log) else { return false };
    let mut own = log.log.clues.iter().filter(|clue| diagnosis.rests_on(&clue.lines));
    diagnosis.is_quoted && own.all(|clue| run.is_hearsay(clue))
}

/// Whether `clue` is among the last words, as when a script shows the log of a step that failed.
fn is_last_word(run: &RunNotes, log: &Log, clue: &Clue) -> bool {
    let (Some(speaker), images) = (run.last_stdout_of, &run.trace.images) else { return false };
    // A program that was started later may have failed in words that we cannot hear.
    [images.first(), images.last()].into_iter().flatten().any(|image| image.process == speaker)
        && clue.stdout_of.as_ref().is_some_and(|processes| processes.contains(&speaker))
        && log.length - clue.last <= SAME_FAILURE
        && !catalog::conventions().viewers.contains(&run.program)
}

fn weight(
    evidence: &Evidence,
    run: &RunNotes,
    log: &Log,
    quoted: &Diagnosis,
    other: Option<&Clue>,
) -> Severity {
    let Finding { code, severity: stated, .. } = quoted.finding;
    // Running out of memory, unlike a fault of the set-up, is something that programs get over.
    let can_pass = code == Code::ProgramError;
    let own = log.clues.iter().filter(|clue| quoted.rests_on(&clue.lines)).collect_vec();
    let last = own.iter().map(|clue| clue.last).max().unwrap_or_default();
    let was_raised = own.iter().any(|clue| clue.is_raised);
    let ended_otherwise = other.is_some_and(|other| {
        other.last > last + if can_pass && !was_raised { 0 } else { SAME_FAILURE }
    });
    let ended_it = evidence.failed_by_itself() && !ended_otherwise;
    if is_hearsay(evidence, quoted) {
        let is_reason = ended_it && !can_pass && own.iter().any(|it| is_last_word(run, log, it));
        return if is_reason { stated } else { Severity::Note };
    }
    // A program on a GPU may import a second framework that falls back. But code that does not suit
    // the GPU fails only once the program is listed there.
    let has_gpu = run.was_on_gpu && code != Code::GpuArchUnsupported;
    if ended_it {
        stated
    } else if can_pass || evidence.ended_well() && (has_gpu || !evidence.said_it_fell_back()) {
        Severity::Note
    } else {
        stated.max(Severity::Warning)
    }
}
