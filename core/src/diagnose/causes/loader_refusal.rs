//! The loader refuses a file that is sound. Its own words are the only evidence of why.

use super::Cause;
use crate::action::{Action, PlannedFix};
use crate::diagnose::words::libraries_are;
use crate::diagnose::{Diagnosis, Failures, Remedy};
use crate::evidence::Evidence;
use crate::model::{Code, Fault, Request};

pub(super) const CAUSE: Cause = Cause { of_failures: find, ..Cause::NONE };

fn find<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let is_refused =
        |request: &Request| matches!(request.fault, Some(Fault::Refused | Fault::ExecutableStack));
    let requests = failures
        .select_one_package(evidence, is_refused)
        .or_else(|| failures.select(is_refused))?;
    let summary =
        format!("{} found, and refused by the loader", libraries_are(&requests, "is", "are"));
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
            Remedy::Ready(PlannedFix::new(
                "Let the program start with an executable stack, or upgrade the package",
                [Action::Set(vec![("GLIBC_TUNABLES", "glibc.rtld.execstack=2".into())])],
            )),
        ),
        _ => (
            error
                .unwrap_or("the program did not ask the loader why, and the files show no fault")
                .to_owned(),
            Remedy::Ready(PlannedFix::new(
                "Have the loader explain itself, then run the program again",
                [Action::Set(vec![("LD_DEBUG", "libs".into())])],
            )),
        ),
    };
    Some(
        Diagnosis::of_failures(evidence, Code::HostRuntime, requests, summary, cause)
            .with([remedy]),
    )
}
