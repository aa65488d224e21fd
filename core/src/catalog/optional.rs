//! Loads that a program can do without.

use std::sync::LazyLock;

use serde::Deserialize;

use super::Patterns;

#[derive(Deserialize)]
struct Rules {
    rule: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    names: Patterns,
    callers: Option<Patterns>,
    with: Option<Patterns>,
    reason: String,
}

static RULES: LazyLock<Rules> =
    LazyLock::new(|| super::document(include_str!("../../data/optional.toml")));

/// Why `caller` can do without `name`, if it can. `has_loaded` says whether the process loaded a
/// path that matches.
pub fn optional_reason(
    name: &str,
    caller: &str,
    has_loaded: impl Fn(&Patterns) -> bool,
) -> Option<&'static str> {
    let applies = |rule: &&Rule| {
        rule.names.matches(name)
            && rule.callers.as_ref().is_none_or(|callers| callers.matches(caller))
            && rule.with.as_ref().is_none_or(&has_loaded)
    };
    RULES.rule.iter().find(applies).map(|rule| rule.reason.as_str())
}
