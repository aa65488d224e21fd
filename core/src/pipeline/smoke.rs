//! `cudatrace smoke`.

use super::gpu::Smoke;
use super::judge::{Hearing, Scope};
use super::{InputError, Target};
use crate::model::Report;
use crate::predict::Subject;

/// Runs kernels on the GPUs, and calls the libraries that the Python environment would use.
pub fn smoke(target: &Target, smoke: &Smoke) -> Result<Report, InputError> {
    let system = target.system()?;
    let python = target.python(&system)?;
    let installed = python.iter().flat_map(|python| &python.distributions).map(Subject::installed);
    let subjects = installed.filter(|subject| subject.framework().is_some()).collect();
    let machine = target.survey(&system, &system.files, Vec::from_iter(python), Vec::new());
    let mut hearing = Hearing::new(&system, &system.files, machine, subjects, Scope::Gpu);
    hearing.smoke = Some(smoke);
    let report = hearing.report("smoke", |_| Vec::new(), |_| Vec::new());
    let count = report
        .checks
        .iter()
        .find(|check| check.name == "device" && check.detail.starts_with("the driver has only"));
    match count.zip(smoke.device) {
        Some((check, device)) => Err(InputError::new(
            format!("--device {device}").as_ref(),
            format!("is out of range: {}, counted from 0", check.detail),
        )),
        None => Ok(report),
    }
}
