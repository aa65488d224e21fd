//! A trace stops at the first failure. This adds what the program would have missed next.

use std::collections::HashSet;

use itertools::Itertools;

use super::judge;
use crate::host::{Environment, Machine, Python};
use crate::loader::{Change, Loader};
use crate::model::Request;
use crate::predict::{Build, PredictContext, Subject};
use crate::trace::Trace;

/// The packages that one traced process used.
pub(super) struct Foresight<'a> {
    process: u32,
    environment: &'a Environment,
    python: &'a Python,
    subjects: Vec<Subject>,
    /// The libraries that it asked for itself, about which there is nothing left to predict.
    asked: HashSet<String>,
    failed: bool,
}

impl<'a> Foresight<'a> {
    /// One for each process that loaded a framework, or whose load of some package failed.
    pub(super) fn of(trace: &'a Trace, requests: &[Request], machine: &'a Machine) -> Vec<Self> {
        let by_process = requests.iter().into_group_map_by(|request| request.process);
        let foresee = |(process, requests): (Option<u32>, Vec<&Request>)| {
            let image = trace.images.iter().rfind(|image| Some(image.process) == process)?;
            let askers = requests
                .iter()
                .filter(|it| it.is_required_failure())
                .filter_map(|it| it.initiator());
            let troubled = askers.filter_map(|path| machine.distribution_of(path));
            let loaded =
                requests.iter().filter_map(|it| machine.distribution_of(it.path.as_ref()?));
            let frameworks = loaded.filter(|it| crate::catalog::framework(&it.name).is_some());
            let distributions = frameworks.chain(troubled).unique_by(|it| &it.metadata);
            let subjects =
                distributions.map(Subject::installed).filter(|it| !it.is_nvidia()).collect_vec();
            Some(Self {
                process: image.process,
                environment: &image.environment,
                python: machine.python_of(&subjects.first()?.distribution.site)?,
                subjects,
                asked: requests.iter().map(|request| request.family().to_owned()).collect(),
                failed: requests.iter().any(|request| request.is_required_failure()),
            })
        };
        let all = by_process.into_iter().sorted_by_key(|(process, _)| *process).filter_map(foresee);
        // The workers of one job are all alike.
        all.unique_by(|it| {
            (
                it.failed,
                it.environment.value("LD_LIBRARY_PATH"),
                it.subjects.iter().map(|it| it.distribution.metadata.clone()).collect_vec(),
            )
        })
        .collect()
    }

    fn context(&self, loader: Loader<'a>, machine: &'a Machine) -> PredictContext<'a> {
        PredictContext {
            loader,
            machine,
            python: self.python,
            environment: self.environment,
            reads_all: false,
        }
    }

    pub(super) fn builds(
        &self,
        loader: Loader<'a>,
        machine: &'a Machine,
    ) -> impl Iterator<Item = Build> {
        let frameworks = self.subjects.iter().filter(|subject| subject.framework().is_some());
        frameworks.map(move |subject| Build::read(self.context(loader, machine), subject))
    }

    /// The required libraries that it never got to ask for, and would miss with `change` made.
    pub(super) fn misses(
        &self,
        loader: Loader,
        machine: &Machine,
        change: &Change,
    ) -> Vec<Request> {
        let subjects = if self.failed { &self.subjects[..] } else { &[] };
        let context = PredictContext {
            loader,
            machine,
            python: self.python,
            environment: self.environment,
            reads_all: false,
        };
        let requests = judge::rehearse(context, subjects, &[], change).into_iter();
        let misses = requests.filter(|request| {
            request.is_required_failure() && !self.asked.contains(request.family())
        });
        misses
            .map(|request| Request { process: Some(self.process), foreseen: true, ..request })
            .collect()
    }
}
