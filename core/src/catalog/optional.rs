//! Loads that a program can do without.

use std::sync::LazyLock;

use serde::Deserialize;

use super::Patterns;
use crate::model::{FilePath, Request};

#[derive(Deserialize)]
struct Rules {
    rule: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    names: Patterns,
    callers: Option<Patterns>,
    after: Option<Patterns>,
    with: Option<Patterns>,
    reason: String,
}

static RULES: LazyLock<Rules> =
    LazyLock::new(|| super::document(include_str!("../../data/optional.toml")));

/// Why the caller of this `dlopen` can do without it, if it can. `has_loaded` says whether the
/// process loaded a path that matches.
pub fn optional_reason(
    call: &Request,
    has_loaded: impl Fn(&Patterns) -> bool,
) -> Option<&'static str> {
    let caller = call.by.as_ref().map(FilePath::name).unwrap_or_default();
    let applies = |rule: &&Rule| {
        rule.names.matches(call.file_name())
            && rule.callers.as_ref().is_none_or(|callers| callers.matches(&caller))
            && rule.after.as_ref().is_none_or(|after| after.matches(&call.after))
            && rule.with.as_ref().is_none_or(&has_loaded)
    };
    RULES.rule.iter().find(applies).map(|rule| rule.reason.as_str())
}
