//! GPUs and the kernel's driver, from `/proc`, `/sys` and `/dev`.

use std::path::Path;

use crate::files::Files;
use crate::model::{DriverVersion, FilePath, Gpu};

const NVIDIA: &str = "0x10de";

/// Whether the machine has an NVIDIA GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Presence {
    /// It has.
    Present,
    /// Its PCI bus has none, and nothing else tells of one.
    Absent,
    /// Its hardware cannot be seen from here.
    #[default]
    Unknown,
}

/// The kernel's side of CUDA.
#[derive(Clone, Debug, Default)]
pub struct Devices {
    /// Whether there is a GPU.
    pub presence: Presence,
    /// The GPUs that can be named.
    pub gpus: Vec<Gpu>,
    /// The version of the loaded `nvidia` module.
    pub module: Option<DriverVersion>,
}

impl Devices {
    pub(super) fn read(files: &Files) -> Self {
        let bus = files.list("/sys/bus/pci/devices");
        let mut gpus: Vec<Gpu> = bus.iter().filter_map(|device| on_bus(files, device)).collect();
        // A sandbox may show the driver's own list and no bus.
        if gpus.is_empty() {
            let known = files.list("/proc/driver/nvidia/gpus");
            gpus =
                known.iter().map(|folder| gpu(files, folder, Some("nvidia".to_owned()))).collect();
        }
        let signs = ["/dev/nvidiactl", "/etc/nv_tegra_release"];
        let presence = if !gpus.is_empty() || signs.into_iter().any(|sign| files.exists(sign)) {
            Presence::Present
        } else if bus.is_empty() || files.exists("/dev/dxg") {
            Presence::Unknown
        } else {
            Presence::Absent
        };
        Self { presence, gpus, module: module_version(files) }
    }
}

fn on_bus(files: &Files, device: &Path) -> Option<Gpu> {
    let attribute = |name| files.text(device.join(name));
    // Class 0x03 is a display controller, which leaves out a card's audio and NVSwitches.
    let is_gpu = attribute("vendor")?.trim() == NVIDIA && attribute("class")?.starts_with("0x03");
    let driver = files.link_target(&device.join("driver")).map(|it| FilePath::from(it).name());
    is_gpu.then(|| gpu(files, device, driver))
}

fn gpu(files: &Files, folder: &Path, kernel_driver: Option<String>) -> Gpu {
    let bus = FilePath::from(folder).name();
    let facts =
        files.text(format!("/proc/driver/nvidia/gpus/{bus}/information")).unwrap_or_default();
    let name = facts.lines().find_map(|line| line.strip_prefix("Model:")).map(str::trim);
    Gpu { bus: Some(bus), name: name.map(str::to_owned), capability: None, kernel_driver }
}

fn module_version(files: &Files) -> Option<DriverVersion> {
    // The open and the closed module put the version in different columns.
    let sources = ["/sys/module/nvidia/version", "/proc/driver/nvidia/version"];
    sources.into_iter().filter_map(|path| files.text(path)).find_map(|text| {
        let words = text.lines().next()?.split_whitespace();
        words.filter(|word| word.contains('.')).find_map(|word| word.parse().ok())
    })
}
