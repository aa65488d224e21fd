//! The file that the loader finds is no library, and the search stops there.

use super::Cause;
use crate::diagnose::words::{complaint, libraries_are};
use crate::diagnose::{Diagnosis, Failures, Remedy};
use crate::evidence::Evidence;
use crate::model::{Code, Fault};

pub(super) const CAUSE: Cause = Cause { of_failures: find, ..Cause::NONE };

fn find<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let requests =
        failures.select(|request| matches!(request.fault, Some(Fault::Damaged { .. })))?;
    let summary = format!("{} damaged", libraries_are(&requests, "is", "are"));
    let files =
        requests.iter().filter_map(|it| Some(format!("{} {}", it.path.as_ref()?, complaint(it))));
    let files: Vec<String> = files.collect();
    let (cause, remedies) = match requests[0].alternatives().next() {
        Some(sound) => (
            format!("{}, and the loader stops there without trying {}", files[0], sound.path),
            vec![Remedy::DropPathEntries, Remedy::UseRightCopies],
        ),
        None => (files[0].clone(), vec![Remedy::Reinstall]),
    };
    Some(
        Diagnosis::of_failures(evidence, Code::DamagedFile, requests, summary, cause)
            .citing(files)
            .with(remedies),
    )
}
