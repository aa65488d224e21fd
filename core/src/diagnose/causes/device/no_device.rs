//! The machine has no NVIDIA GPU.

use crate::diagnose::{Diagnosis, Remedy};
use crate::evidence::Evidence;
use crate::host::Presence;
use crate::model::{Code, Severity};

pub(in crate::diagnose::causes) fn find<'a>(evidence: &Evidence) -> Option<Diagnosis<'a>> {
    if evidence.machine.devices.presence != Presence::Absent {
        return None;
    }
    let summary = "this machine has no NVIDIA GPU";
    let cause = "there is none on its PCI bus, so no driver or library can help";
    Some(
        Diagnosis::new(Code::NoDevice, Severity::Error, summary, cause)
            .with([Remedy::InstallDriver]),
    )
}
