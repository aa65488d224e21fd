//! The logs of `fixtures/logs.toml`.

use serde::Deserialize;

use super::repository;

#[derive(Deserialize)]
pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) codes: Vec<String>,
    pub(crate) says: Vec<String>,
    #[serde(default)]
    pub(crate) never: Vec<String>,
    pub(crate) text: String,
}

pub(crate) fn cases() -> Vec<Case> {
    let text = std::fs::read_to_string(repository("fixtures/logs.toml")).unwrap();
    toml::from_str::<std::collections::HashMap<String, Vec<Case>>>(&text)
        .unwrap()
        .remove("log")
        .unwrap()
}
