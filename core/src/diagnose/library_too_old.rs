//! The library that is found lacks what its user needs, and the machine has no better one.

use super::{Case, Diagnosis, Remedy, Unexplained, complaint, shadowed, subject};
use crate::model::{Code, Fault, FilePath};

pub(super) fn find<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests = unexplained.claim(|request| match request.fault {
        Some(Fault::LacksSymbols { .. }) => true,
        Some(Fault::LacksVersions { .. }) => request.winner().is_none_or(|copy| copy.matches),
        _ => false,
    })?;
    let first = requests[0];
    let user = first.by.as_ref().map(FilePath::name).unwrap_or_default();
    let summary = format!("{} too old for {user}", subject(&requests, "is", "are"));
    let cause = format!(
        "{}. That {} {}, and this machine has no newer one",
        shadowed::how_it_won(first)?,
        first.file_name(),
        complaint(first)
    );
    Some(case.explain(Code::LibraryTooOld, requests, summary, cause).with([Remedy::Upgrade]))
}
