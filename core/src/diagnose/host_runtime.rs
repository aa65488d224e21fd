//! The file is sound, and this system's C or C++ library will not run it.

use super::{Case, Diagnosis, Remedy, Unexplained, subject};
use crate::model::{Code, Fault, Fix, Request, Version};

const RUNTIME_VERSIONS: &[&str] = &["GLIBC_", "GLIBCXX_", "CXXABI_", "GCC_", "GOMP_", "OMP_"];

/// The newest version of the C or C++ runtime that `request` needs and does not find.
fn newest_lacking(request: &Request) -> Option<&String> {
    let Some(Fault::LacksVersions { versions }) = &request.fault else { return None };
    let runtime =
        versions.iter().filter(|it| RUNTIME_VERSIONS.iter().any(|start| it.starts_with(start)));
    runtime.max_by_key(|version| version.rsplit('_').next().and_then(Version::leading))
}

pub(super) fn old_library<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests = unexplained.claim(|request| newest_lacking(request).is_some())?;
    let first = requests[0];
    let version = newest_lacking(first)?;
    let summary =
        format!("{} too old for {}", subject(&requests, "is", "are"), case.wanted_by(&requests));
    let cause = format!(
        "{} needs {version}, which {} does not have",
        first.by.as_ref()?.name(),
        first.path.as_ref()?
    );
    let remedies = if version.starts_with("GLIBC_") {
        let wanted = version.trim_start_matches("GLIBC_");
        let advice = format!(
            "Use a build for this system's glibc, or a container with glibc {wanted} or later. Do not replace glibc by hand"
        );
        vec![Remedy::Ready(Fix::advice(advice))]
    } else {
        vec![Remedy::Upgrade, Remedy::DropPathEntries, Remedy::Reach]
    };
    Some(case.explain(Code::HostRuntime, requests, summary, cause).with(remedies))
}

/// The loader's own words are the only evidence for these.
pub(super) fn refusal<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests = unexplained
        .claim(|request| matches!(request.fault, Some(Fault::Refused | Fault::ExecutableStack)))?;
    let summary = format!("{} found, and refused by the loader", subject(&requests, "is", "are"));
    let error = requests.iter().find_map(|request| request.error.as_deref());
    let file = error.and_then(|error| error.split(": ").next()).unwrap_or_default().into();
    let predicted = format!("{}: it asks for an executable stack", requests[0].file_name());
    let error = error.or((requests[0].fault == Some(Fault::ExecutableStack)).then_some(&predicted));
    let (cause, remedy) = match error {
        Some(error) if error.contains("static TLS") => {
            (format!("{error}. It must be loaded when the program starts"), Remedy::Preload(file))
        }
        Some(error) if error.contains("executable stack") => (
            format!("{error}. From 2.41, glibc allows that only when a program starts"),
            Remedy::Ready(Fix::command(
                "Let the program start with an executable stack, or upgrade the package",
                "export GLIBC_TUNABLES=glibc.rtld.execstack=2",
            )),
        ),
        _ => (
            error
                .unwrap_or("the program did not ask the loader why, and the files show no fault")
                .to_owned(),
            Remedy::Ready(Fix::command(
                "Have the loader explain itself, then run the program again",
                "export LD_DEBUG=libs",
            )),
        ),
    };
    Some(case.explain(Code::HostRuntime, requests, summary, cause).with([remedy]))
}
