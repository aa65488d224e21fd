//! Failures that healthy programs make, and look-alikes that are real.

use cudatrace_core::model::Status;

use crate::support::{Outcome, Sandbox};

fn trace(build: &str, arguments: &str) -> Outcome {
    let sandbox = Sandbox::with(&format!("opener main; {build}"));
    sandbox.report(&format!("LD_LIBRARY_PATH=$PWD/cuda cudatrace --strict ./main {arguments}"))
}

#[test]
fn a_ladder_of_names_that_ends_in_a_hit_is_a_success() {
    let ladder = "libcudnn_graph.so.9.1.0 libcudnn_graph.so.9.1 /opt/libcudnn_graph.so.9 libcudnn_graph.so.9";
    let outcome = trace("empty cuda/libcudnn_graph.so.9", ladder).expect(&[]);
    assert_eq!(
        (outcome.status, outcome.request("libcudnn_graph.so.9.1").need.may_matter()),
        (Some(0), false)
    );
    outcome.finding("harmless");
    trace("empty cuda/libcublas.so.12", "libcublas.so.13 libcublas.so.12").expect(&[]);
}

#[test]
fn another_callers_version_is_no_recovery() {
    let build = "empty cuda/libcudnn.so.9; empty cuda/libframe.so";
    let outcome =
        trace(build, "libframe.so +libcudnn.so.8 libcudnn.so.9").expect(&["other-version"]);
    assert_eq!(outcome.status, Some(1));
}

#[test]
fn a_ladder_that_fails_is_one_miss() {
    let outcome =
        trace(":", "libcudnn_ops.so.9.1.0 libcudnn_ops.so.9.1 libcudnn_ops.so.9 libcudnn_ops.so");
    assert_eq!(outcome.expect(&["not-installed"]).troubles(), ["libcudnn_ops.so.9"]);
}

#[test]
fn repeats_fold_into_one_request() {
    let outcome = trace(":", &"libcudnn.so.8 ".repeat(72));
    assert_eq!(outcome.report.requests.len(), 1);
    assert_eq!(
        (outcome.report.requests[0].count, outcome.report.requests[0].status),
        (72, Status::Missing)
    );
}

#[test]
fn an_optional_library_is_a_note_unless_something_links_against_it() {
    trace(":", "libnvinfer.so.8.6.1 libcupti.so.12").expect(&[]).finding("harmless");
    let linked = "empty gone/libcupti.so.12; empty cuda/libframe.so gone/*; rm -r gone";
    trace(linked, "libframe.so").expect(&["not-installed"]);
}

#[test]
fn a_load_that_works_after_a_preload_has_recovered() {
    let build = "empty own/libcudart.so.12; empty cuda/libdeps.so own/*";
    trace(build, "libdeps.so own/libcudart.so.12 libdeps.so").expect(&[]);
    trace(build, "libdeps.so own/libcudart.so.12").expect(&["not-on-search-path"]);
}

#[test]
fn a_load_without_cuda_matters_only_if_the_program_fails() {
    let build = "empty gone/libGLlike.so.1; empty cuda/libviewer.so gone/*; rm -r gone";
    assert!(!trace(build, "libviewer.so").expect(&[]).request("libGLlike.so.1").need.may_matter());
    trace(build, "libviewer.so --fail").expect(&["not-installed"]);
}

#[test]
fn a_healthy_run_says_nothing_when_asked_to_be_quiet() {
    let sandbox = Sandbox::with("opener main; empty libcudart.so.12");
    assert_eq!(
        sandbox.text("cudatrace -q ./main ./libcudart.so.12 libnvinfer.so.8 >/dev/null"),
        ""
    );
}
