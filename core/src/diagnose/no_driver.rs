//! The driver's libraries are not on the machine.

use super::{Case, Diagnosis, Remedy, Unexplained, names};
use crate::catalog;
use crate::host::Presence;
use crate::model::{Code, Status, prose};

pub(super) fn find<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests =
        unexplained.claim(|it| it.status == Status::Missing && catalog::is_driver(&it.name))?;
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
    Some(
        case.explain(Code::NoDriver, requests, summary.to_owned(), cause)
            .with([Remedy::InstallDriver]),
    )
}
