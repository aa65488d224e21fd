//! What each command asks of the driver, and what it makes of the answer.

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;

use super::target::TargetSystem;
use crate::catalog;
use crate::evidence::{Evidence, plain_requests};
use crate::model::{Library, Need, Soname, Status};
use crate::smoke::{Libraries, Probe, Prober};

/// A driver can take this long to start on a large machine that does not keep it running.
pub const TIMEOUT: Duration = Duration::from_secs(30);

/// A request to run kernels.
#[derive(Clone)]
pub struct Smoke {
    /// The one GPU to try, rather than each.
    pub device: Option<u32>,
    /// How long one check may take.
    pub timeout: Duration,
    /// An empty folder of our own.
    pub folder: PathBuf,
}

/// What the driver says of itself and of the GPUs, if `evidence` is of this machine and loads one.
pub(super) fn describe(evidence: &Evidence, system: &TargetSystem) -> Option<Probe> {
    let has_driver =
        evidence.requests.iter().any(|it| it.name == "libcuda.so.1" && it.status == Status::Ok);
    let can_ask = has_driver && system.is_here && !evidence.machine.is_assumed;
    let environment = &evidence.machine.environment_for_driver(evidence.shell);
    can_ask.then(|| Prober { environment, timeout: TIMEOUT }.describe())
}

/// Runs the checks of `smoke`, with the libraries that the requests of `evidence` chose.
pub(super) fn exercise(smoke: &Smoke, evidence: &Evidence) -> Probe {
    let choose = |stem| choose(stem, evidence);
    let libraries =
        Libraries { cublas: choose("cublas"), nvrtc: choose("nvrtc"), cudnn: choose("cudnn") };
    let environment = &evidence.machine.environment_for_driver(evidence.shell);
    let prober = Prober { environment, timeout: smoke.timeout };
    prober.exercise(smoke.device, &libraries, &smoke.folder)
}

/// The copy of a library that is really used, after the others of its product that it needs.
fn choose(stem: &str, evidence: &Evidence) -> Result<Vec<PathBuf>, String> {
    let (loader, machine, requests) = (evidence.loader(), &evidence.machine, &evidence.requests);
    let is_real = |path: &Path| loader.files.bare().exists(path);
    let copies = || {
        machine
            .libraries
            .iter()
            .filter(|it| Soname::family(&it.soname) == stem && it.unusable.is_none())
    };
    let wanted = requests
        .iter()
        .filter(|it| it.family() == stem)
        .min_by_key(|it| (it.need != Need::Required, it.failed()));
    let path = match wanted {
        Some(request) if request.failed() => {
            return Err(format!("{} does not load", request.file_name()));
        }
        Some(request) => request
            .path
            .as_deref()
            .filter(|it| is_real(it))
            .ok_or("it is not installed yet")?
            .to_owned(),
        None => {
            let ceiling = machine.summary.driver_cuda.map(|cuda| cuda.major);
            let suits = |copy: &&Library| {
                copy.cuda.zip(ceiling).is_none_or(|(built, ceiling)| built <= ceiling)
            };
            let newest_first = copies()
                .filter(suits)
                .sorted_by_key(|it| Soname::parse(&it.soname).and_then(|it| it.version))
                .rev()
                .collect_vec();
            let by_loader = |copy: &&Library| {
                plain_requests(loader, evidence.shell, &copy.soname).swap_remove(0).path
            };
            let in_python = || {
                newest_first
                    .iter()
                    .find(|it| machine.python_of(&it.path).is_some())
                    .map(|it| it.path.clone())
            };
            let found = newest_first.iter().find_map(by_loader).or_else(in_python);
            found
                .ok_or(if copies().next().is_some() {
                    "no copy is on the search path"
                } else {
                    "it is not installed"
                })?
                .to_path_buf()
        }
    };
    // The framework's own search path finds these, and the child has none.
    let product = catalog::identify(&format!("lib{stem}.so")).map(|identity| identity.component);
    let is_companion = |name: &str| {
        product.is_some_and(|it| it.companions.iter().any(|it| it == Soname::family(name)))
    };
    let chosen = requests
        .iter()
        .filter(|it| it.status == Status::Ok && is_companion(&it.name))
        .filter_map(|it| it.path.as_ref());
    let beside = machine.libraries.iter().filter(|it| {
        stem != "cudnn" && is_companion(&it.soname) && it.path.parent() == path.parent()
    });
    let companions = chosen
        .chain(beside.map(|copy| &copy.path))
        .unique_by(|it| it.name())
        .map(|it| it.to_path_buf());
    Ok(companions.chain([path.clone()]).collect())
}
