//! The file that the loader finds is no library, and the search stops there.

use super::{Case, Diagnosis, Remedy, Unexplained, complaint, subject};
use crate::model::{Code, Fault};

pub(super) fn find<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests =
        unexplained.claim(|request| matches!(request.fault, Some(Fault::Damaged { .. })))?;
    let summary = format!("{} damaged", subject(&requests, "is", "are"));
    let files =
        requests.iter().filter_map(|it| Some(format!("{} {}", it.path.as_ref()?, complaint(it))));
    let files: Vec<String> = files.collect();
    let (cause, remedies) = match requests[0].alternatives().next() {
        Some(sound) => (
            format!("{}, and the loader stops there without trying {}", files[0], sound.path),
            vec![Remedy::DropPathEntries, Remedy::Reach],
        ),
        None => (files[0].clone(), vec![Remedy::Reinstall]),
    };
    Some(case.explain(Code::DamagedFile, requests, summary, cause).citing(files).with(remedies))
}
