//! The GPU is there and the libraries are right, and the kernel's side is not ready.

use crate::action::PlannedFix;
use crate::diagnose::Diagnosis;
use crate::evidence::{DriverUser, Evidence};
use crate::host::{Devices, Family, Machine, Presence};
use crate::model::{Code, Severity, prose};

const UNLOADED: &str = "the nvidia kernel module is not loaded";

fn error<'a>(summary: impl Into<String>, cause: impl Into<String>) -> Diagnosis<'a> {
    Diagnosis::new(Code::DeviceNotReady, Severity::Error, summary, cause)
}

/// The kernel module, or its device files.
pub(super) fn module<'a>(evidence: &'a Evidence<'a>, _: DriverUser) -> Option<Diagnosis<'a>> {
    let Machine { platform, devices, .. } = &evidence.machine;
    if devices.presence != Presence::Present || platform.wsl || platform.jetson {
        None
    } else if devices.is_running || platform.container {
        missing_nodes(devices, platform.container)
    } else {
        Some(held(devices, platform.family).unwrap_or_else(|| unloaded(devices, platform.family)))
    }
}

/// Another driver has the GPU.
fn held<'a>(devices: &Devices, family: Family) -> Option<Diagnosis<'a>> {
    let mut drivers = devices.gpus.iter().filter_map(|gpu| gpu.kernel_driver.as_deref());
    let holder = drivers.find(|driver| *driver != "nvidia")?;
    let summary = format!("the GPU is held by {holder}");
    if holder != "nouveau" {
        let cause = "it is set aside for a virtual machine or for another driver";
        let advice = format!("Take the GPU out of the settings of {holder}, then reboot");
        return Some(error(summary, cause).with_fix(PlannedFix::advice(advice)));
    }
    let rebuild = match family {
        Family::RedHat => "dracut --force",
        Family::Arch => "mkinitcpio -P",
        _ => "update-initramfs -u",
    };
    let command = format!(
        "echo 'blacklist nouveau' | sudo tee /etc/modprobe.d/no-nouveau.conf && sudo {rebuild}"
    );
    let cause = "that driver has no CUDA, and NVIDIA's cannot load while it holds the card";
    let fix = PlannedFix::shell("Keep nouveau from loading, then reboot", command);
    Some(error(summary, cause).with_fix(fix))
}

fn unloaded<'a>(devices: &Devices, family: Family) -> Diagnosis<'a> {
    if devices.is_powered_off {
        let cause = "a laptop with two GPUs cuts the power to NVIDIA's in its integrated mode";
        let summary = "Choose the hybrid mode, then reboot";
        error("the GPU is switched off", cause).with_fix(match family {
            Family::Ubuntu => PlannedFix::shell(summary, "sudo prime-select on-demand"),
            _ => PlannedFix::advice(summary),
        })
    } else if let Some(file) = &devices.blacklist {
        let fix = PlannedFix::advice("Take the lines about nvidia out of that file, then reboot");
        error(UNLOADED, format!("{file} forbids it")).with_fix(fix)
    } else if devices.secure_boot {
        let key = match family {
            Family::Ubuntu => "/var/lib/shim-signed/mok/MOK.der",
            Family::RedHat => "/etc/pki/akmods/certs/public_key.der",
            _ => "/var/lib/dkms/mok.pub",
        };
        let cause = "Secure Boot is on, and the kernel refuses a module whose key the firmware \
                     does not know";
        let summary = "Enrol the key that signed it, and confirm that at the next boot; or turn \
                       Secure Boot off";
        let fix = PlannedFix::shell(summary, format!("sudo mokutil --import {key}"));
        error(UNLOADED, cause).with_fix(fix)
    } else {
        let fix = PlannedFix::shell("Load it, or see why it will not", "sudo modprobe nvidia");
        error(UNLOADED, "it may not have been built for this kernel").with_fix(fix)
    }
}

fn missing_nodes<'a>(devices: &Devices, in_container: bool) -> Option<Diagnosis<'a>> {
    let nodes = &devices.missing_nodes;
    // On a host, libcuda has a helper make what is missing.
    if nodes.is_empty() || devices.has_modprobe_helper && !in_container {
        return None;
    }
    let summary =
        format!("{} {} missing", prose::list(nodes), prose::agree(nodes.len(), "is", "are"));
    let cause = if devices.has_uvm_module {
        "CUDA reaches the kernel through these files"
    } else {
        "the nvidia_uvm module, which CUDA needs and nvidia-smi does not, is not loaded"
    };
    let what = if in_container {
        "On the host, make them, then start the container again"
    } else {
        "Install nvidia-modprobe, and have it make them"
    };
    Some(error(summary, cause).with_fix(PlannedFix::shell(what, "sudo nvidia-modprobe -c 0 -u")))
}

/// The fabric manager of NVSwitches. Its process may be hidden from us, so only the driver's answer
/// makes this an error.
pub(super) fn fabric<'a>(evidence: &'a Evidence<'a>, _: DriverUser) -> Option<Diagnosis<'a>> {
    let Machine { platform, devices, .. } = &evidence.machine;
    if !devices.has_switches || devices.has_fabric_manager || platform.container {
        return None;
    }
    let fix = PlannedFix::shell(
        format!("Install nvidia-fabricmanager {}, and start it", devices.module.as_ref()?),
        "sudo systemctl enable --now nvidia-fabricmanager",
    );
    let (severity, summary) = match evidence.probe {
        Some(_) => (Severity::Error, "the fabric manager is not running"),
        None => (Severity::Warning, "no fabric manager is seen to run"),
    };
    let cause =
        "these GPUs are joined by NVSwitches, and CUDA does not start until it has set them up";
    Some(Diagnosis::new(Code::DeviceNotReady, severity, summary, cause).with_fix(fix))
}
