//! Tries a change in the loader model.

use std::cell::OnceCell;
use std::collections::HashSet;

use crate::loader::Change;
use crate::model::{FilePath, Request};

type Key = (Option<u32>, String, Option<FilePath>);

fn key(request: &Request) -> Key {
    (request.process, request.name.clone(), request.by.clone())
}

/// The requests of a program, as they would go with any change.
pub struct Rehearsal<'a> {
    play: &'a dyn Fn(&Change) -> Vec<Request>,
    /// What fails in the model with nothing changed, which is no change's fault.
    failing: OnceCell<HashSet<Key>>,
}

impl<'a> Rehearsal<'a> {
    /// `play` gives every request, with the change made.
    pub fn new(play: &'a dyn Fn(&Change) -> Vec<Request>) -> Self {
        Self { play, failing: OnceCell::new() }
    }

    /// What fails with `change` made: any of `targets`, and all that did not fail before.
    pub(super) fn failures(&self, change: &Change, targets: &[&Request]) -> Vec<Request> {
        let failures = |change| {
            (self.play)(change).into_iter().filter(|it| it.failed() && it.harmless.is_none())
        };
        let unchanged = Change::default();
        let failing =
            self.failing.get_or_init(|| failures(&unchanged).map(|it| key(&it)).collect());
        let targets: HashSet<Key> = targets.iter().map(|request| key(request)).collect();
        failures(change)
            .filter(|it| targets.contains(&key(it)) || !failing.contains(&key(it)))
            .collect()
    }
}
