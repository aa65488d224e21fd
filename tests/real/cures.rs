//! `--fix` and `doctor` on real frameworks. Each sandbox has an empty cache, so each is a first try.

use super::{LIST_GPUS, old_nvjitlink, with_driver};
use crate::support::Sandbox;
use crate::support::inputs::{input, python};

#[test]
#[ignore = "needs the real inputs"]
fn tensorflow_2_16_lists_the_gpu() {
    let line = format!(
        "LD_LIBRARY_PATH=$PWD/driver cudatrace --fix {} {LIST_GPUS}",
        python("tensorflow-2.16.1")
    );
    assert!(with_driver().report(&line).expect(&[]).stdout.contains("GPU:0"));
}

#[test]
#[ignore = "needs the real inputs"]
fn torch_imports_with_the_old_nvjitlink_still_on_the_path() {
    let line = format!(
        "LD_LIBRARY_PATH={} cudatrace --fix {} -c 'import torch'",
        old_nvjitlink(),
        python("torch-2.5.1")
    );
    let outcome = Sandbox::new().report(&line).expect(&["no-driver"]);
    assert_eq!((outcome.status, outcome.report.cure.unwrap().libraries.len()), (Some(0), 1));
}

#[test]
#[ignore = "needs the real inputs"]
fn onnxruntime_gets_as_far_as_no_device_without_preloading() {
    let program = "-c \"import onnxruntime as o, onnxruntime.datasets as d; o.InferenceSession(d.get_example('sigmoid.onnx'), providers=['CUDAExecutionProvider'])\"";
    let run = |option: &str| {
        let line = format!(
            "LD_LIBRARY_PATH={} cudatrace {option} {} {program}",
            input("driver-real/cuda-compat"),
            python("onnxruntime")
        );
        let outcome = Sandbox::new().report(&line);
        (
            format!("{}{}", outcome.stdout, outcome.stderr).contains("CUDA failure 100"),
            outcome.complaints(),
        )
    };
    assert!(!run("").0);
    assert_eq!(run("--fix"), (true, vec!["no-device".to_owned()]));
}

#[test]
#[ignore = "needs the real inputs"]
fn doctor_is_quiet_on_healthy_environments_and_names_the_broken_one() {
    let doctor = |name: &str| {
        Sandbox::new()
            .report(&format!("cudatrace doctor --driver 580.65.06 --python {}", python(name)))
    };
    for name in ["torch-2.1.2", "torch-2.5.1", "torch-2.9.1", "tensorflow-2.19.0", "jax"] {
        doctor(name).expect(&[]);
    }
    doctor("tensorflow-2.16.1").expect(&["not-on-search-path"]);
}
