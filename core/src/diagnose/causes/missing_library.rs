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
    let diagnosis = missing.diagnosis(Code::MissingLibrary, "the log does not say why");
    let other_version = "only another version is installed, which will not do";
    if evidence.log.as_ref()?.host.is_windows {
        let unsearched =
            "Windows does not search its folder, since from Python 3.8 PATH is not used";
        let look = PlannedFix::new(
            "See whether it is there. If so, give its folder to os.add_dll_directory() before \
             the import",
            [Action::run(["where", missing.requests[0].file_name()])],
        );
        let install =
            PlannedFix::advice(format!("Install {} beside any other version", missing.wanted));
        let diagnosis = diagnosis.likely([other_version, "it is not installed", unsearched]);
        return Some(diagnosis.with_fix(look).with_fix(install));
    }
    let likely = [
        other_version,
        "the right one is in a folder that the loader does not search",
        "none is installed. Versions can stand side by side, and the runtime package is enough",
    ];
    Some(diagnosis.likely(likely).with_fix(missing.list_copies()).with([Remedy::Install]))
}

fn other<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let requests = failures.select(|_| true)?;
    let summary = format!("{} not found", libraries_are(&requests, "was", "were"));
    let remedy = if evidence.log.as_ref()?.host.is_windows {
        Remedy::advice("Install it from its maker, into a folder that Windows searches")
    } else {
        Remedy::Trace("who needs it and where it is")
    };
    Some(
        from_log::missing(Code::MissingLibrary, requests, summary, "that is not a CUDA library")
            .likely(["its package is not installed", "its folder is not searched"])
            .with([remedy]),
    )
}
