//! `CUDA_VISIBLE_DEVICES` leaves no GPU to be seen.

use crate::action::{Action, PlannedFix};
use crate::diagnose::Diagnosis;
use crate::evidence::Evidence;
use crate::model::{Code, Finding, Request, Severity, prose};

const VARIABLE: &str = "CUDA_VISIBLE_DEVICES";

pub(super) fn find<'a>(evidence: &'a Evidence<'a>, request: &'a Request) -> Option<Diagnosis<'a>> {
    let process = evidence.process_of(request)?;
    let set_later = process.changed.get(VARIABLE);
    let value = process.final_environment().remove(VARIABLE)?;
    let count = evidence.machine.devices.gpus.len();
    // CUDA reads the list up to the first entry that names no GPU.
    let first = value.split(',').next()?.trim();
    let reason = match first.parse::<usize>() {
        Ok(index) if count > 0 && index >= count => {
            format!("this machine has {}, counted from 0", prose::count(count, "GPU"))
        }
        Ok(_) => return None,
        Err(_) if first.starts_with("GPU-") || first.starts_with("MIG-") => return None,
        Err(_) => "that names no GPU".to_owned(),
    };
    let (source, fix) = match set_later {
        Some(_) => (
            "the program itself sets it to",
            PlannedFix::advice(format!(
                "Take the line that sets {VARIABLE} out of the program, or make it 0"
            )),
        ),
        None => (
            "it is set to",
            PlannedFix::new("Let every GPU be seen", [Action::Unset(vec![VARIABLE.to_owned()])]),
        ),
    };
    let finding = Finding::new(
        Code::DevicesHidden,
        Severity::Error,
        format!("{VARIABLE} hides every GPU"),
        format!("{source} `{value}`, and {reason}"),
    );
    Some(Diagnosis::from(finding).with_fix(fix))
}
