//! NVML's list of the processes that compute on a GPU, which is the one that nvidia-smi shows.

use std::ffi::c_void;
use std::path::Path;
use std::time::{Duration, Instant};

use libloading::Library;

use super::driver::load;
use super::{Failure, Result, call};
use crate::trace;

const NVML: &str = "libnvidia-ml.so.1";
/// The pause between two looks grows with the run.
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const MAX_PROCESSES: u32 = 1024;
/// Each version of the function, with the number of 32-bit words in its `nvmlProcessInfo_t`. That
/// begins with the process id.
const LISTS: [(&str, usize); 3] = [
    ("nvmlDeviceGetComputeRunningProcesses_v3", 6),
    ("nvmlDeviceGetComputeRunningProcesses_v2", 6),
    ("nvmlDeviceGetComputeRunningProcesses", 4),
];

/// Waits until a process that writes to the event log `log_inode` is listed, and gives its id.
pub(super) fn wait_for_traced(folder: &Path, log_inode: u64) -> Result<u32> {
    let nvml = load(folder.join(NVML)).or_else(|_| load(NVML))?;
    let mut count = 0_u32;
    succeed(call!(nvml, "nvmlInit_v2")?)?;
    succeed(call!(nvml, "nvmlDeviceGetCount_v2", &raw mut count => *mut u32)?)?;
    let start = Instant::now();
    loop {
        // In a container the ids may be the host's, so each must be of a process that has a driver.
        let mut listed = (0..count).flat_map(|index| on_gpu(nvml, index).unwrap_or_default());
        if let Some(pid) = listed.find(|pid| trace::is_traced(*pid, log_inode) && has_driver(*pid))
        {
            return Ok(pid);
        }
        std::thread::sleep((start.elapsed() / 50).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}

fn has_driver(pid: u32) -> bool {
    let maps = std::fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    memchr::memmem::find(&maps, b"/libcuda.so").is_some()
}

fn succeed(status: u32) -> Result<()> {
    let failure = || Failure::Library { call: "NVML".to_owned(), status: status.to_string() };
    (status == 0).then_some(()).ok_or_else(failure)
}

fn on_gpu(nvml: &Library, index: u32) -> Result<Vec<u32>> {
    let mut device: *mut c_void = std::ptr::null_mut();
    succeed(
        call!(nvml, "nvmlDeviceGetHandleByIndex_v2", index => u32, &raw mut device => *mut *mut c_void)?,
    )?;
    // There is room for an entry of any version, aligned as it needs.
    let mut entries = vec![0_u64; 8 * MAX_PROCESSES as usize];
    for (name, words) in LISTS {
        let mut count = MAX_PROCESSES;
        if let Ok(status) = call!(nvml, name, device => *mut c_void, &raw mut count => *mut u32, entries.as_mut_ptr() => *mut u64)
        {
            succeed(status)?;
            let firsts = entries.iter().step_by(words / 2).take(count as usize);
            return Ok(firsts
                .filter_map(|word| (word & u64::from(u32::MAX)).try_into().ok())
                .collect());
        }
    }
    Err(Failure::NoFunction(LISTS[0].0.to_owned()))
}
