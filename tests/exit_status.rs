//! `verdict` and `coverage`, and the flags that turn them into an exit status.

use cudatrace_core::model::Verdict;

use crate::support::Sandbox;

#[test]
fn the_flags_decide_the_status_of_every_command_that_judges() {
    let sandbox = Sandbox::with(
        "opener main; venv empty; venv cpu; empty $SITE/torch/_C.so; installed torch 2.5.1 torch/_C.so
         venv gpu; torch 2.5.1 12.4
         cudatrace --save saved ./main libcudnn.so.8 2>/dev/null",
    );
    for (line, status) in [
        ("./main libcudnn.so.8", 0),
        ("--fail-on error ./main libcudnn.so.8", 1),
        ("run --strict --ignore not-installed ./main libcudnn.so.8", 0),
        ("--expect-gpu ./main", 1),
        ("--expect-gpu sh -c 'exit 7'", 7),
        ("--fail-on warning sh -c 'env -i ./main'", 1),
        ("--fail-on warning --ignore no-driver,untraced sh -c 'env -i ./main'", 0),
        ("doctor --driver 550.54.15 --python gpu --expect-gpu", 0),
        ("doctor --driver 550.54.15 --python empty --expect-gpu", 1),
        ("doctor --driver 550.54.15 --python cpu", 0),
        ("doctor --driver 550.54.15 --python cpu --fail-on warning", 1),
        ("doctor --driver 470.82.01 --python gpu --expect-gpu", 1),
        ("doctor --driver 470.82.01 --python gpu --expect-gpu --ignore driver-too-old", 0),
        ("scan --driver 550.54.15 gpu --expect-gpu", 0),
        ("scan --driver 550.54.15 cpu --expect-gpu", 1),
        ("scan main --expect-gpu", 1),
        ("explain --no-host 'CUDA out of memory' --ignore program-error", 0),
        ("explain --no-host 'all is well' --fail-on warning", 1),
        ("compat cuda=13.0 driver=470.82 --ignore driver-too-old", 0),
        ("report saved", 1),
        ("report saved --ignore not-installed", 0),
        ("doctor --ignore no-such-code", 2),
        ("smoke --expect-gpu", 2),
        ("libs --fail-on warning", 2),
    ] {
        let output = sandbox.shell(&format!("cudatrace {line}"));
        assert_eq!(output.status.code(), Some(status), "{line}: {output:?}");
    }
}

#[test]
fn a_report_says_what_it_judged_and_what_it_did_not() {
    let sandbox = Sandbox::with("venv gpu; torch 2.5.1 12.4; put broken.whl text");
    let whole = sandbox.report("cudatrace scan --driver 550.54.15 gpu").expect(&[]).report;
    let torch = &whole.coverage.judged[0];
    assert_eq!(
        (whole.verdict, &*torch.name, torch.version.as_deref()),
        (Some(Verdict::Ok), "torch", Some("2.5.1"))
    );

    let part = sandbox
        .report("cudatrace scan --driver 550.54.15 gpu broken.whl")
        .expect(&["not-judged"])
        .report;
    assert_eq!(
        (part.verdict, &*part.coverage.not_judged[0].name),
        (Some(Verdict::Unknown), "broken.whl")
    );
    for (line, verdict) in [
        ("scan --driver 470.82.01 gpu", Some(Verdict::Problem)),
        ("explain --no-host 'all is well'", Some(Verdict::Unknown)),
        ("compat torch==99.1 cuda=12.4", Some(Verdict::Unknown)),
        ("report $FIXTURES/reports/schema-1-run.json", Some(Verdict::Problem)),
        ("libs", None),
    ] {
        assert_eq!(sandbox.report(&format!("cudatrace {line}")).report.verdict, verdict, "{line}");
    }
}
