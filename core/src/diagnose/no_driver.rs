//! The driver's libraries are not on the machine.

use super::{Case, Diagnosis, Remedy, Unexplained, device, names};
use crate::catalog;
use crate::host::Presence;
use crate::model::{Code, Fault, Status, prose};

pub(super) fn find<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests =
        unexplained.claim(|it| it.status == Status::Missing && catalog::is_driver(&it.name))?;
    if let Some(no_device) =
        device::no_device::find(case, requests[0]).filter(|_| case.is_about_machine)
    {
        return Some(no_device);
    }
    let machine = case.machine;
    let missing = prose::list(names(&requests));
    let has_libcuda =
        case.requests.iter().any(|it| it.status == Status::Ok && it.file_name() == "libcuda.so.1");
    let (summary, reason) = match (&machine.devices.module, machine.devices.presence) {
        _ if has_libcuda => {
            ("a part of the NVIDIA driver is missing", "the rest of it is installed")
        }
        (None, Presence::Absent) => (
            "this machine has no NVIDIA driver, and no NVIDIA GPU",
            "the PCI bus has no NVIDIA GPU for a driver to serve",
        ),
        _ if machine.platform.wsl => {
            ("WSL has no NVIDIA driver from Windows", "under WSL, Windows provides it")
        }
        _ if machine.platform.container => (
            "this container was started without the NVIDIA driver",
            "a container gets it from its host",
        ),
        (Some(_), _) => {
            ("the NVIDIA driver's libraries are not installed", "only its kernel module is here")
        }
        (None, _) => {
            ("the NVIDIA driver is not installed", "no pip, conda or toolkit package can supply it")
        }
    };
    let verb = prose::agree(names(&requests).len(), "comes", "come");
    let cause = format!("{missing} {verb} with the driver, and {reason}");
    let is_container = machine.platform.container && machine.devices.presence != Presence::Absent;
    let code = if is_container { Code::ContainerWithoutGpu } else { Code::NoDriver };
    Some(case.explain(code, requests, summary.to_owned(), cause).with([Remedy::InstallDriver]))
}

/// A container's runtime mounts the driver over empty files, and an image that was saved from a
/// running container keeps those.
pub(super) fn placeholder<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let is_empty = Some(Fault::Damaged { reason: crate::binary::BinaryError::Empty.to_string() });
    let is_container =
        case.machine.platform.container && case.machine.devices.presence != Presence::Absent;
    let requests = unexplained.claim(|it| {
        is_container
            && it.fault == is_empty
            && catalog::is_driver(&it.name)
            && it.alternatives().next().is_none()
    })?;
    let cause = format!(
        "{} is empty: it only marks where the host's driver would be mounted",
        requests[0].path.as_ref()?
    );
    let summary = "this container was started without the NVIDIA driver".to_owned();
    Some(
        case.explain(Code::ContainerWithoutGpu, requests, summary, cause)
            .with([Remedy::InstallDriver]),
    )
}
