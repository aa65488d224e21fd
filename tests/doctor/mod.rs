//! `cudatrace doctor`.

mod build_tools;
mod layouts;
mod machines;
mod processes;
mod tools;

use crate::support::Outcome;

impl Outcome {
    /// All that the report says on one topic.
    pub(crate) fn facts(&self, topic: &str) -> String {
        let facts = self.report.facts.iter().filter(|fact| fact.topic == topic);
        facts.map(|fact| fact.text.as_str()).collect::<Vec<_>>().join("\n")
    }
}
