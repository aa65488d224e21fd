//! A program that a careless tracer would change. `fixtures/traps/README.md` has their format.

use std::path::PathBuf;
use std::process::Output;

use cudatrace_core::model::{FilePath, Request};
use itertools::Itertools;

use super::{Sandbox, repository};

pub(crate) struct Trap {
    path: PathBuf,
    source: String,
}

impl Trap {
    pub(crate) fn read(name: &str) -> Self {
        let path = repository(&format!("fixtures/traps/{name}.c"));
        Self { source: std::fs::read_to_string(&path).unwrap(), path }
    }

    pub(crate) fn directives(&self, word: &str) -> Vec<&str> {
        let start = format!("// {word}: ");
        self.source.lines().filter_map(|line| line.strip_prefix(&start)).collect()
    }

    pub(crate) fn build(&self, sandbox: &Sandbox, compiler: &str) {
        sandbox.build(&format!(
            "CC='{compiler}' SOURCE='{}'\n{}",
            self.path.display(),
            self.directives("sh").join("\n")
        ));
    }

    /// Requires that `output` has what the trap prints.
    pub(crate) fn is_armed(&self, output: &Output) {
        let printed =
            String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(
            self.directives("prints").iter().all(|text| printed.contains(text)),
            "{}: {printed}",
            self.path.display()
        );
    }

    /// Requires that `requests` have what the trap expects.
    pub(crate) fn is_seen(&self, requests: &[Request]) {
        let summary = |it: &Request| {
            [
                it.name.clone(),
                it.status.to_string(),
                it.rule.iter().join(""),
                it.by.iter().map(FilePath::name).join(""),
            ]
        };
        let seen = requests.iter().map(summary).collect_vec();
        for expected in self.directives("sees") {
            let matches = |words: &[String; 4]| {
                expected.split(' ').zip(words).all(|(wanted, word)| wanted == "-" || wanted == word)
            };
            assert!(
                seen.iter().any(matches),
                "{}: no `{expected}` in {seen:?}",
                self.path.display()
            );
        }
    }
}
