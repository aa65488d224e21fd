//! The caller wants `libX.so`, and the machine has only `libX.so.N`.

use super::Cause;
use crate::action::{Action, PlannedFix};
use crate::catalog;
use crate::diagnose::from_log;
use crate::diagnose::words::libraries_are;
use crate::diagnose::{Diagnosis, Failures, Remedy};
use crate::evidence::Evidence;
use crate::model::{Code, Status};

pub(super) const CAUSE: Cause =
    Cause { of_failures: find, of_logged_failures: in_log, ..Cause::NONE };

fn find<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let requests =
        failures.select(|it| it.status == Status::Missing && it.alternatives().next().is_some())?;
    let summary =
        format!("{} asked for without a version number", libraries_are(&requests, "is", "are"));
    let cause = format!(
        "{} is installed, but the plain name {} is a link that only development packages make",
        requests[0].alternatives().next()?.soname,
        requests[0].file_name(),
    );
    Some(
        Diagnosis::of_failures(evidence, Code::UnversionedName, requests, summary, cause)
            .with([Remedy::UseRightCopies]),
    )
}

fn in_log<'a>(_: &Evidence, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let requests = failures.select(|request| catalog::is_driver(&request.name))?;
    if !requests.iter().all(|request| request.name.ends_with(".so")) {
        return None;
    }
    let name = requests[0].file_name();
    let summary = format!("{name} is asked for without a version number");
    let cause = format!(
        "the driver's own name is {name}.1, and the plain one is a link that WSL, containers and some \
         packages leave out or keep off the search path. Otherwise there is no driver"
    );
    let wsl = Action::PrependPaths("LD_LIBRARY_PATH", vec!["/usr/lib/wsl/lib".into()]);
    Some(
        from_log::missing(Code::UnversionedName, requests, summary, cause)
            .with_fix(PlannedFix::new("Under WSL, name the driver's folder", [wsl]))
            .with([Remedy::Trace("the command that makes the link")]),
    )
}
