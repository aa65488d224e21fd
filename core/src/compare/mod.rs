//! Reports beside each other: which are alike, and how the others differ.

mod differences;
mod groups;
mod outcome;

pub use groups::Census;

use self::groups::{Tally, summarise};
use self::outcome::Part;
use crate::model::{Command, Comparison, Group, Report};

/// How two reports, each with its file's name, differ. The one that went worse is told of first.
pub fn two(one: (&Report, &str), other: (&Report, &str)) -> Report {
    let mut tallies =
        [other, one].map(|(report, file)| Tally::new(&Part::whole(report), Some(file)));
    tallies.sort_by_key(|tally| std::cmp::Reverse(tally.outcome().trouble()));
    let named = |group: Group| Group { title: group.example.clone().unwrap_or_default(), ..group };
    let groups = tallies.iter().map(|tally| named(tally.group(&tallies[1]))).collect();
    let mut report =
        summarise(Command::Diff, &tallies, Comparison { groups, ..Comparison::default() });
    report.findings.retain(|it| {
        !tallies.iter().all(|side| {
            side.outcome()
                .findings
                .iter()
                .any(|theirs| theirs.code == it.code && theirs.libraries == it.libraries)
        })
    });
    report.findings.iter_mut().for_each(|finding| finding.ranks.clear());
    Report { targets: vec![one.1.to_owned(), other.1.to_owned()], ..report }
}

/// How the workers of a launcher that `report` traced differ, if it has several.
pub fn ranks_of(report: &Report) -> Option<Comparison> {
    let mut census = Census::default();
    census.add(report, None);
    // Its other ranks are on other machines, and are not missing.
    let comparison = (census.count() > 1).then(|| census.finish().comparison)??;
    Some(Comparison { missing_ranks: Vec::new(), ..comparison })
}
