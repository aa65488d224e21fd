use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::prose;

/// Reports or ranks, grouped by their outcomes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Comparison {
    /// The exceptions, the most telling first, and last the group that they are compared with.
    pub groups: Vec<Group>,
    /// The ranks of the job that left no report, as runs from a first to a last.
    pub missing_ranks: Vec<[u32; 2]>,
    /// Whether some rank has more than one report, as when two jobs have saved to one folder.
    pub repeated_ranks: bool,
}

/// Those that have one outcome.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Group {
    /// Who they are, as in `rank 5 on node-b`.
    pub title: String,
    /// How many they are.
    pub count: usize,
    /// Their ranks, as runs from a first to a last.
    pub ranks: Vec<[u32; 2]>,
    /// The first few of their hosts.
    pub hosts: Vec<String>,
    /// How many of their reports were saved while the program still ran.
    pub unfinished: usize,
    /// The file of the first of them, which stands for them all.
    pub example: Option<String>,
    /// What that one's outcome is.
    pub outcome: String,
    /// How it differs from the last group, with what explains a failure first.
    pub differences: Vec<Difference>,
}

/// One thing in which two outcomes differ.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Difference {
    /// A library, a variable, or a word such as `driver`.
    pub subject: String,
    /// What this group has.
    pub here: String,
    /// What the last group has.
    pub there: String,
    /// The same, as a clause about this group.
    pub summary: String,
    /// Whether it is a failure, or the likely reason for one.
    pub explains: bool,
}

impl Group {
    /// The differences that matter most, as a sentence without its end.
    pub fn gist(&self) -> String {
        let Some(first) = self.differences.first() else { return String::new() };
        let reason = self.differences.get(1).filter(|it| it.explains);
        [first]
            .into_iter()
            .chain(reason)
            .map(|it| it.summary.as_str())
            .collect::<Vec<_>>()
            .join("; ")
    }
}

impl Comparison {
    /// The first exception, and why it is one.
    pub fn verdict(&self) -> Option<String> {
        let [first, between @ .., usual] = &self.groups[..] else { return None };
        let others = match (usual.count, between.is_empty()) {
            (1, _) => usual.title.clone(),
            (count, true) => format!("the other {count}"),
            (count, false) => format!("{count} others"),
        };
        Some(format!(
            "{} {} from {others}: {}.",
            first.title,
            prose::agree(first.count, "differs", "differ"),
            first.gist()
        ))
    }
}
