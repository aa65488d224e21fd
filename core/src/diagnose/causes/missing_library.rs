//! A log says that a library was not found, and cannot say why.

use super::Cause;
use crate::action::{Action, PlannedFix};
use crate::diagnose::from_log::{self, MissingCuda};
use crate::diagnose::words::libraries_are;
use crate::diagnose::{Diagnosis, Failures, Remedy};
use crate::evidence::Evidence;
use crate::model::Code;

pub(super) const CAUSE: Cause = Cause {
    of_logged_failures: |evidence, failures| {
        cuda(evidence, failures).or_else(|| other(evidence, failures))
    },
    ..Cause::NONE
};

fn cuda<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let missing = MissingCuda::among(failures)?;
    if evidence.log.as_ref()?.host.is_windows {
        let cause = "most likely first: Windows has another version, which will not do; it is not installed; or its folder is not searched, since from Python 3.8 PATH is not";
        let look = PlannedFix::new(
            "See whether it is there. If so, give its folder to os.add_dll_directory() before the import",
            [Action::run(["where", missing.requests[0].file_name()])],
        );
        let install =
            PlannedFix::advice(format!("Install {} beside any other version", missing.wanted));
        return Some(
            missing.diagnosis(Code::MissingLibrary, cause).with_fix(look).with_fix(install),
        );
    }
    let cause = "most likely first: only another version is installed, which will not do; the right one is in a folder that the loader does not search; or none is installed. Versions can stand side by side, and the runtime package is enough";
    Some(
        missing
            .diagnosis(Code::MissingLibrary, cause)
            .with_fix(missing.list_copies())
            .with([Remedy::Install]),
    )
}

fn other<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let requests = failures.select(|_| true)?;
    let summary = format!("{} not found", libraries_are(&requests, "was", "were"));
    let cause = "that is no part of CUDA. Either its package is not installed, or its folder is not searched";
    let fix = if evidence.log.as_ref()?.host.is_windows {
        PlannedFix::advice("Install it from its maker, into a folder that Windows searches")
    } else {
        from_log::trace_it("On that machine, see who needs it and where it is")
    };
    Some(from_log::missing(Code::MissingLibrary, requests, summary, cause).with_fix(fix))
}
