//! A container has a libcuda of its own, and was given no GPU.

use crate::diagnose::{Diagnosis, Remedy};
use crate::evidence::{DriverUser, Evidence};
use crate::host::Presence;
use crate::model::{Code, Finding, Severity};

pub(super) fn find<'a>(evidence: &'a Evidence<'a>, _: DriverUser) -> Option<Diagnosis<'a>> {
    let (platform, devices) = (&evidence.machine.platform, &evidence.machine.devices);
    let has_own_devices = platform.wsl || platform.jetson;
    let lacks_gpu = devices.lacks_gpu_nodes();
    let cause = "it has no /dev/nvidiactl or no /dev/nvidia0; a container gets those from its host";
    let finding = Finding::new(
        Code::ContainerWithoutGpu,
        Severity::Error,
        "this container was given no GPU",
        cause,
    );
    // Where the host's hardware cannot be seen, the driver's own error is the better account.
    let is_told = devices.presence == Presence::Unknown
        && evidence.probe.as_ref().is_some_and(|it| it.error().is_some());
    (platform.container && lacks_gpu && !has_own_devices && !is_told)
        .then(|| Diagnosis::from(finding).with([Remedy::InstallDriver]))
}
