//! Loads that succeed and are still wrong, and paths that were meant well.

use cudatrace_core::model::Severity;

use super::causes::cure;
use crate::support::Sandbox;

#[test]
fn a_link_from_another_version_is_a_warning_even_if_it_loads() {
    for make in ["ln -s libcublas.so.9.1", "cp cuda/libcublas.so.9.1"] {
        let sandbox = Sandbox::with(&format!(
            "opener main; empty cuda/libcublas.so.9.1; {make} cuda/libcublas.so.9.0"
        ));
        let trace = |name: &str| {
            sandbox.report(&format!("LD_LIBRARY_PATH=$PWD/cuda cudatrace ./main {name}"))
        };
        let outcome = trace("libcublas.so.9.0").expect(&["wrong-soname"]);
        assert_eq!(outcome.report.findings[0].severity, Severity::Warning);
        assert!(
            outcome.fix().starts_with("rm ") && outcome.fix().contains("cudatoolkit=9.0"),
            "{}",
            outcome.fix()
        );
        trace("libcublas.so.9.1").expect(&[]);
        sandbox.build("empty lib/libcublas.so.9.0");
        cure(
            &sandbox,
            "export LD_LIBRARY_PATH=$PWD/cuda:$PWD/lib",
            "./main libcublas.so.9.0",
            "wrong-soname",
        );
    }
}

const CUDNN: &str = r"
    venv env; top=$SITE/nvidia/cudnn/lib
    empty $top/libcudnn.so.9 -Wl,--enable-new-dtags,-rpath,'$ORIGIN'; empty $top/libcudnn_ops.so.9
    installed nvidia-cudnn-cu12 9.1.0.70 nvidia/cudnn/lib/libcudnn{,_ops}.so.9
";
const FRONT: &str =
    "env/bin/python env/lib/python3.11/site-packages/nvidia/cudnn/lib/libcudnn.so.9";

#[test]
fn one_product_from_two_releases_is_mixed_and_from_two_copies_of_one_is_not() {
    let sandbox = Sandbox::with(&format!(
        "{CUDNN} versioned other libcudnn_ops.so.9 9.5.1; versioned same libcudnn_ops.so.9 9.1.0"
    ));
    let program = format!("{FRONT} +libcudnn_ops.so.9");
    let outcome = cure(&sandbox, "export LD_LIBRARY_PATH=$PWD/other", &program, "mixed-versions");
    assert!(outcome.report.findings[0].cause.contains("libcudnn_ops.so.9 (9.5.1)"));
    sandbox.report(&format!("LD_LIBRARY_PATH=$PWD/same cudatrace {program}")).expect(&[]);
}

#[test]
fn an_optional_engine_does_harm_only_if_it_is_found_elsewhere() {
    let sandbox =
        Sandbox::with(&format!("{CUDNN} versioned other libcudnn_engines_tensor_ir.so.9 9.24.0"));
    let trace = |setup: &str| {
        sandbox
            .report(&format!("{setup}\ncudatrace {FRONT} +libcudnn_engines_tensor_ir.so.9 --fail"))
    };
    let outcome = trace("export LD_LIBRARY_PATH=$PWD/other").expect(&["mixed-versions"]);
    trace(&format!("export LD_LIBRARY_PATH=$PWD/other; {}", outcome.fix())).expect(&[]);
}

#[test]
fn a_cudnn_older_than_the_frameworks_is_shadowing_or_too_old() {
    let sandbox = Sandbox::with(
        "venv env; empty $SITE/torch/_C.cpython-311.so; put $SITE/torch/version.py \"cuda = '11.8'\"; installed torch 2.99 torch/_C.cpython-311.so
        echo 'Requires-Dist: nvidia-cudnn-cu11==8.6.0.163' >>$SITE/torch-2.99.dist-info/METADATA
        versioned old libcudnn.so.8 8.1.0; versioned older libcudnn.so.8 8.0.5; versioned new libcudnn.so.8 8.9.7",
    );
    let program = "env/bin/python $PWD/env/lib/python3.11/site-packages/torch/_C.cpython-311.so libcudnn.so.8";
    let outcome =
        cure(&sandbox, "export LD_LIBRARY_PATH=$PWD/old:$PWD/older:$PWD/new", program, "shadowed");
    assert!(
        outcome.report.findings[0]
            .cause
            .contains("version 8.1.0, is older than the 8.6 that torch 2.99 was built with")
    );
    let outcome = sandbox
        .report(&format!("LD_LIBRARY_PATH=$PWD/old cudatrace {program}"))
        .expect(&["library-too-old"]);
    assert!(outcome.fix().contains("nvidia-cudnn-cu11==8.6.*"), "{}", outcome.fix());
}

