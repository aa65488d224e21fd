//! What the output of nvcc, nvidia-smi and deviceQuery shows by itself.

use crate::catalog::{self, Meaning};
use crate::diagnose::Diagnosis;
use crate::logs::Log;
use crate::model::{Code, Finding, Fix, Severity};

pub(super) fn find<'a>(log: &Log, known: &[Diagnosis]) -> Option<Diagnosis<'a>> {
    let setting = log.host();
    let (toolkit, ceiling) = (setting.toolkit?, setting.ceiling?);
    let is_too_old =
        if toolkit.major < 11 { ceiling < toolkit } else { ceiling.major < toolkit.major };
    let mut finding = if is_too_old {
        let driver = catalog::driver_floor(toolkit)
            .map_or("a newer one".to_owned(), |floor| format!("{floor} or later"));
        let summary = format!("the driver stops at CUDA {ceiling}, and the toolkit is {toolkit}");
        let fixes = vec![Fix::advice(format!(
            "Upgrade the driver to {driver}, or use a toolkit of CUDA {ceiling}"
        ))];
        Finding {
            fixes,
            ..Finding::new(
                Code::DriverTooOld,
                Severity::Error,
                summary,
                "it cannot run what that toolkit builds",
            )
        }
    } else if toolkit != ceiling && known.iter().all(|it| it.finding.code != Code::DriverTooOld) {
        let summary =
            format!("CUDA {ceiling} in the driver and {toolkit} in the toolkit is harmless");
        let cause = "nvidia-smi shows the newest CUDA that the driver supports, and not one that is installed. From CUDA 11, a newer minor runs too, except for its PTX";
        Finding::new(Code::Harmless, Severity::Note, summary, cause)
    } else {
        return None;
    };
    let clues = log
        .meaning(Meaning::Setting)
        .filter(|clue| ["toolkit", "ceiling"].iter().any(|it| clue.get(it).is_some()));
    clues.for_each(|clue| super::cite(&mut finding, clue));
    Some(finding.into())
}
