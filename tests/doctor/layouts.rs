//! The machines that people really have, each healthy and then broken. cudatrace runs inside them, so
//! their stand-in driver is asked.

use crate::support::{CUDATRACE, Outcome, Sandbox};

/// A machine, and for each command line in it the errors and warnings and some words of the report.
fn judge(machine: &str, cases: &[(&str, &[&str], &str)]) {
    let sandbox = Sandbox::with(&format!(
        "with_torch() {{ venv root/opt/venv; torch \"$@\"; }}
         {machine}
         furnish {CUDATRACE}
         if declare -F afterwards; then afterwards; fi"
    ));
    for (line, codes, words) in cases {
        let line = line.replace("cudatrace", "/bin/cudatrace --format json");
        let output = sandbox.shell(&format!("enter {line}"));
        let outcome = Outcome::new(&output, &output.stdout);
        assert_eq!(outcome.complaints(), *codes, "{line}: {:#?}", outcome.report.findings);
        assert!(outcome.stdout.contains(words), "{line}: {:#?}", outcome.report.findings);
    }
}

macro_rules! layouts {
    ($($name:ident: $machine:literal $cases:tt)*) => {$(
        #[test]
        #[ignore = "needs user namespaces"]
        fn $name() {
            judge($machine, &$cases);
        }
    )*};
}

