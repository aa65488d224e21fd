//! The library that is found lacks what its user needs, and the machine has no better one.

use super::Cause;
use crate::diagnose::words::{complaint, how_it_won, libraries_are};
use crate::diagnose::{Diagnosis, Failures, Remedy};
use crate::evidence::Evidence;
use crate::model::{Code, Fault, FilePath};

pub(super) const CAUSE: Cause = Cause { of_failures: find, ..Cause::NONE };

fn find<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let requests = failures.select_one_package(evidence, |request| {
        matches!(
            request.fault,
            Some(Fault::LacksSymbols { .. } | Fault::LacksVersions { .. } | Fault::Older { .. })
        )
    })?;
    let first = requests[0];
    let user = match &first.fault {
        Some(Fault::Older { user, .. }) => user.clone(),
        _ => first.by.as_ref().map(FilePath::name).unwrap_or_default(),
    };
    let version = first
        .winner()
        .and_then(|copy| copy.version.as_ref())
        .map(|it| format!(", version {it},"))
        .unwrap_or_default();
    let summary = format!("{} too old for {user}", libraries_are(&requests, "is", "are"));
    let cause = format!(
        "{}. That {}{version} {}, and this machine has no newer one",
        how_it_won(first)?,
        first.file_name(),
        complaint(first)
    );
    Some(
        Diagnosis::of_failures(evidence, Code::LibraryTooOld, requests, summary, cause)
            .with([Remedy::Upgrade]),
    )
}
