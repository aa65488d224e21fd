//! libcuda loads, and there is still no GPU to use. The driver's error code alone does not say
//! why, so the machine's state is asked first and the code second.

mod container_without_gpu;
mod device_not_ready;
mod devices_hidden;
mod driver_mismatch;
pub(super) mod no_device;
mod smoke_failed;
mod stub_driver;

use super::Cause;
use crate::diagnose::Diagnosis;
use crate::evidence::Evidence;
use crate::model::{CheckKind, Request, Status};

pub(super) const CAUSE: Cause = Cause { of_evidence: |evidence, _| find(evidence), ..Cause::NONE };

type DeviceCause = for<'a> fn(&'a Evidence<'a>, &'a Request) -> Option<Diagnosis<'a>>;

/// Each of these would also look like the ones after it.
const CAUSES: &[DeviceCause] = &[
    stub_driver::find,
    driver_mismatch::find,
    no_device::find,
    container_without_gpu::find,
    device_not_ready::find,
    devices_hidden::find,
];

fn libcuda<'a>(evidence: &'a Evidence<'a>) -> Option<&'a Request> {
    let mut loaded = evidence
        .requests
        .iter()
        .filter(|it| it.family() == "cuda" && it.status == Status::Ok && it.path.is_some());
    loaded.clone().find(|request| stub_driver::is_stub(evidence, request)).or(loaded.next())
}

/// What the machine's files say is wrong with the driver or the device.
pub fn suspicion<'a>(evidence: &'a Evidence<'a>) -> Option<Diagnosis<'a>> {
    let request = libcuda(evidence).filter(|_| !evidence.machine.is_assumed)?;
    CAUSES.iter().find_map(|cause| cause(evidence, request))
}

fn find<'a>(evidence: &'a Evidence<'a>) -> Vec<Diagnosis<'a>> {
    let stub = || libcuda(evidence).and_then(|request| stub_driver::find(evidence, request));
    let state = match &evidence.probe {
        // A driver that works, or is not really one, outranks what the files suggest.
        Some(probe) if probe.has_gpu() || probe.error().is_none() => stub(),
        _ => suspicion(evidence),
    };
    let failures = evidence.probe.iter().flat_map(|probe| &probe.failures);
    let (start, later): (Vec<_>, Vec<_>) =
        failures.partition(|(check, _)| check.name == CheckKind::Driver);
    let first = match (state, start.first()) {
        (Some(mut state), Some((check, _))) => {
            state.add_sentence(&check.detail);
            Some(state)
        }
        (state, failure) => state.or_else(|| {
            failure.and_then(|(check, failure)| smoke_failed::explain(evidence, check, failure))
        }),
    };
    let later = later
        .into_iter()
        .filter_map(|(check, failure)| smoke_failed::explain(evidence, check, failure));
    first
        .into_iter()
        .chain(later)
        .chain(smoke_failed::no_kernel(evidence))
        .chain(driver_mismatch::nvml(evidence))
        .collect()
}
