//! The failed loads that no cause has explained yet.

use std::collections::HashSet;

use itertools::Itertools;

use super::Diagnosis;
use super::causes::{self, Cause, ExplainFailures};
use crate::evidence::Evidence;
use crate::model::{FilePath, Request};

/// Those loads. One leaves only as a part of a diagnosis, so none can be lost.
pub(super) struct Failures<'a>(Vec<&'a Request>);

impl<'a> Failures<'a> {
    pub(super) fn new(requests: Vec<&'a Request>) -> Self {
        Self(requests)
    }

    /// Offers them to each cause in turn, through the function of it that `way` chooses.
    pub(super) fn explain(
        mut self,
        evidence: &'a Evidence<'a>,
        way: fn(&Cause) -> ExplainFailures,
    ) -> Vec<Diagnosis<'a>> {
        let mut found = Vec::new();
        for cause in causes::ALL {
            while let Some(diagnosis) = way(cause)(evidence, &self) {
                let explained: HashSet<_> =
                    diagnosis.requests.iter().map(|it| std::ptr::from_ref(*it)).collect();
                let before = self.0.len();
                self.0.retain(|request| !explained.contains(&std::ptr::from_ref(*request)));
                // Several packages may fail by the fault of one.
                let is_same = |known: &&mut Diagnosis| {
                    diagnosis
                        .subject
                        .as_ref()
                        .is_some_and(|subject| known.is(diagnosis.finding.code, subject))
                };
                match found.iter_mut().find(is_same) {
                    Some(known) => known.absorb(diagnosis),
                    None => found.push(diagnosis.with_basis()),
                }
                if self.0.len() == before {
                    break;
                }
            }
        }
        found
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &'a Request> {
        self.0.iter().copied()
    }

    /// Those that `fits` accepts, and whose file is of the same package as the first one's. A file
    /// that no package owns stands by itself.
    pub(super) fn select_one_package(
        &self,
        evidence: &Evidence,
        fits: impl Fn(&Request) -> bool,
    ) -> Option<Vec<&'a Request>> {
        let first = self.iter().find(|request| fits(request))?.path.as_ref()?;
        let package = evidence.machine.distribution_of(first);
        self.select(|request| {
            let is_ours = |path: &FilePath| path == first || package.is_some_and(|it| it.has(path));
            fits(request) && request.path.as_ref().is_some_and(is_ours)
        })
    }

    /// Those that `fits` accepts, if there are any.
    pub(super) fn select(&self, fits: impl Fn(&Request) -> bool) -> Option<Vec<&'a Request>> {
        let selected = self.iter().filter(|request| fits(request)).collect_vec();
        (!selected.is_empty()).then_some(selected)
    }
}
