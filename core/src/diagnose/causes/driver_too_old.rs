//! The driver is older than the CUDA that the program is built for.

use super::Cause;
use crate::action::PlannedFix;
use crate::catalog::{self, Meaning};
use crate::compat::{self, DriverFit};
use crate::diagnose::words::wanted_by;
use crate::diagnose::{Diagnosis, Remedy};
use crate::evidence::Evidence;
use crate::model::{Code, CudaVersion, Need, Request, Severity, Status};

pub(super) const CAUSE: Cause = Cause {
    of_evidence: |evidence, found| {
        find(evidence).into_iter().chain(in_log(evidence, found)).collect()
    },
    ..Cause::NONE
};

fn find<'a>(evidence: &'a Evidence<'a>) -> Option<Diagnosis<'a>> {
    let driver = evidence.driver()?;
    let stated = evidence
        .builds
        .iter()
        .filter_map(|build| Some((build.cuda?, build.title.clone(), Some(build))));
    let used =
        evidence.requests.iter().filter(|it| it.need == Need::Required && it.status == Status::Ok);
    let used =
        used.filter_map(|request| Some((release(request)?, wanted_by(evidence, &[request]), None)));
    // Within one CUDA major, a package is named rather than a library that it uses.
    let (cuda, user, build) = used
        .chain(stated)
        .max_by_key(|(cuda, _, build)| (cuda.major, build.is_some(), cuda.minor))?;
    match compat::driver_fit(&driver, cuda) {
        DriverFit::Runs => None,
        DriverFit::RunsInPart { supported } => {
            let summary = format!(
                "{user} is built for CUDA {cuda}, and driver {driver} supports {supported} in full"
            );
            let cause = "it runs by minor-version compatibility; \
                         only newer driver calls, and PTX that the driver must compile, will fail";
            Some(Diagnosis::new(Code::DriverTooOld, Severity::Note, summary, cause))
        }
        DriverFit::TooOld { needs } => {
            let ceiling = catalog::cuda_of_driver(&driver)
                .map(|it| format!(", and this one stops at CUDA {it}"));
            let summary = format!("driver {driver} is too old for {user}");
            let cause = format!(
                "it is built for CUDA {cuda}, which needs driver {needs} or later{}",
                ceiling.unwrap_or_default()
            );
            let diagnosis = Diagnosis::new(Code::DriverTooOld, Severity::Error, summary, cause);
            Some(diagnosis.with([Remedy::NewerDriver(cuda)]).with(build.map(Remedy::OtherBuild)))
        }
    }
}

/// The output of nvcc and of nvidia-smi, pasted together, shows two versions of CUDA.
fn in_log<'a>(evidence: &Evidence, found: &[Diagnosis]) -> Option<Diagnosis<'a>> {
    let log = evidence.log.as_ref()?;
    let (toolkit, ceiling) = (log.host.toolkit?, log.host.ceiling?);
    let runs = match &log.host.driver {
        Some(driver) => compat::newer_driver_needed(driver, toolkit).is_none(),
        None => compat::ceiling_admits(ceiling, toolkit),
    };
    let mut diagnosis = if !runs {
        let driver = catalog::driver_floor(toolkit)
            .map_or("a newer one".to_owned(), |it| format!("{it} or later"));
        let summary = format!("the driver stops at CUDA {ceiling}, and the toolkit is {toolkit}");
        let fix = PlannedFix::advice(format!(
            "Upgrade the driver to {driver}, or use a toolkit of CUDA {ceiling}"
        ));
        Diagnosis::new(
            Code::DriverTooOld,
            Severity::Error,
            summary,
            "it cannot run what that toolkit builds",
        )
        .with_fix(fix)
    } else if toolkit != ceiling && found.iter().all(|it| it.finding.code != Code::DriverTooOld) {
        let summary =
            format!("CUDA {ceiling} in the driver and {toolkit} in the toolkit is harmless");
        let cause = "nvidia-smi shows the newest CUDA that the driver supports, and not one that is installed. \
                     From CUDA 11, a newer minor runs too, except for its PTX";
        Diagnosis::new(Code::Harmless, Severity::Note, summary, cause)
    } else {
        return None;
    };
    for clue in log.log.meaning(Meaning::Setting) {
        if clue.get("toolkit").or(clue.get("ceiling")).is_some() {
            diagnosis.cite(clue);
        }
    }
    Some(diagnosis)
}

/// The CUDA release of a toolkit library that is in use.
fn release(request: &Request) -> Option<CudaVersion> {
    let identity = catalog::identify(&request.name)?;
    let version = request
        .winner()
        .and_then(|copy| copy.version.as_ref())
        .filter(|_| identity.component.key == "cudart");
    version.map(CudaVersion::from).or(identity.cuda().map(|range| *range.start()))
}
