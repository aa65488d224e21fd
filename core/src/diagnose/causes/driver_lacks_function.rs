//! The loader refused a library that calls a function which only later drivers have.

use super::Cause;
use crate::action::PlannedFix;
use crate::catalog;
use crate::diagnose::from_log::{self, Provider};
use crate::diagnose::{Diagnosis, Failures, Remedy};
use crate::evidence::Evidence;
use crate::model::{Code, Severity};

pub(super) const CAUSE: Cause = Cause { of_failures: find, of_evidence: in_log, ..Cause::NONE };

fn find<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let driver = evidence
        .requests
        .iter()
        .filter(|it| it.family() == "cuda")
        .find_map(|it| it.path.as_ref())?;
    let requests = failures.select_one_package(evidence, |request| {
        request.refused_symbol().is_some_and(catalog::is_driver_symbol)
    })?;
    let path = requests[0].path.as_ref()?;
    let user =
        evidence.machine.distribution_of(path).map_or_else(|| path.name(), |it| it.name.clone());
    let summary = format!("the driver is too old for {user}");
    let cause = format!(
        "it calls {}, which {driver} does not have, and later drivers do",
        requests[0].refused_symbol()?
    );
    let supported = evidence.driver().and_then(|driver| driver.ceiling);
    let needed = evidence
        .builds
        .iter()
        .filter_map(|build| build.cuda)
        .max()
        .filter(|it| Some(*it) > supported);
    let remedy =
        needed.map_or_else(|| Remedy::advice("Upgrade the NVIDIA driver"), Remedy::NewerDriver);
    Some(
        Diagnosis::of_failures(evidence, Code::DriverTooOld, requests, summary, cause)
            .with([remedy]),
    )
}

fn in_log<'a>(evidence: &'a Evidence<'a>, found: &mut [Diagnosis<'a>]) -> Vec<Diagnosis<'a>> {
    from_log::undefined_symbols(evidence, found, |symbol| {
        let Provider::Driver = symbol.provider else { return None };
        let summary = format!("the driver is too old for {}", symbol.user);
        let cause = format!(
            "it lacks {}, which later drivers have. An old copy or a stub that is found first \
             looks the same",
            symbol.name
        );
        let fix = PlannedFix::shell(
            "See which copy wins; if it is the real one, upgrade the driver",
            "cudatrace doctor",
        );
        Some(
            Diagnosis::new(Code::DriverTooOld, Severity::Error, summary, cause)
                .about(&symbol.user)
                .with_fix(fix),
        )
    })
}
