//! The driver's library and its kernel module are of different versions.

use crate::action::PlannedFix;
use crate::diagnose::words::how_it_won;
use crate::diagnose::{Diagnosis, Remedy};
use crate::evidence::Evidence;
use crate::host::is_compat;
use crate::model::{Code, DriverVersion, Library, Request, Severity, Status};
use crate::smoke::Probe;

const NOT_FORWARD_COMPATIBLE: u32 = 804;

fn version(copy: &Library) -> Option<DriverVersion> {
    copy.version.as_ref()?.to_string().parse().ok()
}

pub(super) fn find<'a>(evidence: &'a Evidence<'a>, request: &'a Request) -> Option<Diagnosis<'a>> {
    let (module, winner) = (evidence.machine.devices.module.as_ref()?, request.winner()?);
    let library = version(winner).filter(|library| library != module)?;
    let is_consumer = evidence
        .machine
        .devices
        .gpus
        .iter()
        .filter_map(|gpu| gpu.name.as_ref())
        .any(|it| it.contains("GeForce"));
    let is_refused = is_consumer
        || evidence.probe.as_ref().and_then(Probe::error) == Some(NOT_FORWARD_COMPATIBLE);
    let reason = match (is_compat(&winner.path), library > *module) {
        (true, true) if !is_refused => return None,
        (true, true) => "It is a forward-compatibility library, which only data-centre GPUs accept",
        (true, false) => {
            "It is a forward-compatibility library, and older than the driver that it would extend"
        }
        (false, _) => "The two must be the same",
    };
    let summary = format!(
        "{} is of driver {library}, and the kernel module is of {module}",
        request.file_name()
    );
    let mut cause = format!("{}. {reason}", how_it_won(request)?);
    let remedies = if request.alternatives().next().is_some() {
        vec![Remedy::DropPathEntries, Remedy::UseRightCopies]
    } else if evidence.machine.platform.container {
        vec![Remedy::Ready(PlannedFix::advice(
            "Take the driver's libraries out of the image; the container runtime brings the host's",
        ))]
    } else {
        cause.push_str(", and the old module stays loaded after an upgrade until the next boot");
        vec![Remedy::Ready(PlannedFix::advice(
            "Reboot. If that does not help, two drivers are installed, and one must go",
        ))]
    };
    Some(
        Diagnosis::of_failures(evidence, Code::DriverMismatch, vec![request], summary, cause)
            .with(remedies),
    )
}

/// CUDA works without NVML, but nvidia-smi and NCCL do not.
pub(super) fn nvml<'a>(evidence: &'a Evidence<'a>) -> Option<Diagnosis<'a>> {
    let loaded = |family| {
        evidence.requests.iter().find(|it| it.family() == family && it.status == Status::Ok)
    };
    let (request, cuda) = (loaded("nvidia-ml")?, loaded("cuda")?);
    let is_alone = find(evidence, cuda).is_none() && !evidence.machine.is_assumed;
    let mut diagnosis = find(evidence, request).filter(|_| is_alone)?;
    diagnosis.finding.severity = Severity::Warning;
    Some(diagnosis)
}
