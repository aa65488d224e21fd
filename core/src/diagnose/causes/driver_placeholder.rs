//! A container's runtime mounts the driver over empty files, and an image that was saved from a
//! running container keeps those.

use std::path::Path;

use super::Cause;
use crate::catalog;
use crate::diagnose::{Diagnosis, Failures, Remedy};
use crate::evidence::Evidence;
use crate::host::Presence;
use crate::model::Code;

pub(super) const CAUSE: Cause = Cause { of_failures: find, ..Cause::NONE };

fn find<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let is_empty = |path: &Path| {
        evidence.loader().files.read_start(path, 1).is_ok_and(|start| start.is_empty())
    };
    let is_container = evidence.machine.platform.container
        && evidence.machine.devices.presence != Presence::Absent;
    let requests = failures.select(|it| {
        is_container
            && it.path.as_deref().is_some_and(is_empty)
            && catalog::is_driver(&it.name)
            && it.alternatives().next().is_none()
    })?;
    let cause = format!(
        "{} is empty: it only marks where the host's driver would be mounted",
        requests[0].path.as_ref()?
    );
    let summary = "this container was started without the NVIDIA driver".to_owned();
    Some(
        Diagnosis::of_failures(evidence, Code::ContainerWithoutGpu, requests, summary, cause)
            .with([Remedy::InstallDriver]),
    )
}
