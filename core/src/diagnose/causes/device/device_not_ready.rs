//! The GPU is there and the libraries are right, and the kernel's side is not ready.

use crate::action::{Action, PlannedFix};
use crate::diagnose::Diagnosis;
use crate::evidence::Evidence;
use crate::host::{Devices, Family, Machine, Presence};
use crate::model::{Code, Request, Severity, prose};

pub(super) fn find<'a>(evidence: &'a Evidence<'a>, _: &'a Request) -> Option<Diagnosis<'a>> {
    let Machine { platform, devices, .. } = &evidence.machine;
    if devices.presence != Presence::Present || platform.wsl || platform.jetson {
        return None;
    }
    let is_running = devices.module.is_some() || platform.container;
    let (summary, cause, fix) = if is_running {
        not_serving(&evidence.machine)?
    } else {
        no_module(devices, platform.family)
    };
    Some(Diagnosis::new(Code::DeviceNotReady, Severity::Error, summary, cause).with_fix(fix))
}

fn no_module(devices: &Devices, family: Family) -> (String, String, PlannedFix) {
    let holder = devices
        .gpus
        .iter()
        .filter_map(|gpu| gpu.kernel_driver.as_deref())
        .find(|it| *it != "nvidia");
    let unloaded = "the nvidia kernel module is not loaded".to_owned();
    match (holder, &devices.blacklist) {
        (Some("nouveau"), _) => {
            let rebuild = match family {
                Family::RedHat => "dracut --force",
                Family::Arch => "mkinitcpio -P",
                _ => "update-initramfs -u",
            };
            let command = format!(
                "echo 'blacklist nouveau' | sudo tee /etc/modprobe.d/no-nouveau.conf && sudo \
                 {rebuild}"
            );
            let cause = "that driver has no CUDA, and NVIDIA's cannot load while it holds the card";
            (
                "the GPU is held by nouveau".to_owned(),
                cause.to_owned(),
                PlannedFix::shell("Keep nouveau from loading, then reboot", command),
            )
        }
        (Some(other), _) => (
            format!("the GPU is held by {other}"),
            "it is set aside for a virtual machine or for another driver".to_owned(),
            PlannedFix::advice(format!("Take the GPU out of the settings of {other}, then reboot")),
        ),
        _ if devices.is_powered_off => (
            "the GPU is switched off".to_owned(),
            "a laptop with two GPUs cuts the power to NVIDIA's in its integrated mode".to_owned(),
            PlannedFix::new(
                "Choose the hybrid mode, then reboot",
                (family == Family::Ubuntu)
                    .then(|| Action::Shell("sudo prime-select on-demand".to_owned())),
            ),
        ),
        (_, Some(file)) => (
            unloaded,
            format!("{file} forbids it"),
            PlannedFix::advice("Take the lines about nvidia out of that file, then reboot"),
        ),
        _ if devices.secure_boot => (
            unloaded,
            "Secure Boot is on, and the kernel refuses a module whose key the firmware does \
             not know"
                .to_owned(),
            PlannedFix::shell(
                "Enrol the key that signed it, and confirm that at the next boot; or turn \
                 Secure Boot off",
                match family {
                    Family::Ubuntu => "sudo mokutil --import /var/lib/shim-signed/mok/MOK.der",
                    Family::RedHat => "sudo mokutil --import /etc/pki/akmods/certs/public_key.der",
                    _ => "sudo mokutil --import /var/lib/dkms/mok.pub",
                },
            ),
        ),
        _ => (
            unloaded,
            "it may not have been built for this kernel".to_owned(),
            PlannedFix::shell("Load it, or see why it will not", "sudo modprobe nvidia"),
        ),
    }
}

fn not_serving(machine: &Machine) -> Option<(String, String, PlannedFix)> {
    let (devices, in_container) = (&machine.devices, machine.platform.container);
    // On a host, libcuda has a helper make what is missing.
    if !devices.missing_nodes.is_empty() && (in_container || !devices.has_modprobe_helper) {
        let summary = format!(
            "{} {} missing",
            prose::list(&devices.missing_nodes),
            prose::agree(devices.missing_nodes.len(), "is", "are")
        );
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
        return Some((
            summary,
            cause.to_owned(),
            PlannedFix::shell(what, "sudo nvidia-modprobe -c 0 -u"),
        ));
    }
    let version = devices
        .module
        .as_ref()
        .filter(|_| devices.has_switches && !devices.has_fabric_manager && !in_container)?;
    Some((
        "the fabric manager is not running".to_owned(),
        "these GPUs are joined by NVSwitches, and CUDA does not start until it has set them up"
            .to_owned(),
        PlannedFix::shell(
            format!("Install nvidia-fabricmanager {version}, and start it"),
            "sudo systemctl enable --now nvidia-fabricmanager",
        ),
    ))
}
