//! What one load asked for and found, and the same as requests for a report.

use std::ffi::OsString;
use std::path::PathBuf;

use itertools::Itertools;

use super::{ObjectId, Process};
use crate::model::{Fault, FilePath, Place, Request, Rule, Status, Via, text_of};

/// A program's start, or one `dlopen`.
pub struct Load {
    /// Each name that it involved, in the loader's order.
    pub steps: Vec<Step>,
    /// The objects from this one on are the ones that it brought in.
    pub(super) first: ObjectId,
}

/// One name in a load.
pub struct Step {
    /// The name.
    pub name: OsString,
    /// Who asked.
    pub by: ObjectId,
    /// How.
    pub via: Via,
    /// The object that answers it.
    pub object: Option<ObjectId>,
    /// What came of it.
    pub outcome: Outcome,
    /// The search.
    pub tried: Vec<Place>,
}

/// What came of one name.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// A file was found.
    Found {
        /// The file.
        path: PathBuf,
        /// Why that one, where we can tell.
        rule: Option<Rule>,
    },
    /// A file was found, and cannot work.
    Broken {
        /// The file.
        path: PathBuf,
        /// Why that one, where we can tell.
        rule: Option<Rule>,
        /// Why it cannot work.
        fault: Fault,
    },
    /// No file was found.
    Missing,
}

impl Step {
    /// Whether it fails its load.
    pub fn failed(&self) -> bool {
        !matches!(self.outcome, Outcome::Found { .. })
    }

    /// Says that the file that was found cannot work, unless it has a fault already.
    pub fn blame(&mut self, fault: Fault) {
        if let Outcome::Found { path, rule } = &self.outcome {
            self.outcome = Outcome::Broken { path: path.clone(), rule: *rule, fault };
        }
    }
}

impl Load {
    pub(super) fn new(first: ObjectId) -> Self {
        Self { steps: Vec::new(), first }
    }

    /// Whether glibc would refuse it.
    pub fn failed(&self) -> bool {
        self.steps.iter().any(Step::failed)
    }

    /// Whether it brought `object` in.
    pub fn is_new(&self, object: ObjectId) -> bool {
        object >= self.first
    }

    /// The object that was opened or started.
    pub fn root(&self) -> Option<ObjectId> {
        match self.steps.first().filter(|step| step.via == Via::Dlopen) {
            Some(step) => step.object,
            None => Some(ObjectId::PROGRAM),
        }
    }

    /// Marks what was opened as broken if something that it needs is.
    pub(super) fn blame_root(&mut self) {
        let name =
            self.steps.iter().skip(1).find(|step| step.failed()).map(|step| text_of(&step.name));
        if let Some((root, name)) =
            self.steps.first_mut().filter(|it| it.via == Via::Dlopen).zip(name)
        {
            root.blame(Fault::Dependency { name });
        }
    }
}

impl Process<'_> {
    /// `step` as a predicted request.
    pub fn describe(&self, step: &Step) -> Request {
        let tidy = |path| FilePath::from(self.loader.files.tidy(path));
        let (status, path, rule, fault) = match &step.outcome {
            Outcome::Found { path, rule } => (Status::Ok, Some(path), *rule, None),
            Outcome::Broken { path, rule, fault } => {
                (Status::Broken, Some(path), *rule, Some(fault.clone()))
            }
            Outcome::Missing => (Status::Missing, None, None, None),
        };
        let first = (step.via == Via::Needed).then_some(step.by);
        let askers = std::iter::successors(first, |id| self.objects[id.0].parent);
        let mut chain: Vec<FilePath> = askers.map(|id| tidy(self.path(id))).collect();
        chain.reverse();
        Request {
            name: text_of(&step.name),
            by: Some(tidy(self.path(step.by))),
            via: step.via,
            status,
            path: path.map(|path| tidy(path)),
            rule,
            fault,
            count: 1,
            chain,
            tried: step.tried.iter().dedup().cloned().collect(),
            ..Request::default()
        }
    }
}
