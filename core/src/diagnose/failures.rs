//! The failed loads that no cause has explained yet.

use std::collections::HashSet;

use itertools::Itertools;

use super::Diagnosis;
use super::causes::{self, Cause, ExplainFailures};
use crate::evidence::Evidence;
use crate::model::Request;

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
                found.push(diagnosis);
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

    /// Those that `fits` accepts, if there are any.
    pub(super) fn select(&self, fits: impl Fn(&Request) -> bool) -> Option<Vec<&'a Request>> {
        let selected = self.iter().filter(|request| fits(request)).collect_vec();
        (!selected.is_empty()).then_some(selected)
    }
}
