//! What programs print. `data/wordings.toml` explains each field.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::model::{Code, Severity};

/// Some ways of saying one thing.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[expect(missing_docs, reason = "the data file documents its fields")]
pub struct Wording {
    pub patterns: Vec<String>,
    pub means: Meaning,
    tag: Option<String>,
    pub unless: Vec<String>,
    pub with: Vec<String>,
    pub remark: Option<String>,
    pub code: Option<Code>,
    pub severity: Option<Severity>,
    pub summary: String,
    pub cause: String,
    pub likely: Vec<String>,
    pub trace: Option<String>,
    pub fixes: Vec<Vec<String>>,
}

/// What a match tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the data file documents them")]
pub enum Meaning {
    Missing,
    Loaded,
    Broken,
    Undefined,
    Error,
    Setting,
    #[default]
    Sign,
}

impl Wording {
    /// The name by which others refer to it.
    pub fn tag(&self) -> String {
        let of_code = self.code.map(|code| code.to_string());
        self.tag.clone().or(of_code).unwrap_or_else(|| format!("{:?}", self.means).to_lowercase())
    }
}

/// Every wording, the more exact first.
pub fn wordings() -> &'static [Wording] {
    #[derive(Deserialize)]
    struct Document {
        wording: Vec<Wording>,
    }
    static ALL: LazyLock<Vec<Wording>> = LazyLock::new(|| {
        let mut all = super::document::<Document>(include_str!("../../data/wordings.toml")).wording;
        let sayings = super::driver_errors().values().flat_map(|error| &error.says);
        let patterns = sayings.map(|words| format!("(?P<name>{})", regex::escape(words))).collect();
        all.push(Wording { patterns, means: Meaning::Error, ..Wording::default() });
        all
    });
    &ALL
}
