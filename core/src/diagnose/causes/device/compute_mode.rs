//! An administrator has forbidden programs to use a GPU.

use crate::action::{Action, PlannedFix, User};
use crate::diagnose::Diagnosis;
use crate::evidence::Evidence;
use crate::model::{Code, Severity, prose};

pub(super) fn forbids(evidence: &Evidence, index: u32) -> bool {
    evidence.probe.as_ref().is_some_and(|probe| probe.prohibited.contains(&index))
}

pub(super) fn find<'a>(evidence: &Evidence) -> Option<Diagnosis<'a>> {
    let probe = evidence.probe.as_ref().filter(|probe| !probe.prohibited.is_empty())?;
    let is_every_gpu = probe.prohibited.len() == probe.gpus.len();
    let severity = if is_every_gpu { Severity::Error } else { Severity::Warning };
    let summary =
        format!("the compute mode of GPU {} is prohibited", prose::list(&probe.prohibited));
    let cause =
        "in that mode a GPU is listed, and no program may use it; one that tries gets error 999";
    let mut words = vec!["nvidia-smi", "-c", "DEFAULT"];
    // nvidia-smi numbers the GPUs in its own way, so it is given their addresses.
    let named =
        (0..).zip(&probe.gpus).filter(|(index, _)| is_every_gpu || forbids(evidence, *index));
    let buses: Vec<_> = named.filter_map(|(_, gpu)| gpu.bus.as_deref()).collect();
    let buses = buses.join(",");
    if !buses.is_empty() {
        words.extend(["-i", &buses]);
    }
    let allow = Action::Run(User::Root, words.into_iter().map(str::to_owned).collect());
    let fix = PlannedFix::new("If it is yours to change, allow programs on it", [allow]);
    Some(Diagnosis::new(Code::DeviceNotReady, severity, summary, cause).with_fix(fix))
}