layouts! {
    native: "healthy; working 550.54.15; with_torch 2.11.0 13.0" [
        ("cudatrace doctor", &["driver-too-old"], "550.54.15"),
    ]
    wsl: "wsl; with_torch 2.11.0 13.0" [
        ("STAND_IN_CUDA=13000 cudatrace doctor", &[], ""),
        ("STAND_IN_CUDA=12040 cudatrace doctor", &["driver-too-old"], "in Windows"),
        ("STAND_IN_CUDA=12040 cudatrace scan /opt/venv", &["driver-too-old"], "in Windows"),
    ]
    wsl_with_a_linux_driver: "wsl; working 535.274.02; with_torch 2.5.1 12.4" [
        ("STAND_IN_CUDA=13000 cudatrace doctor", &[], "installed inside WSL"),
        ("LD_LIBRARY_PATH=${LIB#root} STAND_IN_FAULT=cuInit:100 cudatrace doctor", &["driver-mismatch"], "in place of Windows"),
    ]
    jetpack_6: "jetson R36 540.4.0; with_torch 2.8.0 12.6" [
        ("STAND_IN_CUDA=12060 STAND_IN_ARCH=87 cudatrace doctor", &[], "\"findings\": []"),
        ("STAND_IN_CUDA=11040 STAND_IN_ARCH=87 cudatrace doctor", &["driver-too-old"], "JetPack"),
    ]
    thor: "jetson R38 TempVersion; pci 0000:01:00.0 0x10de 0x030200 nvidia; with_torch 2.11.0 13.0" [
        ("STAND_IN_CUDA=13000 STAND_IN_ARCH=110 cudatrace doctor", &[], ""),
        ("cudatrace doctor --driver 580.00", &[], ""),
        ("cudatrace compat cuda=13.0 driver=580.00", &[], ""),
    ]
    colab: "system ubuntu; module 550.54.15 'Tesla T4'; put root/.dockerenv; working 550.54.15 root/usr/lib64-nvidia" [
        ("LD_LIBRARY_PATH=/usr/lib64-nvidia cudatrace doctor", &[], ""),
        ("LD_LIBRARY_PATH=/opt/mine cudatrace doctor", &["not-on-search-path"], "/usr/lib64-nvidia"),
    ]
    gvisor: "gvisor; working 550.54.15" [
        ("cudatrace doctor", &[], ""),
        ("CUDA_VISIBLE_DEVICES= cudatrace doctor", &["devices-hidden"], "unset CUDA_VISIBLE_DEVICES"),
    ]
    apptainer: "system ubuntu; module 550.54.15; working 550.54.15 root/.singularity.d/libs" [
        ("LD_LIBRARY_PATH=/.singularity.d/libs cudatrace doctor", &[], ""),
        ("LD_LIBRARY_PATH=/opt/mine cudatrace doctor", &["not-on-search-path"], "/.singularity.d/libs"),
    ]
    apptainer_without_its_flag: "system ubuntu; module 550.54.15; mkdir -p root/.singularity.d/libs" [
        ("cudatrace doctor", &["container-without-gpu"], "--nv"),
    ]
    gke: "system ubuntu; module 550.54.15 'NVIDIA L4'; put root/run/secrets/kubernetes.io/token
          searched /usr/local/nvidia/lib64; afterwards() { working 550.54.15 root/usr/local/nvidia/lib64; }" [
        ("LD_LIBRARY_PATH=/usr/local/nvidia/lib64 cudatrace doctor", &[], ""),
        ("cudatrace doctor", &["stale-loader-cache"], "ldconfig"),
    ]
    nixos: "system nixos; module 550.54.15; working 550.54.15 root/run/opengl-driver/lib" [
        ("cudatrace doctor", &[], "Stand-in GPU"),
        ("STAND_IN_FAULT=cuInit:803 cudatrace doctor", &["driver-mismatch"], ""),
    ]
    one_gpu_of_eight: "hgx 550.54.15; put root/.dockerenv; mv root/dev/nvidia{0,3}; working 550.54.15" [
        ("cudatrace doctor", &[], ""),
        ("CUDA_VISIBLE_DEVICES=3 cudatrace doctor", &["devices-hidden"], "has 1 GPU"),
        ("CUDA_VISIBLE_DEVICES=GPU-deadbeef cudatrace doctor", &["devices-hidden"], "without it"),
        ("CUDA_VISIBLE_DEVICES=0,0 cudatrace doctor", &["devices-hidden"], "without it"),
    ]
    a_fabric_manager_that_cannot_be_seen: "hgx 550.54.15; working 550.54.15" [
        ("cudatrace doctor", &[], ""),
        ("cudatrace doctor --root /", &[], ""),
        ("CUDA_VISIBLE_DEVICES= cudatrace doctor", &["devices-hidden"], ""),
        ("STAND_IN_FAULT=cuInit:802 cudatrace doctor", &["device-not-ready"], "fabric"),
    ]
    an_unmarked_container_without_a_gpu: "hgx 550.54.15; rm root/dev/nvidia*" [
        ("cudatrace doctor", &["container-without-gpu"], ""),
    ]
    forward_compatibility_in_the_systems_folder:
        "system ubuntu; module 535.161.08 'NVIDIA A100'; put root/.dockerenv; libcuda 535.161.08
         driver $LIB/libcuda.so.550.54.15; driver root/usr/local/cuda-12.4/compat/libcuda.so.550.54.15" [
        ("cudatrace doctor", &[], ""),
        ("cudatrace doctor --root /", &[], ""),
        ("CUDA_VISIBLE_DEVICES=-1 cudatrace doctor", &["devices-hidden"], ""),
    ]
    forward_compatibility_for_other_branches:
        "system ubuntu; module 550.54.15 'NVIDIA A100'; put root/.dockerenv; working 550.54.15
         compat=root/usr/local/cuda-13.2/compat; driver $compat/libcuda.so.595.45.04; searched ${compat#root}
         echo '{\"driver\":[535,570,580,590,595]}' >>$compat/libcuda.so.595.45.04" [
        ("cudatrace doctor --root /", &["driver-mismatch"], "takes only modules of 535"),
        ("STAND_IN_FAULT=cuInit:803 cudatrace doctor", &["driver-mismatch"], "takes only modules of 535"),
    ]
    a_version_of_two_parts:
        "system ubuntu; module 550.120; nvrm 'aarch64 Kernel Module  550.120  Fri Sep 13 11:01:10 UTC 2024'
         pci 0009:00:00.0 0x10de 0x060400 pcieport; working 550.120" [
        ("cudatrace doctor --root /", &[], "550.120"),
    ]
    a_gpu_that_is_forbidden_full_or_slow: "healthy; working 550.54.15" [
        ("STAND_IN_MODE=2 cudatrace smoke", &["device-not-ready"], "compute mode"),
        ("STAND_IN_MODE=2 cudatrace doctor", &["device-not-ready"], "compute mode"),
        ("STAND_IN_FAULT=cuDevicePrimaryCtxRetain:2 cudatrace smoke", &["device-not-ready"], "memory is full"),
        ("STAND_IN_FAULT=cuInit:hang cudatrace smoke --timeout 1", &["smoke-failed"], "persistence mode"),
    ]
}
