//! One function per command, from its inputs to a report.

mod libs;
mod run;
mod target;

pub use libs::libs;
pub use run::{Run, run, troubles};
pub use target::{Target, TargetError};

use crate::diagnose::{self, Case, Diagnosis};
use crate::fix::{Rehearsal, Workshop};
use crate::host::Environment;
use crate::loader::Change;
use crate::model::{Finding, Request};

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
    let workshop = Workshop { case, environment, rehearsal: Rehearsal::new(play) };
    diagnoses.into_iter().map(|diagnosis| workshop.finish(diagnosis)).collect()
}
