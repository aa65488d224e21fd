//! Packages that compile their kernels when they run.

use cudatrace_core::model::{Code, Severity};
use itertools::Itertools;

use crate::support::{Outcome, Sandbox};

/// A PATH with nothing on it but cudatrace, and the folder `bin`.
const BARE: &str = "PATH=$(dirname $(command -v cudatrace)):$PWD/bin";

fn missing(outcome: &Outcome) -> Vec<(&str, Severity)> {
    let findings = outcome.report.findings.iter().filter(|it| it.code == Code::CompilerParts);
    findings.map(|it| (it.summary.rsplit("without ").next().unwrap(), it.severity)).collect_vec()
}

#[test]
fn each_missing_tool_is_a_note_and_a_wheels_nvcc_is_offered() {
    let sandbox = Sandbox::with(
        "venv env; installed flashinfer-python 0.6.0; installed triton 3.4.0
         put env/pyvenv.cfg \"home = $PWD/base/bin\"; put base/bin/python
         put $SITE/nvidia/cu13/bin/nvcc; chmod +x $SITE/nvidia/cu13/bin/nvcc",
    );
    let doctor = |setup: &str| {
        sandbox
            .report(&format!("{BARE}; {setup}\ncudatrace doctor --python env --driver 580.65.06"))
            .expect(&[])
    };
    let bare = doctor("export CUDA_HOME=/nonexistent");
    let all = ["a C compiler", "a C++ compiler", "Python.h", "ninja", "nvcc"];
    assert_eq!(missing(&bare), all.map(|name| (name, Severity::Note)));
    let fix = bare.report.findings.last().unwrap().fixes[0].command.clone().unwrap();
    assert!(fix.contains("nvidia/cu13"), "{fix}");
    sandbox.build("put base/include/python3.11/Python.h; for name in gcc c++ ninja; do put bin/$name; done; chmod +x bin/*");
    assert_eq!(missing(&doctor(&fix)), []);
}

#[test]
fn a_missing_tool_is_an_error_once_the_program_fails_for_it() {
    let sandbox = Sandbox::with(
        "venv env; SOURCE=$FIXTURES/gpu_user.c exe env/bin/python; installed triton 3.4.0",
    );
    let program = "cudatrace env/bin/python 'say:RuntimeError: Failed to find C compiler.' fail";
    let outcome = sandbox.report(&format!("{BARE}; {program}"));
    assert_eq!(missing(&outcome), [("a C compiler", Severity::Error)]);
    assert!(outcome.fix().contains("/usr/bin"), "{}", outcome.fix());
    assert_eq!(missing(&sandbox.report(&format!("{BARE}; cudatrace env/bin/python fail"))), []);
}

#[test]
fn a_ptxas_that_does_not_know_the_gpu_is_a_warning() {
    let sandbox = Sandbox::with(
        "venv env; installed triton 3.1.0
         put $SITE/triton/backends/nvidia/bin/ptxas 'Cuda compilation tools, release 12.4, V12.4.99'",
    );
    let doctor = "cudatrace doctor --python env --driver 580.65.06 --gpu";
    sandbox.report(&format!("{doctor} sm_120")).expect(&["gpu-arch-unsupported"]);
    sandbox.report(&format!("{doctor} sm_90")).expect(&[]);
    sandbox.report(&format!("TRITON_PTXAS_PATH=/opt/ptxas {doctor} sm_120")).expect(&[]);
}
