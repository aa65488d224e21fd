//! Tries a change in the loader model.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::catalog;
use crate::evidence::Evidence;
use crate::loader::Change;
use crate::model::{FilePath, Need, Request, Status};

type Key = (Option<u32>, String, Option<FilePath>);

fn key(request: &Request) -> Key {
    (request.process, request.name.clone(), request.by.clone())
}

/// The requests of a program, as they would go with any change.
pub(super) struct FixCheck<'a> {
    evidence: &'a Evidence<'a>,
    /// How they go in the model with nothing changed, which is no change's fault.
    before: OnceCell<HashMap<Key, Vec<Request>>>,
}

impl<'a> FixCheck<'a> {
    pub(super) fn new(evidence: &'a Evidence<'a>) -> Self {
        Self { evidence, before: OnceCell::new() }
    }

    /// What is wrong with `change` made: any of `targets` that it does not cure, all that it
    /// breaks, and each CUDA library that its folders would swap for another copy.
    pub(super) fn failures(&self, change: &Change, targets: &[&Request]) -> Vec<Request> {
        let before = self.before.get_or_init(|| {
            self.evidence.simulate(&Change::default()).into_iter().into_group_map_by(key)
        });
        let families: HashSet<&str> = targets.iter().map(|target| target.family()).collect();
        let targets: HashMap<Key, &Request> = targets.iter().map(|it| (key(it), *it)).collect();
        let is_chosen = |path: &FilePath| {
            change.links.iter().any(|(link, _)| *link == **path)
                || change.preload.iter().any(|it| *it == **path)
        };
        let is_wrong = |request: &Request| {
            let earlier = before.get(&key(request)).map_or(&[][..], Vec::as_slice);
            match (targets.get(&key(request)), &request.path) {
                (Some(target), _) if request.failed() => {
                    !(target.status == Status::Ok && target.need != Need::Required)
                        && request.need.harmless().is_none()
                }
                (None, _) if request.failed() => {
                    request.need.harmless().is_none() && !earlier.iter().any(Request::failed)
                }
                (_, None) => false,
                // It loaded before too, so loading proves nothing.
                (Some(target), Some(path)) => {
                    target.status == Status::Ok
                        && !is_chosen(path)
                        && target.alternatives().all(|copy| copy.path.parent() != path.parent())
                }
                (None, Some(path)) => {
                    let is_displaced =
                        |it: &Request| it.status == Status::Ok && it.path.as_ref() != Some(path);
                    let is_target = families.contains(request.family());
                    change.remove.is_empty()
                        && catalog::is_cuda(&request.name)
                        && !is_chosen(path)
                        && !is_target
                        && !earlier.is_empty()
                        && earlier.iter().all(is_displaced)
                }
            }
        };
        self.evidence.simulate(change).into_iter().filter(is_wrong).collect()
    }
}
