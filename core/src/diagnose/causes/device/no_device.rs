//! The machine has no NVIDIA GPU.

use crate::diagnose::{Diagnosis, Remedy};
use crate::evidence::Evidence;
use crate::host::Presence;
use crate::model::{Code, Finding, Request, Severity};

const NO_DEVICE: u32 = 100;

pub(in crate::diagnose::causes) fn find<'a>(
    evidence: &'a Evidence<'a>,
    _: &'a Request,
) -> Option<Diagnosis<'a>> {
    // Any other error shows that the driver found something, which we could not see.
    let agrees = evidence
        .probe
        .as_ref()
        .and_then(crate::smoke::Probe::error)
        .is_none_or(|code| code == NO_DEVICE);
    let cause = "there is none on its PCI bus, so no driver or library can help";
    let finding =
        Finding::new(Code::NoDevice, Severity::Error, "this machine has no NVIDIA GPU", cause);
    (agrees && evidence.machine.devices.presence == Presence::Absent)
        .then(|| Diagnosis::from(finding).with([Remedy::InstallDriver]))
}
