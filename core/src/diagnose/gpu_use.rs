//! Whether a traced program used a GPU. A wrong `no` is a false alarm, so each needs a proof.

use std::time::Duration;

use super::{Diagnosis, printed};
use crate::catalog;
use crate::evidence::{DriverUser, Evidence, RunNotes};
use crate::host::DEVICE_VARIABLE;
use crate::model::{Basis, Code, GpuReason, Process, Request, Severity};
use crate::trace::Image;

/// After a longer run, what the driver says now may not be what it told the program.
const RECENT: Duration = Duration::from_mins(1);

/// What the answer rests on, if `evidence` is of a run.
pub fn gpu_reason(evidence: &Evidence, found: &[Diagnosis]) -> Option<GpuReason> {
    let run = evidence.run.as_ref()?;
    let has_gap =
        |it: &Diagnosis| it.finding.code == Code::Untraced && it.finding.severity != Severity::Note;
    Some(if run.was_on_gpu {
        GpuReason::Listed
    } else if found.iter().any(has_gap) {
        GpuReason::NotAllSeen
    } else if let Some(proof) = evidence.ending.and_then(|_| proof(evidence, run, found)) {
        proof
    } else if run.started_driver() {
        GpuReason::DriverStarted
    } else if run.with_driver().next().is_some() {
        GpuReason::DriverLoaded
    } else {
        GpuReason::NotAllSeen
    })
}

fn proof(evidence: &Evidence, run: &RunNotes, found: &[Diagnosis]) -> Option<GpuReason> {
    let has =
        |code| found.iter().any(|it| it.finding.code == code && !printed::is_hearsay(evidence, it));
    let errors = found.iter().filter(|it| it.finding.severity == Severity::Error && !it.is_quoted);
    let misses = errors.clone().flat_map(|it| &it.requests).copied();
    let misses = misses
        .filter(|it| it.is_required_failure() && !it.foreseen && it.evidence != Basis::Quoted);
    let is_stopped = |image: &Image| misses.clone().any(|miss| stops(evidence, image, miss));
    let is_switched = |image: &Image| is_switched_off(evidence, image);

    if run.with_driver().next().is_none() {
        return if has(Code::GpuSwitch) && run.is_whole() {
            Some(GpuReason::SwitchedOff)
        } else if misses.clone().next().is_some() {
            Some(GpuReason::LibrariesMissing)
        } else if has(Code::CpuOnlyBuild) && run.is_whole() {
            Some(GpuReason::BuildWithoutCuda)
        } else {
            run.is_whole().then_some(GpuReason::DriverNotLoaded)
        };
    }
    if run.with_driver().all(is_switched) {
        Some(GpuReason::SwitchedOff)
    } else if errors.clone().any(|error| is_refusal(evidence, run, error.finding.code)) {
        Some(GpuReason::DriverRefused)
    } else {
        run.with_driver().all(is_stopped).then_some(GpuReason::LibrariesMissing)
    }
}

/// Whether an error of this `code` means that no process was given a GPU.
fn is_refusal(evidence: &Evidence, run: &RunNotes, code: Code) -> bool {
    let users = evidence.driver_users();
    let is_logged = run.driver_log.has_refusal() && users.len() == 1;
    if code == Code::DriverTooOld {
        // Another part of the program may be built for an older CUDA, and that would start the driver.
        return is_logged || !run.started_driver();
    }
    // The driver was asked as one of them, so the others must have been like that one.
    let view =
        |user: &DriverUser| (user.request.path.clone(), user.variables().remove(DEVICE_VARIABLE));
    let are_alike = users.windows(2).all(|pair| view(&pair[0]) == view(&pair[1]));
    let is_confirmed = evidence.probe.as_ref().is_some_and(|probe| probe.error().is_some())
        && (run.duration < RECENT || run.driver_log.has_refusal() || code == Code::NoDevice)
        && (are_alike || code == Code::NoDevice);
    code.leaves_no_gpu() && (is_logged || is_confirmed)
}

/// Whether `miss` kept `image` from the GPU. A program may use it first and miss a library later, but
/// a framework that goes on without one of its own has chosen the CPU.
fn stops(evidence: &Evidence, image: &Image, miss: &Request) -> bool {
    let asker = evidence.processes().iter().rfind(|it| it.pid == image.process).map(Process::asker);
    let package = miss.initiator().and_then(|path| evidence.machine.distribution_of(path));
    let gives_up = package.is_some_and(|it| catalog::framework(&it.name).is_some())
        || evidence.said_it_fell_back();
    miss.process == asker
        && (image.at_driver_start.is_none()
            || evidence.ended_well() && gives_up && !has_two_frameworks(evidence))
}

fn has_two_frameworks(evidence: &Evidence) -> bool {
    let mut names =
        evidence.builds.iter().filter(|it| it.uses_cuda).filter_map(|it| Some(&it.framework?.name));
    names.next().is_some_and(|first| names.any(|name| name != first))
}

/// Whether a switch has turned off the one package through which `image` could use the GPU.
fn is_switched_off(evidence: &Evidence, image: &Image) -> bool {
    catalog::switches().iter().any(|switch| {
        let own = catalog::framework(&switch.package).map(|it| &it.name);
        let mut gpu_builds = evidence.builds.iter().filter(|build| build.uses_cuda);
        switch.is_off(&image.final_value(&switch.variable))
            && evidence.has_loaded(image, &switch.package)
            && gpu_builds.all(|build| build.framework.map(|it| &it.name) == own)
    })
}
