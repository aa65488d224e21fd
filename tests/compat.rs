//! `cudatrace compat`.

use itertools::Itertools;

use crate::support::Sandbox;

#[test]
fn one_term_is_described() {
    let sandbox = Sandbox::new();
    for (term, says) in [
        (
            "libcudnn.so.6",
            &["cuDNN 6", "a newer one will not do", "side by side", "tensorflow 1.3 to 1.4"][..],
        ),
        ("cudart64_110.dll", &["CUDA 11", "libcudart.so.11.0"]),
        (
            "cuda=11.6",
            &["11.6.1: 510.47.03 on Linux and 511.65 on Windows", "450.80.02", "up to 11", "sm_86"],
        ),
        ("driver=510.47", &["up to 11.6 in full", "up to 11.8 by minor-version"]),
        ("tensorflow==1.4", &["CUDA 8.0, cuDNN 6"]),
        ("sm_50", &["Maxwell", "to 12.9", "branch for it is 580", "(unconfirmed)"]),
        ("RTX 4090", &["sm_89"]),
        ("torch==3.1", &["may be newer"]),
    ] {
        let page = sandbox.text(&format!("cudatrace compat {term}")).split_whitespace().join(" ");
        assert!(says.iter().all(|words| page.contains(words)), "{term}: {page}");
    }
}

#[test]
fn terms_that_do_not_fit_get_a_nearest_set_that_does() {
    let sandbox = Sandbox::new();
    for (terms, code, nearest) in [
        ("torch==2.5 RTX 5090", "gpu-arch-unsupported", "torch==2.7 sm_120"),
        ("torch==2.9 driver=470.82 gtx 1080", "driver-too-old", "torch==2.7 driver=470.82 sm_61"),
        ("cuda 12.4 gcc=14", "compiler-parts", "cuda=12.8 gcc=14"),
        ("tensorflow==2.15 cudnn=9", "other-version", "tensorflow==2.18 cudnn=9"),
    ] {
        let outcome = sandbox.report(&format!("cudatrace compat {terms}")).expect(&[code]);
        assert!(outcome.report.findings[0].fixes[0].summary.contains(nearest), "{terms}");
        assert_eq!(
            sandbox.report(&format!("cudatrace compat {nearest}")).expect(&[]).status,
            Some(0)
        );
    }
    assert_eq!(sandbox.report("cudatrace compat jax 4090").report.targets, ["jax", "sm_89"]);
    assert!(sandbox.text("cudatrace compat torch==3.1 sm_80").contains("cannot all be judged"));
    assert_eq!(
        sandbox.report("cudatrace compat H100 470.82.01").report.targets,
        ["sm_90", "driver=470.82.01"]
    );
    sandbox
        .report("cudatrace compat torch==2.5.1 tensorflow==2.16.1 cuda=12.4")
        .expect(&["other-version"]);
    for terms in ["nonsense", "'torch>=2.5' sm_120", "RTX 4090 11.8"] {
        assert!(
            sandbox.text(&format!("cudatrace compat {terms}; echo $?")).ends_with("\n2\n"),
            "{terms}"
        );
    }
}

#[test]
fn whole_answers_stay_as_they_are() {
    let sandbox = Sandbox::new();
    for (name, terms) in [
        ("library", "libcudnn.so.6"),
        ("toolkit-library", "libcublas.so.12"),
        ("old-library", "libcublas.so.9.0"),
        ("toolkit", "cuda=11.8"),
        ("driver", "driver=535.104.05"),
        ("gpu", "sm_61"),
        ("framework", "cupy-cuda12x"),
        ("fit", "pytorch==2.5 driver=535.104.05 sm_80"),
        ("old-driver", "driver=450.51.05 cuda=11.8"),
        ("new-gpu", "torch==2.5 'RTX 5090' driver=550.54.15"),
        ("gcc", "cuda=11.6 gcc=13"),
        ("cudnn", "tf==2.15 cudnn=9.1 torch==2.5"),
        ("unknown", "torch==9.0 sm_80"),
    ] {
        sandbox.report(&format!("cudatrace compat {terms}"));
        crate::support::snapshot::assert_committed(&sandbox, &format!("compat-{name}"));
    }
}
