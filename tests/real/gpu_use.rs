//! Real programs that say why they do not use the GPU, or say nothing.

use cudatrace_core::model::GpuReason;

use crate::run::listening::{Stream, agrees_with_explain};
use crate::support::inputs::{input, python};
use crate::support::{Outcome, Sandbox};

/// A sandbox whose folder `driver` has a stand-in that starts.
fn with_driver() -> Sandbox {
    Sandbox::with("driver driver/libcuda.so.1")
}

fn trace(sandbox: &Sandbox, variables: &str, environment: &str, code: &str) -> Outcome {
    std::fs::write(sandbox.path("job.py"), code).unwrap();
    sandbox.report(&format!(
        "export LD_LIBRARY_PATH=$PWD/driver STAND_IN_CUDA=13020 {variables}; cudatrace --expect-gpu {} job.py",
        python(environment)
    ))
}

fn every_stream(_: usize) -> Vec<Stream> {
    vec![Stream::Terminal, Stream::Pipe, Stream::File]
}

#[test]
#[ignore = "needs the real inputs"]
fn python_is_heard() {
    let code = "import sys; sys.exit(open('job.log').read())";
    agrees_with_explain(&Sandbox::new(), &[&python("python311"), "-c", code], every_stream);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn c_and_cpp_are_heard() {
    let sandbox = Sandbox::with(
        "SOURCE=$FIXTURES/printer.c exe printer -O2 -D_FORTIFY_SOURCE=2
         put streams.cpp '#include <fstream>' '#include <iostream>' \
           'int main() { std::ifstream log(\"job.log\"); for (std::string line; getline(log, line);) std::cerr << line << std::endl; return 1; }'
         c++ -o streams streams.cpp",
    );
    agrees_with_explain(&sandbox, &["./printer", "job.log"], every_stream);
    agrees_with_explain(&sandbox, &["./streams"], every_stream);
}

#[test]
#[ignore = "needs the real inputs"]
fn a_torchaudio_for_another_cuda() {
    // The later release accepts any CUDA of its own major version.
    for (release, codes) in [("2.11.0", &["abi-mismatch"][..]), ("2.11.1", &[])] {
        let path = format!("PYTHONPATH={}", input(&format!("torchaudio-{release}")));
        trace(&with_driver(), &path, "torch-2.16", "import torchaudio").expect(codes);
    }
}

#[test]
#[ignore = "needs the real inputs"]
fn jax_with_a_plugin_of_another_release_or_switched_off() {
    let (sandbox, other) = (with_driver(), format!("PYTHONPATH={}", input("jaxlib-other")));
    let devices = "import jax; print(jax.devices())";
    trace(&sandbox, &other, "jax", "import jax").expect(&["abi-mismatch"]);
    trace(&sandbox, "JAX_PLATFORMS=cpu", "jax", devices)
        .expect(&["gpu-switch"])
        .because(GpuReason::SwitchedOff);
    trace(&sandbox, "", "jax", "import jax").expect(&[]);
}

#[test]
#[ignore = "needs the real inputs"]
fn triton_without_a_c_compiler() {
    let (sandbox, bare) = (with_driver(), "PATH=$(dirname $(command -v cudatrace)):/sbin");
    let code = "from triton.runtime.build import compile_module_from_src as build
build('#include <Python.h>\\nstatic PyModuleDef it = {PyModuleDef_HEAD_INIT, \"it\"};\\nPyMODINIT_FUNC PyInit_it(void) { return PyModule_Create(&it); }', 'it')";
    let broken = trace(&sandbox, bare, "torch-2.16", code).expect(&["compiler-parts"]);
    let cured = trace(
        &sandbox,
        &format!("{bare}; {}", broken.fix()),
        "torch-2.16",
        &format!("{code}; print('built')"),
    );
    assert_eq!(cured.expect(&[]).stdout, "built\n");
}

#[test]
#[ignore = "needs the real inputs"]
fn lightgbms_cpu_build() {
    let train = |device| {
        let code = format!(
            "import lightgbm, numpy; data = numpy.eye(50)\nlightgbm.train({{'device': '{device}'}}, lightgbm.Dataset(data, data[0]), 1)"
        );
        trace(&with_driver(), "", "lightgbm", &code)
    };
    train("cuda").expect(&["cpu-only-build"]).because(GpuReason::BuildWithoutCuda);
    train("cpu").expect(&[]);
}

#[test]
#[ignore = "needs the real inputs"]
fn a_silent_fall_back_on_nvidias_drivers() {
    let sandbox = Sandbox::new();
    for cuda in [12, 13] {
        let nvcc = input(&format!("nvcc-{cuda}/bin/nvcc"));
        sandbox.build(&format!("{nvcc} -o built-by-{cuda} $FIXTURES/falls_back.cu"));
    }
    // This machine has no GPU either, which is the deeper cause.
    for (driver, cuda, codes) in [
        ("driver-470/lib", 12, &["no-device", "driver-too-old"][..]),
        ("driver-470/lib", 13, &["no-device", "driver-too-old"]),
        ("driver-535/lib", 12, &["no-device"]),
        ("driver-535/lib", 13, &["no-device", "driver-too-old"]),
        ("driver-real/cuda-compat", 13, &["no-device"]),
    ] {
        let line =
            format!("LD_LIBRARY_PATH={} cudatrace --expect-gpu ./built-by-{cuda}", input(driver));
        let outcome = sandbox.report(&line).expect(codes).because(GpuReason::DriverRefused);
        assert_eq!((outcome.status, &*outcome.stdout), (Some(1), "42\n"));
    }
}
