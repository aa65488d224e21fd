//! The file is sound, and this system's C or C++ library will not run it.

use super::Cause;
use crate::action::PlannedFix;
use crate::diagnose::words::{libraries_are, wanted_by};
use crate::diagnose::{Diagnosis, Failures, Remedy};
use crate::evidence::Evidence;
use crate::model::{Code, Fault, Request, Version};

pub(super) const CAUSE: Cause = Cause { of_failures: find, ..Cause::NONE };

const RUNTIME_VERSIONS: &[&str] = &["GLIBC_", "GLIBCXX_", "CXXABI_", "GCC_", "GOMP_", "OMP_"];

/// The newest version of the C or C++ runtime that `request` needs and does not find.
fn newest_lacking(request: &Request) -> Option<&String> {
    let Some(Fault::LacksVersions { versions }) = &request.fault else { return None };
    let runtime =
        versions.iter().filter(|it| RUNTIME_VERSIONS.iter().any(|start| it.starts_with(start)));
    runtime.max_by_key(|version| version.rsplit('_').next().and_then(Version::leading))
}

fn find<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let requests =
        failures.select_one_package(evidence, |request| newest_lacking(request).is_some())?;
    let first = requests[0];
    let version = newest_lacking(first)?;
    let summary = format!(
        "{} too old for {}",
        libraries_are(&requests, "is", "are"),
        wanted_by(evidence, &requests)
    );
    let cause = format!(
        "{} needs {version}, which {} does not have",
        first.by.as_ref()?.name(),
        first.path.as_ref()?
    );
    let remedies = if version.starts_with("GLIBC_") {
        let wanted = version.trim_start_matches("GLIBC_");
        let advice = format!(
            "Use a build for this system's glibc, or a container with glibc {wanted} or \
             later. Do not replace glibc by hand"
        );
        vec![Remedy::Ready(PlannedFix::advice(advice))]
    } else {
        vec![Remedy::Upgrade, Remedy::DropPathEntries, Remedy::UseRightCopies]
    };
    Some(
        Diagnosis::of_failures(evidence, Code::HostRuntime, requests, summary, cause)
            .with(remedies),
    )
}
