//! What each command asks of the driver, and what it makes of the answer.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;

use crate::host::{Environment, Machine};
use crate::loader::{Loader, ObjectId, Process};
use crate::model::{Basis, Library, Need, Request, Soname, Status};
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

/// What a program with no search path of its own gets for each of `names`.
pub(super) fn plain_requests(
    loader: Loader,
    environment: &Environment,
    names: &[&str],
) -> Vec<Request> {
    let mut requests = Vec::new();
    for name in names {
        let (mut process, _) = Process::start(loader, Path::new("/"), environment, &[]);
        let mut load = process.open(OsStr::new(name), ObjectId::PROGRAM, &[]);
        process.bind(&mut load, |_| false);
        requests.extend(load.steps.iter().map(|step| process.describe(step)));
    }
    for request in &mut requests {
        request.by.take_if(|by| **by == *Path::new("/"));
    }
    requests
}

/// Runs the checks of `smoke`, with the libraries that `requests` chose.
pub(super) fn exercise(
    smoke: &Smoke,
    loader: Loader,
    environment: &Environment,
    machine: &Machine,
    requests: &[Request],
) -> Probe {
    let choose = |stem| choose(stem, loader, environment, machine, requests);
    let libraries =
        Libraries { cublas: choose("cublas"), nvrtc: choose("nvrtc"), cudnn: choose("cudnn") };
    Prober { environment, timeout: smoke.timeout }.exercise(smoke.device, &libraries, &smoke.folder)
}

/// The copy of a library that is really used, after the others of its product that it needs.
fn choose(
    stem: &str,
    loader: Loader,
    environment: &Environment,
    machine: &Machine,
    requests: &[Request],
) -> Result<Vec<PathBuf>, String> {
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
                plain_requests(loader, environment, &[&copy.soname]).swap_remove(0).path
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
    let is_companion = |name: &str| {
        [
            "cublasLt",
            "nvrtc-builtins",
            "cudnn_graph",
            "cudnn_ops",
            "cudnn_ops_infer",
            "cudnn_cnn",
            "cudnn_cnn_infer",
        ]
        .iter()
        .any(|it| it.starts_with(stem) && Soname::family(name) == *it)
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

/// Brings what the driver said into the machine and into the requests for it.
pub(super) fn learn(
    probe: &Probe,
    machine: &mut Machine,
    requests: &mut [Request],
    loader: Loader,
) {
    machine.take_gpus(&probe.gpus);
    machine.summary.driver_cuda = probe.cuda.or(machine.summary.driver_cuda);
    let loaded = probe.library.as_ref().map(|path| loader.files.tidy(path));
    for request in requests.iter_mut().filter(|it| it.by.is_none() && it.name == "libcuda.so.1") {
        if request.path.as_deref() == loaded.as_deref() {
            request.evidence = Basis::Observed;
        }
    }
}
