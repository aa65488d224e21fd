//! A check on the GPU failed, and the machine's state does not say why.

use crate::action::PlannedFix;
use crate::catalog;
use crate::diagnose::{Diagnosis, Remedy};
use crate::evidence::Evidence;
use crate::model::{Check, CheckResult, Code, Finding, Request, Severity};
use crate::smoke::Failure;

pub(super) fn explain<'a>(
    evidence: &'a Evidence<'a>,
    check: &Check,
    failure: &Failure,
) -> Option<Diagnosis<'a>> {
    let subject = check.library.clone().unwrap_or_else(|| format!("the {} check", check.name));
    let place = check.device.map(|device| format!(" on GPU {device}")).unwrap_or_default();
    let known = if let Failure::Driver { code, .. } = failure {
        catalog::driver_error(*code)
    } else {
        None
    };
    let (code, summary, cause, fix) = match (known, failure, &check.library) {
        // The loader model has a better account of this.
        (_, Failure::Unloadable(_), None)
            if evidence.requests.iter().any(Request::is_required_failure) =>
        {
            return None;
        }
        (Some(known), ..) => (
            known.finding,
            format!("{failure}{place}"),
            known.cause.clone(),
            PlannedFix::for_error(known),
        ),
        (None, _, Some(library)) => (
            Code::SmokeFailed,
            format!("{subject} failed{place}"),
            format!(
                "{failure}. Our own kernels ran, so the library is incomplete, mixed with another copy, or not built for this GPU"
            ),
            PlannedFix::shell(
                "See which copies of its parts there are",
                format!("cudatrace libs {}", library.to_lowercase()),
            ),
        ),
        (None, _, None) => (
            Code::SmokeFailed,
            format!("{subject} failed{place}"),
            failure.to_string(),
            PlannedFix::shell(
                "See what the kernel logged; if it has nothing, install the driver again",
                "sudo dmesg | grep -iE 'nvrm|xid'",
            ),
        ),
    };
    Some(Diagnosis::new(code, Severity::Error, summary, cause).with_fix(fix))
}

/// Nothing failed and no kernel ran, which must not pass for success.
pub(super) fn no_kernel<'a>(evidence: &'a Evidence<'a>) -> Option<Diagnosis<'a>> {
    let probe = evidence.probe.as_ref().filter(|probe| probe.failures.is_empty())?;
    let kernel =
        probe.checks.iter().find(|it| it.name == "kernel" && it.result == CheckResult::NotRun)?;
    let finding =
        Finding::new(Code::DriverTooOld, Severity::Error, "no kernel was run", &kernel.detail);
    Some(
        Diagnosis::from(finding)
            .with([Remedy::Ready(PlannedFix::advice("Upgrade the NVIDIA driver to 470 or later"))]),
    )
}
