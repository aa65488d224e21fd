//! Any number of reports, taken in one at a time. It keeps one of each outcome, and each one's rank.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::differences;
use super::outcome::{Key, Outcome, Part};
use crate::model::{Command, Comparison, Finding, Group, Host, Report, prose};

const MAX_HOSTS: usize = 8;

/// The reports that have been taken in, by their outcomes.
#[derive(Default)]
pub struct Census {
    tallies: HashMap<Key, Tally>,
    job_size: u32,
}

/// One report, or one rank in it.
pub(super) struct Member {
    pub(super) rank: Option<u32>,
    pub(super) file: Option<String>,
    pub(super) host: Host,
    pub(super) outcome: Outcome,
}

pub(super) struct Tally {
    /// The one with the lowest rank, so that the order of reading does not matter.
    first: Member,
    count: usize,
    unfinished: usize,
    ranks: Vec<u32>,
    hosts: BTreeSet<String>,
}

impl Tally {
    pub(super) fn new(part: &Part, file: Option<&str>) -> Self {
        let (report, outcome) = (part.report, Outcome::of(part));
        let rank = part.rank.map(|(rank, _)| rank).or(report.rank);
        Self {
            count: 1,
            unfinished: usize::from(!report.finished),
            ranks: Vec::from_iter(rank),
            hosts: report.host.name.iter().cloned().collect(),
            first: Member {
                rank,
                file: file.map(str::to_owned),
                host: report.host.clone(),
                outcome,
            },
        }
    }

    pub(super) fn outcome(&self) -> &Outcome {
        &self.first.outcome
    }

    fn absorb(&mut self, other: Self) {
        self.count += other.count;
        self.unfinished += other.unfinished;
        self.ranks.extend(other.ranks);
        self.hosts.extend(other.hosts);
        if self.hosts.len() > MAX_HOSTS {
            self.hosts.pop_last();
        }
        if (other.first.rank, &other.first.file) < (self.first.rank, &self.first.file) {
            self.first = other.first;
        }
    }

    /// It, for a report, as it stands beside `usual`.
    pub(super) fn group(&self, usual: &Self) -> Group {
        let ranks = prose::runs(self.ranks.iter().copied());
        let who = match &self.first.file {
            _ if self.ranks.len() == self.count => prose::ranks(&ranks),
            Some(file) if self.count == 1 => file.rsplit('/').next().unwrap_or(file).to_owned(),
            _ => prose::count(self.count, "report"),
        };
        let place = match self.hosts.len() {
            0 => String::new(),
            MAX_HOSTS => " on many hosts".to_owned(),
            _ => format!(" on {}", prose::some_of(&self.hosts, 2)),
        };
        Group {
            title: format!("{who}{place}"),
            count: self.count,
            ranks,
            hosts: self.hosts.iter().cloned().collect(),
            unfinished: self.unfinished,
            example: self.first.file.clone(),
            outcome: self.outcome().summary(),
            differences: differences::between(self.outcome(), usual.outcome()),
        }
    }
}

/// A report of `command` on `tallies`, of which the last is the usual one. It has the findings of
/// all, and the machine and the requests of the first.
pub(super) fn summarise(command: Command, tallies: &[Tally], comparison: Comparison) -> Report {
    let mut findings: Vec<(Finding, Vec<u32>)> = Vec::new();
    let mut places = HashMap::new();
    for (tally, finding) in
        tallies.iter().flat_map(|it| it.outcome().findings.iter().map(move |finding| (it, finding)))
    {
        let at = *places.entry((finding.code, &finding.libraries)).or_insert_with(|| {
            let borrowed = tallies
                .iter()
                .rev()
                .find_map(|it| differences::borrowed_fix(finding, tally.outcome(), it.outcome()));
            let fixes = borrowed
                .into_iter()
                .chain(finding.fixes.clone())
                .unique_by(|fix| fix.command.clone().ok_or(fix.summary.clone()));
            findings.push((Finding { fixes: fixes.collect(), ..finding.clone() }, Vec::new()));
            findings.len() - 1
        });
        findings[at].1.extend(&tally.ranks);
    }
    // What all have in common explains no difference.
    let is_usual = |it: &Finding| {
        tallies.last().is_some_and(|usual| {
            usual.outcome().findings.iter().any(|theirs| theirs.code == it.code)
        })
    };
    let findings = findings
        .into_iter()
        .map(|(finding, ranks)| Finding { ranks: prose::runs(ranks), ..finding });
    let first = tallies.first().map(|tally| &tally.first);
    Report {
        finished: tallies.iter().all(|tally| tally.unfinished == 0),
        requests: first.iter().flat_map(|it| it.outcome.libraries.values().cloned()).collect(),
        findings: findings.sorted_by_key(is_usual).collect(),
        comparison: Some(comparison),
        ..Report::new(command, first.map(|it| it.host.clone()).unwrap_or_default())
    }
}

impl Census {
    /// Takes in `report`, which is saved as `file`. If it traced a launcher, each worker counts.
    pub fn add(&mut self, report: &Report, file: Option<&str>) {
        let mut workers = Part::workers(report).peekable();
        let whole = workers.peek().is_none().then(|| Part::whole(report));
        for part in workers.chain(whole) {
            let size = part.rank.map(|(_, size)| size).or(report.job_size);
            self.job_size = self.job_size.max(size.unwrap_or(0));
            let tally = Tally::new(&part, file);
            let key = tally.outcome().key();
            match self.tallies.get_mut(&key) {
                Some(known) => known.absorb(tally),
                None => drop(self.tallies.insert(key, tally)),
            }
        }
    }

    /// How many reports and ranks it has.
    pub fn count(&self) -> usize {
        self.tallies.values().map(|tally| tally.count).sum()
    }

    /// How they differ.
    pub fn finish(self) -> Report {
        let order = |it: &Tally| {
            (Reverse(it.outcome().trouble()), it.count, it.first.rank, it.first.file.clone())
        };
        let mut tallies = self.tallies.into_values().sorted_by_key(order).collect_vec();
        // Of groups that are equally large, the healthiest is the usual one.
        if let Some(usual) = tallies.iter().position_max_by_key(|tally| tally.count) {
            tallies[usual..].rotate_left(1);
        }
        let ranks = tallies.iter().flat_map(|tally| &tally.ranks).copied().sorted().collect_vec();
        let seen = prose::runs(ranks.iter().copied());
        let starts = [0].into_iter().chain(seen.iter().map(|[_, last]| last.saturating_add(1)));
        let gaps = starts.zip(seen.iter().map(|[first, _]| *first).chain([self.job_size]));
        let comparison = Comparison {
            groups: tallies.iter().filter_map(|tally| Some(tally.group(tallies.last()?))).collect(),
            missing_ranks: gaps
                .filter(|(start, end)| start < end)
                .map(|(start, end)| [start, end - 1])
                .collect(),
            repeated_ranks: ranks.iter().tuple_windows().any(|(one, next)| one == next),
        };
        summarise(Command::Report, &tallies, comparison)
    }
}
