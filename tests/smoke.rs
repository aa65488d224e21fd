//! `cudatrace smoke`, against stand-in drivers.

use cudatrace_core::model::CheckResult;
use itertools::Itertools;

use crate::support::{Outcome, Sandbox};

pub(crate) const DRIVER: &str = "
    libraries() { for name in cublas.so.12 cudnn.so.9 nvrtc.so.12; do SOURCE=$FIXTURES/drivers/libraries.c lib driver/lib$name \"$@\"; done; }
    driver driver/libcuda.so.1
";

fn smoke(sandbox: &Sandbox, variables: &str, arguments: &str) -> Outcome {
    sandbox.report(&format!("LD_LIBRARY_PATH=$PWD/driver {variables} cudatrace smoke {arguments}"))
}

/// One letter for each check: passed, failed or not run.
fn ladder(outcome: &Outcome) -> String {
    let letter = |result| match result {
        CheckResult::Passed => 'P',
        CheckResult::Failed => 'F',
        CheckResult::NotRun => '-',
    };
    outcome.report.checks.iter().map(|check| letter(check.result)).collect()
}

#[test]
fn a_driver_that_computes_passes_every_check_on_every_gpu() {
    let sandbox = Sandbox::with(&format!("{DRIVER} libraries"));
    let outcome = smoke(&sandbox, "STAND_IN_GPUS=2", "").expect(&[]);
    assert_eq!((outcome.status, ladder(&outcome).as_str()), (Some(0), "PPPPPPPPPPPPPPP"));
    let names =
        outcome.report.checks.iter().map(|check| check.name.to_string()).unique().collect_vec();
    assert_eq!(names, ["driver", "device", "kernel", "matmul", "bandwidth", "libraries"]);
    assert_eq!(outcome.report.checks[5].detail, "12.4.5 multiplied two matrices");

    let second = smoke(&sandbox, "STAND_IN_GPUS=2", "--device 1");
    assert!(
        second.report.checks.len() == 8
            && second.report.checks[1].detail.starts_with("Stand-in GPU 1, sm_80")
    );
    let text = sandbox.text("LD_LIBRARY_PATH=driver cudatrace smoke --device 3; echo $?");
    assert!(text.contains("--device 3 is out of range") && text.ends_with("2\n"), "{text}");
}

#[test]
fn an_absent_library_is_not_run_and_a_stub_beside_the_driver_is_not_used() {
    let sandbox = Sandbox::with(&format!(
        "{DRIVER} empty stubs/libcuda.so.1 -DDEFINES=cuInit; cp stubs/* driver/libcuda.so"
    ));
    let outcome = smoke(&sandbox, "", "").expect(&[]);
    assert!(ladder(&outcome).starts_with("PPPPP") && outcome.status == Some(0));
}

#[test]
fn saying_yes_is_not_enough() {
    let sandbox = Sandbox::with(&format!("{DRIVER} libraries -DIDLE=1"));
    for (fault, expected) in [
        ("cuLaunchKernel:idle", "PPF-----"),
        ("cuMemcpyDtoDAsync_v2:idle", "PPPPFFFF"),
        ("none", "PPPPPFFF"),
    ] {
        let outcome = smoke(&sandbox, &format!("STAND_IN_FAULT={fault}"), "");
        assert_eq!((ladder(&outcome).as_str(), outcome.status), (expected, Some(1)));
        assert!(outcome.complaints().iter().all(|code| code == "smoke-failed"));
    }
}

#[test]
fn a_driver_error_keeps_its_number_and_name_and_gets_its_cause() {
    let sandbox = Sandbox::with(DRIVER);
    for (fault, code, words) in [
        (
            "cuDevicePrimaryCtxRetain:46",
            "device-not-ready",
            "error 46, CUDA_ERROR_DEVICE_UNAVAILABLE",
        ),
        ("cuInit:802", "device-not-ready", "error 802, CUDA_ERROR_SYSTEM_NOT_READY"),
        ("cuInit:803", "driver-mismatch", "error 803, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
        ("cuInit:804", "driver-mismatch", "error 804, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE"),
        ("cuInit:999", "device-not-ready", "error 999, CUDA_ERROR_UNKNOWN"),
        ("cuInit:34", "stub-driver", "error 34, CUDA_ERROR_STUB_LIBRARY"),
        ("cuInit:4242", "smoke-failed", "error 4242, STAND_IN_ERROR"),
        ("cuLaunchKernel:719", "smoke-failed", "cuLaunchKernel gave error 719"),
        ("cuInit:hang", "smoke-failed", "hung, and was ended after 2 s"),
        ("cuLaunchKernel:crash", "smoke-failed", "crashed with signal 11"),
    ] {
        let timeout = if fault.ends_with("hang") { "--timeout 2" } else { "" };
        let outcome = smoke(&sandbox, &format!("STAND_IN_FAULT={fault}"), timeout).expect(&[code]);
        let finding = outcome.finding(code);
        assert!(format!("{} {}", finding.summary, finding.cause).contains(words), "{finding:?}");
        assert!(outcome.status == Some(1) && ladder(&outcome).ends_with("-----"));
    }
}

#[test]
fn a_missing_function_and_a_library_that_aborts_are_named() {
    let lacking = smoke(
        &Sandbox::with(&format!("{DRIVER} driver driver/libcuda.so.1 -DWITHOUT_LAUNCH")),
        "",
        "",
    );
    assert_eq!(
        lacking.expect(&["smoke-failed"]).report.findings[0].cause,
        "the function cuLaunchKernel is missing"
    );
    let partial = smoke(&Sandbox::with(&format!("{DRIVER} libraries -DPARTIAL")), "", "")
        .expect(&["smoke-failed"]);
    assert_eq!(ladder(&partial), "PPPPPPPF");
    assert!(partial.report.findings[0].cause.contains("Unable to load any of {libcudnn_cnn.so.9}"));
}

#[test]
fn an_old_driver_is_described_and_does_not_pass() {
    let outcome =
        smoke(&Sandbox::with(DRIVER), "STAND_IN_CUDA=11020", "").expect(&["driver-too-old"]);
    assert_eq!((ladder(&outcome).as_str(), outcome.status), ("PP------", Some(1)));
}

#[test]
fn a_passing_kernel_does_not_excuse_a_wheel_without_code_for_the_gpu() {
    let sandbox = Sandbox::with(&format!(
        "{DRIVER} libraries; venv env; package demo 1; empty $PACKAGE/demo/_ext.so -DSASS=80 driver/libcublas.so.12"
    ));
    let scan = |architecture: &str| {
        let line = format!(
            "STAND_IN_ARCH={architecture} LD_LIBRARY_PATH=$PWD/driver cudatrace scan --smoke --python env demo-1.whl"
        );
        sandbox.wheel("demo-1").report(&line)
    };
    assert_eq!(ladder(&scan("86").expect(&[])), "PPPPPPPP");
    assert_eq!(ladder(&scan("120").expect(&["gpu-arch-unsupported"])), "PPPPPPPP");
}