#[test]
fn a_package_that_falls_back_to_its_cpu_library_is_noticed() {
    let sandbox = Sandbox::with(
        "venv env; empty $SITE/bits/libbits_cpu.so; empty $SITE/bits/libbits_cuda117.so; installed bits 0.37 bits/libbits_{cpu,cuda117}.so",
    );
    let trace = |kind: &str| {
        sandbox.report(&format!(
            "cudatrace env/bin/python $PWD/env/lib/python3.11/site-packages/bits/libbits_{kind}.so"
        ))
    };
    trace("cpu").expect(&["cpu-only-build"]);
    trace("cuda117").expect(&[]);
}

#[test]
fn a_folder_that_was_named_in_the_wrong_place_is_pointed_out() {
    let sandbox = Sandbox::with("opener main; empty cuda/lib64/libcudart.so.11.0");
    for (setup, program, words) in [
        ("PATH=$PATH:$PWD/cuda/lib64", "./main", "is on PATH"),
        ("LD_LIBRARY_PATH=$PWD/cuda/lib64", "env -u LD_LIBRARY_PATH ./main", "was lost on the way"),
        ("SUDO_USER=me CUDA_HOME=$PWD/cuda", "./main", "sudo drops"),
    ] {
        let outcome = sandbox
            .report(&format!("{setup} cudatrace {program} libcudart.so.11.0"))
            .expect(&["not-on-search-path"]);
        assert!(
            outcome.report.findings[0].cause.contains(words),
            "{:?}",
            outcome.report.findings[0]
        );
    }
}

#[test]
fn a_wheel_whose_files_are_gone_is_installed_again() {
    let sandbox = Sandbox::with(
        "venv env; nvidia nvidia-cudnn-cu12 9.1.0.70 cudnn libcudnn.so.9; rm -r $SITE/nvidia",
    );
    let outcome =
        sandbox.report("cudatrace env/bin/python libcudnn.so.9").expect(&["not-installed"]);
    assert!(
        outcome.fix().contains("--force-reinstall")
            && outcome.fix().ends_with("'nvidia-cudnn-cu12==9.1.0.70'")
    );
}

#[test]
fn an_executable_stack_is_foreseen_to_be_refused_from_glibc_2_41() {
    for (glibc, codes) in [("2.41", &["host-runtime"][..]), ("2.40", &[])] {
        let sandbox = Sandbox::with(&format!(
            "for loader in lib64/ld-linux-x86-64.so.2 lib/ld-linux-aarch64.so.1; do put root/$loader 'stable release version {glibc}.    '; done
            SOURCE=$FIXTURES/drivers/enumerating.c lib root/app/libdemo.so -DNVML -nostdlib -z execstack"
        ));
        sandbox.report("cudatrace scan --root root /app/libdemo.so").expect(codes);
    }
}

#[test]
fn a_function_that_the_driver_lacks_means_that_it_is_too_old() {
    let sandbox = Sandbox::with(
        "venv env; empty old/libcuda.so.1; empty new/libcuda.so.1 -DDEFINES=cuTensorMapEncodeTiled
        empty fast.so new/libcuda.so.1 -DUSES=cuTensorMapEncodeTiled",
    );
    let trace = |driver: &str| {
        sandbox.report(&format!("LD_LIBRARY_PATH=$PWD/{driver} cudatrace env/bin/python ./fast.so"))
    };
    let outcome = trace("old").expect(&["driver-too-old"]);
    assert!(outcome.report.findings[0].cause.contains("cuTensorMapEncodeTiled"));
    trace("new").expect(&[]);
}
