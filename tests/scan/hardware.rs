//! A package against a GPU and a driver.

use cudatrace_core::model::Severity;

use super::{scan, with_wheels};
use crate::support::{Outcome, Sandbox};

fn built_with(flags: &str) -> Sandbox {
    with_wheels(&format!("package demo 1; empty $PACKAGE/demo/_ext.so {flags}"), &["demo-1"])
}

fn on(sandbox: &Sandbox, machine: &str) -> Outcome {
    scan(sandbox, &format!("{machine} demo-1.whl"))
}

#[test]
fn machine_code_runs_within_its_major() {
    let sandbox = built_with("-DSASS=80");
    assert_eq!(on(&sandbox, "--gpu sm_89").expect(&[]).report.gpu_code[0].sass, ["sm_80"]);
    for gpu in ["sm_75", "12.0"] {
        assert_eq!(
            on(&sandbox, &format!("--gpu {gpu}")).expect(&["gpu-arch-unsupported"]).status,
            Some(1)
        );
    }
    on(&sandbox, "").expect(&[]);
}

#[test]
fn ptx_runs_on_newer_gpus_if_the_driver_knows_its_language() {
    let sandbox = built_with("-DPTX=80");
    assert_eq!(
        on(&sandbox, "--gpu sm_120").expect(&[]).finding("gpu-arch-unsupported").severity,
        Severity::Note
    );
    on(&sandbox, "--gpu sm_75").expect(&["gpu-arch-unsupported"]);
    on(&sandbox, "--gpu sm_90 --driver 550.54.15").expect(&["driver-too-old"]);
}

#[test]
fn a_driver_must_reach_the_floor_of_the_cuda_major() {
    let sandbox = built_with(
        "$(nvidia nvidia-cuda-runtime-cu12 12.4.127 cuda_runtime libcudart.so.12) stubs/libcudart.so.12 -Wl,-rpath,$SITE/nvidia/cuda_runtime/lib",
    );
    assert!(
        on(&sandbox, "--driver 470.82.01").expect(&["driver-too-old"]).report.findings[0]
            .cause
            .contains("525.60.13")
    );
    assert_eq!(on(&sandbox, "--driver 550.54.15").report.findings, []);
    assert_eq!(
        on(&sandbox, "--driver 999.1").report.findings,
        [],
        "newer than our tables is not wrong"
    );
}

#[test]
fn minor_version_compatibility_is_a_note() {
    let script = "package torch 2.99; empty $PACKAGE/torch/_C.so; echo \"cuda: Optional[str] = '12.8'\" > $PACKAGE/torch/version.py";
    let outcome = scan(&with_wheels(script, &["torch-2.99"]), "--driver 535.104.05 torch-2.99.whl")
        .expect(&[]);
    assert!(outcome.finding("driver-too-old").summary.contains("built for CUDA 12.8"));
}
