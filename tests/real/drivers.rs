//! NVIDIA's own driver libraries and compilers, on a machine without a GPU.

use crate::support::inputs::input;
use crate::support::{Sandbox, repository};

#[test]
#[ignore = "needs the real inputs"]
fn smoke_names_no_driver_the_stub_and_no_device() {
    let stub = input("driver-stub/targets/x86_64-linux/lib/stubs/libcuda.so");
    let sandbox = Sandbox::with(&format!("mkdir copy; cp {stub} copy/libcuda.so.1"));
    for (path, code, words) in [
        (String::new(), "no-driver", "libcuda.so.1"),
        (sandbox.path("copy"), "stub-driver", "error 34"),
        (input("driver-real/cuda-compat"), "no-device", "error 100"),
    ] {
        let outcome =
            sandbox.report(&format!("LD_LIBRARY_PATH={path} cudatrace smoke")).expect(&[code]);
        assert!(
            outcome.status == Some(1) && outcome.finding(code).cause.contains(words),
            "{:?}",
            outcome.finding(code)
        );
    }
    sandbox.build(&format!("{} cp {stub} driver/libcuda.so", crate::smoke::DRIVER));
    assert_eq!(
        sandbox.report("LD_LIBRARY_PATH=$PWD/driver cudatrace smoke").expect(&[]).status,
        Some(0)
    );
}

#[test]
#[ignore = "needs the real inputs"]
fn ptxas_assembles_the_kernels_for_its_oldest_and_newest_architectures() {
    let (sandbox, kernels) = (Sandbox::new(), repository("core/src/smoke/kernels.ptx"));
    for (ptxas, architectures) in [
        ("ptxas-11/nvidia/cuda_nvcc/bin/ptxas", "35 90"),
        ("ptxas-13/nvidia/cu13/bin/ptxas", "75 121"),
    ] {
        let (ptxas, kernels) = (input(ptxas), kernels.display());
        sandbox.build(&format!("for sm in {architectures}; do rm -f out; {ptxas} -arch sm_$sm -o out {kernels}; test -s out; done"));
        sandbox.build(&format!("sed 's/3[.]2/6.3/; s/sm_20/sm_75/' {kernels} > later.ptx; {ptxas} -arch sm_90 later.ptx"));
    }
}
