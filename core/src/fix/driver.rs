//! Getting a driver, which depends wholly on the kind of machine.

use crate::action::{Action, PlannedFix};
use crate::catalog;
use crate::host::{Family, Machine, Presence};
use crate::model::{CudaVersion, Request};

pub(super) fn install(machine: &Machine, requests: &[&Request]) -> PlannedFix {
    let platform = &machine.platform;
    let needs_video =
        requests.iter().any(|it| it.name.contains("nvcuvid") || it.name.contains("encode"));
    if machine.devices.presence == Presence::Absent && machine.devices.module.is_none() {
        PlannedFix::shell(
            "Use a machine that has an NVIDIA GPU. If this one should, see whether the card \
             is attached",
            "lspci -nn -d 10de:",
        )
    } else if platform.image {
        PlannedFix::advice(
            "An image gets the driver from its host, so start it with `docker run --gpus \
             all`. With --driver VERSION, it is judged as it will be then",
        )
    } else if platform.wsl {
        PlannedFix::shell(
            "Install NVIDIA's driver in Windows, never a Linux one inside WSL, and then update WSL",
            "wsl.exe --update",
        )
    } else if platform.jetson && !platform.container {
        PlannedFix::shell(
            "Install the driver that belongs to this board's JetPack",
            "sudo apt install nvidia-l4t-cuda",
        )
    } else if platform.family == Family::Nix && !platform.container {
        PlannedFix::advice(
            "Set services.xserver.videoDrivers = [ \"nvidia\" ] and hardware.graphics.enable \
             = true, and rebuild",
        )
    } else if machine.is_container_like() {
        let options = if needs_video { "-e NVIDIA_DRIVER_CAPABILITIES=all " } else { "" };
        PlannedFix::advice(format!(
            "On the host, start the container with `docker run {options}--gpus all`, or with `--nv` for Apptainer. \
             Docker needs the NVIDIA Container Toolkit for that"
        ))
    } else {
        on_host(machine, needs_video)
    }
}

fn on_host(machine: &Machine, needs_video: bool) -> PlannedFix {
    let platform = &machine.platform;
    let branch = machine.devices.module.as_ref().map(crate::model::DriverVersion::branch);
    let packages = match (platform.family, branch) {
        (Family::Ubuntu, None) => {
            return PlannedFix::shell(
                "Install the driver that Ubuntu picks for this GPU, then reboot",
                "sudo ubuntu-drivers install",
            );
        }
        (Family::Ubuntu, Some(branch)) if needs_video => {
            format!("libnvidia-decode-{branch} libnvidia-encode-{branch}")
        }
        (Family::Ubuntu, Some(branch)) => format!("libnvidia-compute-{branch}"),
        (Family::Debian, Some(_)) if needs_video => "libnvcuvid1 libnvidia-encode1".to_owned(),
        (Family::Debian, Some(_)) => "libcuda1 libnvidia-ml1".to_owned(),
        (Family::Debian, None) => "nvidia-driver libcuda1".to_owned(),
        (Family::RedHat, Some(_)) if platform.nvidia_repository => {
            "nvidia-driver-cuda-libs".to_owned()
        }
        (Family::RedHat, None) if platform.nvidia_repository => "cuda-drivers".to_owned(),
        (Family::RedHat, Some(_)) => "xorg-x11-drv-nvidia-cuda-libs".to_owned(),
        (Family::RedHat, None) => "akmod-nvidia xorg-x11-drv-nvidia-cuda".to_owned(),
        (Family::Arch, Some(_)) => "nvidia-utils".to_owned(),
        (Family::Arch, None) => "nvidia-open nvidia-utils".to_owned(),
        (Family::Nix | Family::Other, _) => String::new(),
    };
    let source = match platform.family {
        Family::Debian => " from the non-free section",
        Family::RedHat if !platform.nvidia_repository => " from RPM Fusion",
        _ => "",
    };
    let summary = match branch {
        Some(_) => format!("Install the driver's libraries{source}"),
        None => format!("Install the NVIDIA driver{source}, then reboot"),
    };
    let packages: Vec<String> = packages.split_whitespace().map(str::to_owned).collect();
    PlannedFix::new(summary, Action::system_install(platform, packages))
}

pub(super) fn upgrade(machine: &Machine, cuda: CudaVersion) -> PlannedFix {
    let platform = &machine.platform;
    let wanted = catalog::first_driver(cuda)
        .map(|branch| format!(" to {branch} or later"))
        .unwrap_or_default();
    match platform.family {
        _ if platform.jetson => {
            PlannedFix::advice(format!("Upgrade to a JetPack that has CUDA {}", cuda.major))
        }
        _ if platform.wsl => {
            PlannedFix::advice(format!("Upgrade the NVIDIA driver in Windows{wanted}"))
        }
        _ if platform.container || machine.is_assumed => {
            PlannedFix::advice(format!("Upgrade the host's NVIDIA driver{wanted}"))
        }
        Family::Ubuntu => PlannedFix::shell(
            format!("Upgrade the driver{wanted}, then reboot"),
            "sudo ubuntu-drivers install",
        ),
        _ => PlannedFix::advice(format!("Upgrade the NVIDIA driver{wanted}, then reboot")),
    }
}
