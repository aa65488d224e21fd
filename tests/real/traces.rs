//! `cudatrace run` on real frameworks.

use cudatrace_core::model::{Basis, OwnerKind, Rule};

use super::{LIST_GPUS, UNREACHABLE, old_nvjitlink, with_driver};
use crate::support::Sandbox;
use crate::support::inputs::python;

#[test]
#[ignore = "needs the real inputs"]
fn tensorflow_2_16_cannot_reach_six_libraries_until_the_fix_is_pasted() {
    let (sandbox, python) = (with_driver(), python("tensorflow-2.16.1"));
    let trace = |fix: &str| {
        sandbox.report(&format!(
            "export LD_LIBRARY_PATH=$PWD/driver\n{fix}\ncudatrace {python} {LIST_GPUS}"
        ))
    };
    let outcome = trace("").expect(&["not-on-search-path"]);
    assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(0), "[]\n"));
    assert_eq!(outcome.troubles(), UNREACHABLE);
    for name in UNREACHABLE {
        let request = outcome.request(name);
        assert_eq!(request.by.as_ref().unwrap().name(), "libtensorflow_framework.so.2");
        assert_eq!(
            (request.evidence, request.available[0].owner.kind),
            (Basis::Observed, OwnerKind::Pip)
        );
    }
    assert_eq!(outcome.request("libcudart.so.12").rule, Some(Rule::Runpath));
    assert!(outcome.report.findings[0].fixes[0].checked);
    assert!(trace(outcome.fix()).expect(&[]).stdout.contains("GPU:0"));
}

#[test]
#[ignore = "needs the real inputs"]
fn torch_is_shadowed_by_an_old_nvjitlink_and_otherwise_lacks_only_a_driver() {
    let (sandbox, python, entry) = (Sandbox::new(), python("torch-2.5.1"), old_nvjitlink());
    let trace = |fix: &str| {
        sandbox.report(&format!(
            "export LD_LIBRARY_PATH={entry}\n{fix}\ncudatrace {python} -c 'import torch'"
        ))
    };
    let outcome = trace("");
    let finding = &outcome.report.findings[0];
    assert_eq!((outcome.status, finding.code.to_string().as_str()), (Some(1), "shadowed"));
    assert_eq!(finding.libraries, ["libnvJitLink.so.12"]);
    for text in [
        &entry,
        "version 12.1.105",
        "__nvJitLinkComplete_12_4",
        "site-packages/nvidia/nvjitlink/lib/libnvJitLink.so.12",
    ] {
        assert!(finding.cause.contains(text), "{}", finding.cause);
    }
    for fix in &finding.fixes {
        assert!(fix.checked);
        assert_eq!(trace(fix.command.as_ref().unwrap()).expect(&["no-driver"]).status, Some(0));
    }
}

#[test]
#[ignore = "needs the real inputs"]
fn torch_with_a_driver_is_quiet_through_cudnns_ladder_of_names() {
    let program = "-c 'import torch, torchvision; print(torch.backends.cudnn.version())'";
    let line = format!("LD_LIBRARY_PATH=$PWD/driver cudatrace {} {program}", python("torch-2.5.1"));
    let outcome = with_driver().report(&line).expect(&[]);
    assert_eq!(outcome.stdout, "90100\n");
    assert!(outcome.request("libcudnn_graph.so.9.1.0").need.harmless().is_some());
}

#[test]
#[ignore = "needs the real inputs"]
fn tensorflow_1_4_has_all_seven_missing_libraries_listed() {
    let outcome = Sandbox::new()
        .report(&format!("cudatrace {} -c 'import tensorflow'", python("tensorflow-1.4.1")));
    let stems = [
        "cublas.so.8.0",
        "cuda.so.1",
        "cudart.so.8.0",
        "cudnn.so.6",
        "cufft.so.8.0",
        "curand.so.8.0",
        "cusolver.so.8.0",
    ];
    assert_eq!(outcome.troubles(), stems.map(|stem| format!("lib{stem}")));
    assert!(!outcome.stderr.contains("libcudnn.so.6: cannot open"));
    assert!(outcome.finding("not-installed").cause.contains("CUDA 8.0 and cuDNN 6"));
}

#[test]
#[ignore = "needs the real inputs"]
fn cupys_probes_are_calm_and_its_real_misses_are_not() {
    let (sandbox, python) = (Sandbox::new(), python("cupy"));
    sandbox.report(&format!("cudatrace {python} -c 'import cupy'")).expect(&[]);
    let text = sandbox.text(&format!("cudatrace {python} -c 'import cupy'"));
    assert!(text.lines().count() <= 5, "{text}");
    let outcome = sandbox.report(&format!("cudatrace {python} -c 'import cupy.cublas'"));
    assert!(outcome.finding("not-installed").libraries.contains(&"libcublasLt.so.12".to_owned()));
    assert!(!outcome.troubles().contains(&"libcublasLt.so.13"));
}
