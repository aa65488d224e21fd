//! A check on the GPU failed, and the machine's state does not say why.

use crate::action::{Action, PlannedFix};
use crate::catalog;
use crate::diagnose::{Diagnosis, Remedy};
use crate::evidence::Evidence;
use crate::model::{Check, CheckKind, CheckResult, Code, Finding, Request, Severity};
use crate::smoke::Failure;

pub(super) fn explain<'a>(
    evidence: &'a Evidence<'a>,
    check: &Check,
    failure: &Failure,
) -> Option<Diagnosis<'a>> {
    let subject = check.library.clone().unwrap_or_else(|| format!("the {} check", check.name));
    let place = check.device.map(|device| format!(" on GPU {device}")).unwrap_or_default();
    let known = match failure {
        Failure::Driver { code, .. } => catalog::driver_error(*code),
        _ => None,
    };
    if let Some(known) = known {
        let summary = format!("{failure}{place}");
        let diagnosis = Diagnosis::new(known.finding, Severity::Error, summary, &known.cause);
        return Some(diagnosis.likely(&known.likely).with_fix(PlannedFix::for_error(known)));
    }
    if let Failure::GpuDropped(cuda, gpu) = failure {
        let summary = format!("this {subject} cannot compile for the GPU");
        let fix = PlannedFix::new(
            format!("Use a CUDA older than {cuda}; this lists those that have the GPU"),
            [Action::run(["cudatrace", "compat", &gpu.to_string()])],
        );
        let diagnosis =
            Diagnosis::new(Code::GpuArchUnsupported, Severity::Error, summary, failure.to_string());
        return Some(diagnosis.with_fix(fix));
    }
    let failed = |cause: String| {
        Diagnosis::new(
            Code::SmokeFailed,
            Severity::Error,
            format!("{subject} failed{place}"),
            cause,
        )
    };
    if let Some(library) = &check.library {
        let list = Action::run(["cudatrace", "libs", &library.to_lowercase()]);
        return Some(
            failed(format!("{failure}. Our own kernels ran, so the library is at fault"))
                .likely([
                    "it is incomplete",
                    "it is mixed with another copy",
                    "it is not built for this GPU",
                ])
                .with_fix(PlannedFix::new("See which copies of its parts there are", [list])),
        );
    }
    // The loader model has a better account of this.
    if matches!(failure, Failure::Unloadable(_))
        && evidence.requests.iter().any(Request::is_required_failure)
    {
        return None;
    }
    let mut diagnosis = failed(failure.to_string());
    if let (Failure::Hung(seconds), CheckKind::Driver) = (failure, check.name) {
        let longer = (seconds * 10).to_string();
        diagnosis = diagnosis
            .likely([
                "it is only slow to start, as it is on a large machine without persistence mode",
                "a GPU or the kernel module is stuck",
            ])
            .with_fix(PlannedFix::new(
                "Give it longer",
                [Action::run(["cudatrace", "smoke", "--timeout", &longer])],
            ))
            .with_fix(PlannedFix::shell("Keep the driver started", "sudo nvidia-smi -pm 1"));
    }
    Some(diagnosis.with_fix(PlannedFix::shell(
        "See what the kernel logged; if it has nothing, install the driver again",
        "sudo dmesg | grep -iE 'nvrm|xid'",
    )))
}

/// Nothing failed and no kernel ran, which must not pass for success.
pub(super) fn no_kernel<'a>(evidence: &'a Evidence<'a>) -> Option<Diagnosis<'a>> {
    let probe = evidence.probe.as_ref().filter(|probe| probe.failures.is_empty())?;
    let kernel = probe
        .checks
        .iter()
        .find(|it| it.name == CheckKind::Kernel && it.result == CheckResult::NotRun)?;
    let finding =
        Finding::new(Code::DriverTooOld, Severity::Error, "no kernel was run", &kernel.detail);
    Some(
        Diagnosis::from(finding)
            .with([Remedy::Ready(PlannedFix::advice("Upgrade the NVIDIA driver to 470 or later"))]),
    )
}
