//! The repository's own rules.

use std::fs;
use std::path::{Path, PathBuf};

use cudatrace_core::model::Report;
use regex::Regex;

use crate::support::{Sandbox, repository};

/// Each layer may use only those before it, and never its neighbours.
const LAYERS: &[&[&str]] = &[
    &["model", "store"],
    &["binary", "catalog", "remote"],
    &["files"],
    &["host"],
    &["loader"],
    &["trace", "predict", "logs", "smoke", "index"],
    &["diagnose", "compare"],
    &["fix"],
    &["pipeline"],
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

#[test]
fn each_layer_uses_only_those_above_it() {
    let rank = |module: &str| {
        LAYERS
            .iter()
            .position(|layer| layer.contains(&module))
            .unwrap_or_else(|| panic!("{module} is in no layer"))
    };
    let (uses, prints) =
        (Regex::new(r"crate::(\{?\w*)").unwrap(), Regex::new(r"\b(e?print(ln)?!|clap::)").unwrap());
    let top = repository("core/src");
    for path in sources(&top).into_iter().filter(|path| !path.ends_with("lib.rs")) {
        let own = path
            .strip_prefix(&top)
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        let text = fs::read_to_string(&path).unwrap();
        for used in uses.captures_iter(&text).map(|found| found[1].to_owned()) {
            assert!(used == own || rank(&used) < rank(own), "{} uses {used}", path.display());
        }
        assert!(!prints.is_match(&text), "{} talks to the terminal", path.display());
        let is_pure =
            ["loader", "predict", "diagnose", "fix", "catalog", "model", "compare"].contains(&own);
        assert!(
            !is_pure || !text.contains("std::fs") && !text.contains("env::var"),
            "{} looks at the machine",
            path.display()
        );
    }
}

/// Compares a generated page with what is committed, or rewrites it if `UPDATE` is set.
fn is_current(page: &str, text: &str) {
    if std::env::var_os("UPDATE").is_some() {
        fs::write(repository(page), text).unwrap();
    }
    assert!(
        fs::read_to_string(repository(page)).unwrap() == text,
        "{page} is stale; run `UPDATE=1 cargo test`"
    );
}

#[test]
fn the_schema_is_current() {
    let schema = serde_json::to_string_pretty(&schemars::schema_for!(Report)).unwrap();
    is_current("docs/report.schema.json", &(schema + "\n"));
}

#[test]
fn the_demonstration_shows_a_diagnosis_and_its_cure() {
    let text = Sandbox::new()
        .text(&format!("CUDATRACE=cudatrace {}", repository("scripts/demo").display()));
    let (broken, cured) = text.split_once("with the fix").expect(&text);
    assert!(
        broken.contains("error[not-on-search-path]") && cured.contains("2 CUDA libraries loaded"),
        "{text}"
    );
}
