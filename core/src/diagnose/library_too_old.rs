//! The library that is found lacks what its user needs, and the machine has no better one.

use super::{Case, Diagnosis, Remedy, Unexplained, complaint, shadowed, subject};
use crate::model::{Code, Fault, FilePath};

pub(super) fn find<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests = unexplained.claim(|request| {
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
    let summary = format!("{} too old for {user}", subject(&requests, "is", "are"));
    let cause = format!(
        "{}. That {}{version} {}, and this machine has no newer one",
        shadowed::how_it_won(first)?,
        first.file_name(),
        complaint(first)
    );
    Some(case.explain(Code::LibraryTooOld, requests, summary, cause).with([Remedy::Upgrade]))
}
