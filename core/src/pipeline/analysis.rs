//! From the evidence of any command to its findings and its report.

use std::path::Path;

use crate::action::PlannedFix;
use crate::diagnose::{self, Diagnosis};
use crate::evidence::Evidence;
use crate::fix::FixPlanner;
use crate::loader::Change;
use crate::model::{Command, Finding, Report};
use crate::predict::GpuLibrary;

/// The causes that some evidence shows.
pub(super) struct Analysis<'a> {
    diagnoses: Vec<Diagnosis<'a>>,
    planner: FixPlanner<'a>,
}

impl<'a> Analysis<'a> {
    pub(super) fn of(evidence: &'a Evidence<'a>) -> Self {
        Self { diagnoses: diagnose::diagnose(evidence), planner: FixPlanner::new(evidence) }
    }

    /// Its findings, for which no fix has been planned yet.
    pub(super) fn causes(&self) -> impl Iterator<Item = &Finding> {
        self.diagnoses.iter().map(|diagnosis| &diagnosis.finding)
    }

    /// See [`FixPlanner::local_change`].
    pub(super) fn local_change(&self, folder: &Path) -> Option<(Change, Option<PlannedFix>)> {
        self.planner.local_change(&self.diagnoses, folder)
    }

    fn findings(self) -> Vec<Finding> {
        self.diagnoses.into_iter().map(|diagnosis| self.planner.attach_fixes(diagnosis)).collect()
    }
}

/// The report of `command` on `evidence`.
pub(super) fn report(command: Command, evidence: Evidence) -> Report {
    let findings = Analysis::of(&evidence).findings();
    let (rank, job_size) = evidence.shell.rank().unzip();
    let libraries = evidence.builds.iter().flat_map(|build| &build.code);
    Report {
        findings,
        gpu_code: libraries.map(GpuLibrary::summary).collect(),
        environment: evidence.shell.reported(),
        rank,
        job_size,
        requests: evidence.log.map_or(evidence.requests, |log| log.requests),
        ..Report::new(command, evidence.machine.summary)
    }
}
