//! "Never asked for CUDA" is said only of a program that was heard to its end.

use cudatrace_core::model::{GpuReason, Verdict};

use crate::support::Sandbox;

#[track_caller]
fn is_admitted(sandbox: &Sandbox, command: &str, name: &str) {
    let outcome = sandbox.report(&format!("cudatrace {command}")).expect(&["untraced"]);
    let report = outcome.because(GpuReason::NotAllSeen).report;
    assert_eq!(report.verdict, Some(Verdict::Unknown));
    assert!(report.coverage.not_judged.iter().any(|it| it.name == name), "{:?}", report.coverage);
    assert!(report.findings.iter().all(|it| it.code.to_string() != "no-cuda-requests"));
}

#[test]
fn a_child_that_is_still_running_or_has_no_variables_is_named() {
    let sandbox = Sandbox::with("SOURCE=$FIXTURES/gpu_user.c exe user");
    is_admitted(&sandbox, "sh -c './user wait wait wait load >/dev/null 2>&1 &'", "user");
    is_admitted(&sandbox, "bash -c 'mkfifo idle; (read -t 3 <>idle) >/dev/null 2>&1 &'", "bash");
    is_admitted(&sandbox, "sh -c 'env -i ./user load; true'", "user");
    let whole =
        sandbox.report("cudatrace sh -c '/sbin/ldconfig -p >/dev/null; ./user & wait'").expect(&[]);
    whole.finding("no-cuda-requests");
    assert_eq!(whole.report.verdict, Some(Verdict::Ok));
}

#[test]
#[ignore = "needs user namespaces and bubblewrap"]
fn a_child_in_a_namespace_is_named() {
    let sandbox = Sandbox::with("opener main; furnish main; mv root/bin/main root/bin/inner");
    is_admitted(&sandbox, "unshare -Ur ./main libcudnn.so.9", "main");
    is_admitted(&sandbox, "unshare -rpf --mount-proc ./main libcudnn.so.9", "main");
    is_admitted(
        &sandbox,
        "bwrap --ro-bind root / --proc /proc --dev /dev /bin/inner libcudnn.so.9",
        "inner",
    );
}
