//! libcuda loads, and there is still no GPU to use. The driver's error code alone does not say
//! why, so the machine's state is asked first and the code second.

mod container_without_gpu;
mod device_not_ready;
mod devices_hidden;
mod driver_mismatch;
pub(super) mod no_device;
mod smoke_failed;
mod stub_driver;

use super::{Case, Diagnosis};
use crate::model::{Request, Status};

type Cause = for<'a> fn(&Case<'a>, &'a Request) -> Option<Diagnosis<'a>>;

/// Each of these would also look like the ones after it.
const CAUSES: &[Cause] = &[
    stub_driver::find,
    driver_mismatch::find,
    no_device::find,
    container_without_gpu::find,
    device_not_ready::find,
    devices_hidden::find,
];

fn libcuda<'a>(case: &Case<'a>) -> Option<&'a Request> {
    let mut loaded = case
        .requests
        .iter()
        .filter(|it| it.family() == "cuda" && it.status == Status::Ok && it.path.is_some());
    loaded.clone().find(|request| stub_driver::is_stub(request)).or(loaded.next())
}

/// What the machine's files say is wrong with the driver or the device.
pub fn suspicion<'a>(case: &Case<'a>) -> Option<Diagnosis<'a>> {
    let request = libcuda(case).filter(|_| !case.machine.is_assumed)?;
    CAUSES.iter().find_map(|cause| cause(case, request))
}

pub(super) fn find<'a>(case: &Case<'a>) -> Vec<Diagnosis<'a>> {
    let stub = || libcuda(case).and_then(|request| stub_driver::find(case, request));
    let state = match case.probe {
        // A driver that works, or is not really one, outranks what the files suggest.
        Some(probe) if probe.has_gpu() || probe.error().is_none() => stub(),
        _ => suspicion(case),
    };
    let failures = case.probe.iter().flat_map(|probe| &probe.failures);
    let (start, later): (Vec<_>, Vec<_>) = failures.partition(|(check, _)| check.name == "driver");
    let first = match (state, start.first()) {
        (Some(mut state), Some((check, _))) => {
            state.finding.cause = format!("{}. {}", state.finding.cause, check.detail);
            Some(state)
        }
        (state, failure) => state.or_else(|| {
            failure.and_then(|(check, failure)| smoke_failed::explain(case, check, failure))
        }),
    };
    let later = later
        .into_iter()
        .filter_map(|(check, failure)| smoke_failed::explain(case, check, failure));
    first
        .into_iter()
        .chain(later)
        .chain(smoke_failed::no_kernel(case))
        .chain(driver_mismatch::nvml(case))
        .collect()
}
