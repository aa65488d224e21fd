//! `cudatrace scan` on real wheels and environments.

use std::collections::BTreeSet;

use cudatrace_core::model::{Need, Request, Status, Via};
use serde::Deserialize;

use super::{LIST_GPUS, UNREACHABLE, old_nvjitlink, with_driver};
use crate::support::inputs::{input, python, wheel};
use crate::support::{Outcome, Sandbox};

#[derive(Deserialize)]
struct Corpus {
    wheel: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    file: String,
    needed: String,
    opens: String,
    sass: String,
    ptx: String,
}

fn scan(arguments: &str) -> Outcome {
    let environment = if arguments.contains("--python") {
        String::new()
    } else {
        format!("--python {}", input("python311"))
    };
    Sandbox::new().report(&format!("cudatrace scan --driver 580.65.06 {environment} {arguments}"))
}

fn names(outcome: &Outcome, keep: impl Fn(&Request) -> bool) -> BTreeSet<&str> {
    outcome
        .report
        .requests
        .iter()
        .filter(|request| keep(request))
        .map(|request| request.name.as_str())
        .collect()
}

#[test]
#[ignore = "needs the real inputs"]
fn every_wheel_has_its_needs_and_its_gpu_code_read_rightly() {
    let corpus: Corpus = toml::from_str(include_str!("wheels.toml")).unwrap();
    let mut faults = Vec::new();
    for case in corpus.wheel {
        let path = wheel(&case.file);
        let outcome = scan(&format!("--all --thorough {path}"));
        let archive = zip::ZipArchive::new(std::fs::File::open(&path).unwrap()).unwrap();
        let members: Vec<String> =
            archive.file_names().map(|name| name.unwrap().into_owned()).collect();
        let carried = |name: &str| {
            members
                .iter()
                .any(|member| member.rsplit('/').next().unwrap().eq_ignore_ascii_case(name))
        };
        let is_own = |request: &Request| {
            request
                .by
                .as_ref()
                .is_some_and(|by| by.to_string().contains("site-packages") && carried(&by.name()))
        };
        let code = &outcome.report.gpu_code;
        let mut compare = |what: &str, ours: BTreeSet<&str>, theirs: &str| {
            let theirs = theirs.split_whitespace().collect();
            if ours != theirs {
                faults.push(format!(
                    "{}: {what} {:?}",
                    case.file,
                    ours.symmetric_difference(&theirs).collect::<Vec<_>>()
                ));
            }
        };
        compare(
            "needed",
            names(&outcome, |it| it.via == Via::Needed && is_own(it) && !carried(&it.name)),
            &case.needed,
        );
        compare(
            "sass",
            code.iter().flat_map(|it| &it.sass).map(String::as_str).collect(),
            &case.sass,
        );
        compare("ptx", code.iter().flat_map(|it| &it.ptx).map(String::as_str).collect(), &case.ptx);
        // Probes for optional libraries, and for a CUDA that the wheel is not built for, are left out.
        let is_probe = |name: &&str| {
            name.contains("nvinfer")
                || name.contains("cutensor")
                || case.file.starts_with("cupy") && name.ends_with(".13")
        };
        let opened: Vec<&str> =
            case.opens.split_whitespace().filter(|name| !is_probe(name)).collect();
        let is_expected = |it: &Request| it.via == Via::Dlopen && it.need.may_matter();
        compare(
            "opens",
            names(&outcome, |it| is_expected(it) && opened.contains(&&*it.name)),
            &opened.join(" "),
        );
        if case.file.starts_with("tensorflow") && !opened.is_empty() {
            compare(
                "required",
                names(&outcome, |it| is_expected(it) && it.name.starts_with("lib")),
                &opened.join(" "),
            );
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
#[ignore = "needs the real inputs"]
fn predictions_for_other_releases_agree_with_their_traces() {
    let torch = "-c 'import torch; torch.cuda.is_available()'";
    for (name, program) in [
        ("tensorflow-2.13.1", LIST_GPUS),
        ("tensorflow-2.19.0", LIST_GPUS),
        ("torch-2.1.2", torch),
        ("torch-2.9.1", torch),
    ] {
        let sandbox = with_driver();
        let traced = sandbox
            .report(&format!("LD_LIBRARY_PATH=$PWD/driver cudatrace {} {program}", python(name)));
        let scanned =
            sandbox.report(&format!("LD_LIBRARY_PATH=$PWD/driver cudatrace scan {}", input(name)));
        assert_eq!(scanned.troubles(), traced.troubles(), "{name}");
        let required = |outcome: &Outcome| -> BTreeSet<String> {
            // cuDNN opens its parts only when it is used, and a preload by path asks for nothing.
            let is_asked = |it: &Request| {
                it.need == Need::Required
                    && !it.foreseen
                    && !it.name.contains('/')
                    && !it.name.contains("cudnn_")
            };
            names(outcome, is_asked).into_iter().map(str::to_owned).collect()
        };
        let (predicted, seen) = (required(&scanned), required(&traced));
        assert!(
            predicted.is_subset(&seen),
            "{name} does not need {:?}",
            predicted.difference(&seen)
        );
        assert!(
            seen.difference(&predicted).all(|it| scanned.request(it).need == Need::Uncertain),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs the real inputs"]
fn tensorflow_2_16_is_foreseen_to_miss_six_libraries_and_2_15_passes() {
    for target in
        [format!("'{}[and-cuda]'", wheel("tensorflow-2.16.1")), input("tensorflow-2.16.1")]
    {
        assert_eq!(scan(&target).expect(&["not-on-search-path"]).troubles(), UNREACHABLE);
    }
    assert_eq!(
        scan(&format!("'{}[and-cuda]'", wheel("tensorflow-2.15"))).expect(&[]).status,
        Some(0)
    );
    assert!(
        scan(&wheel("tensorflow-2.15"))
            .expect(&["not-installed"])
            .fix()
            .ends_with(".whl[and-cuda]'")
    );
}

#[test]
#[ignore = "needs the real inputs"]
fn healthy_environments_pass() {
    for name in ["torch-2.1.2", "torch-2.5.1", "torch-2.9.1", "tensorflow-2.19.0", "jax"] {
        assert_eq!(
            scan(&format!("--gpu sm_90 {}", input(name))).expect(&[]).status,
            Some(0),
            "{name}"
        );
    }
    for name in ["numpy", "torch-2.16", "torch-1.13", "torch-2.5.1"] {
        scan(&wheel(name)).expect(&[]);
    }
}

#[test]
#[ignore = "needs the real inputs"]
fn an_old_nvjitlink_is_foreseen_to_break_just_the_releases_that_it_breaks() {
    for (name, expected) in
        [("torch-2.5.1", &["shadowed"][..]), ("torch-2.1.2", &[]), ("torch-2.9.1", &[])]
    {
        let path = format!("LD_LIBRARY_PATH={}", old_nvjitlink());
        let imports = Sandbox::new()
            .shell(&format!("{path} {} -c 'import torch'", python(name)))
            .status
            .success();
        assert_eq!(imports, expected.is_empty(), "{name}");
        Sandbox::new()
            .report(&format!("{path} cudatrace scan --driver 580.65.06 {}", input(name)))
            .expect(expected);
    }
}

#[test]
#[ignore = "needs the real inputs"]
fn torch_2_5_has_no_code_for_blackwell() {
    scan(&format!("--gpu sm_120 {}", wheel("torch-2.5.1"))).expect(&["gpu-arch-unsupported"]);
}

#[test]
#[ignore = "needs the real inputs"]
fn torchvision_passes_only_with_its_own_torch() {
    let against_torch = |version: &str| {
        scan(&format!(
            "--python {} {}",
            input("torch-2.5.1"),
            wheel(&format!("torchvision-{version}"))
        ))
    };
    against_torch("0.20.1").expect(&[]);
    // Every symbol that this one uses happens to be there still, so it is only a warning.
    assert_eq!(against_torch("0.19.1").expect(&["abi-mismatch"]).status, Some(0));
    assert_eq!(against_torch("0.21.0").expect(&["abi-mismatch"]).status, Some(1));
}

#[test]
#[ignore = "needs the real inputs"]
fn less_usual_wheels_are_told_what_they_really_need() {
    assert!(scan(&wheel("ctranslate2-4.5")).troubles().contains(&"libcudnn_ops.so.9"));
    assert!(scan(&wheel("ctranslate2-4.4")).troubles().contains(&"libcudnn_ops_infer.so.8"));
    assert!(scan(&wheel("cntk_gpu")).troubles().contains(&"libmpi.so.12"));
    assert!(
        !scan(&wheel("onnxruntime_gpu-1.18"))
            .troubles()
            .iter()
            .any(|name| name.contains("nvinfer"))
    );
    for name in ["bitsandbytes", "torchaudio"] {
        scan(&format!("--python {} {}", input("torch-2.5.1"), wheel(name))).expect(&[]);
    }
    scan(&wheel("faiss_gpu")).expect(&[]);
    let before_wheels = scan(&wheel("tensorflow-2.10.1-cp310-cp310-many"));
    assert!(before_wheels.fix().contains("'nvidia-cublas-cu11==11.10.*'"));
    let windows = scan(&wheel("tensorflow-2.10.1-cp310-cp310-win")).expect(&["not-judged"]);
    let stems = [
        "cublas64_11",
        "cublasLt64_11",
        "cudart64_110",
        "cudnn64_8",
        "cufft64_10",
        "curand64_10",
        "cusolver64_11",
        "cusparse64_11",
        "nvcuda",
    ];
    let listed = names(&windows, |it| it.status == Status::Unknown && it.need == Need::Required);
    assert!(listed.into_iter().eq(stems.map(|stem| format!("{stem}.dll"))));
}
