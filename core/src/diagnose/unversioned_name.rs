//! The caller wants `libX.so`, and the machine has only `libX.so.N`.

use super::{Case, Diagnosis, Remedy, Unexplained, subject};
use crate::model::{Code, Status};

pub(super) fn find<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests = unexplained
        .claim(|it| it.status == Status::Missing && it.alternatives().next().is_some())?;
    let summary = format!("{} asked for without a version number", subject(&requests, "is", "are"));
    let cause = format!(
        "{} is installed, but the plain name {} is a link that only development packages make",
        requests[0].alternatives().next()?.soname,
        requests[0].file_name(),
    );
    Some(case.explain(Code::UnversionedName, requests, summary, cause).with([Remedy::Reach]))
}
