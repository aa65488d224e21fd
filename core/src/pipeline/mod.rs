//! One function per command, from its inputs to a report.

mod compat;
mod cure;
mod doctor;
mod explain;
mod foresight;
mod gpu;
mod judge;
mod libs;
mod run;
mod saved;
mod scan;
mod smoke;
mod target;

pub use compat::compat;
pub use cure::{LocalFix, plan_local_fix};
pub use doctor::doctor;
pub use explain::explain;
pub use gpu::{Smoke, TIMEOUT};
pub use libs::libs;
pub use run::{Run, run, troubles};
pub use saved::{diff, report};
pub use scan::{Progress, Scan, scan};
pub use smoke::smoke;
pub use target::{InputError, Target};

use std::path::{Path, PathBuf};

use crate::diagnose::{self, Case, Diagnosis};
use crate::fix::{FixCheck, FixPlanner};
use crate::host::{Environment, Machine};
use crate::loader::Change;
use crate::model::{Finding, Report, Request};

/// The findings of `case` and `others`, in order and with their fixes. `play` gives the requests
/// as they would go with a change made.
fn conclude<'a>(
    case: &'a Case<'a>,
    others: impl IntoIterator<Item = Diagnosis<'a>>,
    environment: &'a Environment,
    play: &'a dyn Fn(&Change) -> Vec<Request>,
) -> Vec<Finding> {
    let mut diagnoses = diagnose::diagnose(case);
    diagnoses.extend(others);
    diagnose::sort(&mut diagnoses);
    let planner = FixPlanner { case, environment, check: FixCheck::new(play) };
    diagnoses.into_iter().map(|diagnosis| planner.attach_fixes(diagnosis)).collect()
}

/// An empty report of `command`, which was started with `environment` and judges `machine`.
fn report_in(environment: &Environment, command: &str, machine: &Machine) -> Report {
    let (rank, job_size) = environment.rank().unzip();
    Report {
        environment: environment.reported(),
        rank,
        job_size,
        ..Report::new(command, machine.summary.clone())
    }
}

/// Where a binary in `folder` may keep libraries of its own: often in `lib` beside its `bin`.
fn folders_near(folder: &Path) -> [PathBuf; 4] {
    ["", "lib", "../lib", "../lib64"].map(|relative| folder.join(relative))
}
