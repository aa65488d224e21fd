//! The odd one out.

use super::{sandbox, words};
use crate::support::Sandbox;

/// Starts ranks 0 to 63 at once, all but rank 9, as `wrapper ./app libnccl.so.2`.
fn job(wrapper: &str) -> String {
    format!(
        "for rank in $(seq 0 63 | grep -vx 9); do
            path=$PWD/good; [ $rank = 5 ] && path=; [ $rank = 7 ] && path=$PWD/old:$path
            RANK=$rank WORLD_SIZE=64 CUDA_VISIBLE_DEVICES=$rank LD_LIBRARY_PATH=$path {wrapper} ./app libnccl.so.2 >/dev/null 2>&1 &
        done; wait"
    )
}

fn check_job(sandbox: &Sandbox) {
    let outcome = sandbox.report("cudatrace report out/");
    let comparison = outcome.report.comparison.as_ref().unwrap();
    let ranks: Vec<_> =
        comparison.groups.iter().map(|group| (group.count, group.ranks[0])).collect();
    assert_eq!((outcome.status, ranks), (Some(1), vec![(1, [5, 5]), (1, [7, 7]), (61, [0, 4])]));
    let cause =
        format!("libnccl.so.2 is missing; its LD_LIBRARY_PATH lacks {}", sandbox.path("good"));
    assert_eq!(comparison.groups[0].gist(), cause);
    assert!(comparison.groups[1].gist().starts_with("libnccl.so.2 loads (2.18.1 in"));
    assert_eq!(outcome.report.findings[0].ranks, [[5, 5]]);
    sandbox.report(&format!("{}\ncudatrace ./app libnccl.so.2", outcome.fix())).expect(&[]);
}

#[test]
fn ranks_that_each_save_a_report_are_grouped_with_the_exception_first() {
    let sandbox = sandbox();
    sandbox.build(&job("cudatrace run --save out"));
    check_job(&sandbox);
    let text = sandbox.text("cudatrace report out");
    assert!(
        text.starts_with("cudatrace: rank 5 on ") && text.contains("rank 9: left no report"),
        "{text}"
    );
    assert!(text.lines().count() <= 24, "{text}");

    let text = words(
        &sandbox,
        "truncate -s 100 out/*-rank3-*; echo junk > out/notes.json; cudatrace report out; echo $?",
    );
    assert!(
        text.contains("is empty or cut short") && text.contains("notes.json is damaged"),
        "{text}"
    );
    assert!(text.contains("ranks 3 and 9: left no report") && text.ends_with(" 2"), "{text}");
}

#[test]
fn the_workers_of_a_traced_launcher_are_told_apart() {
    let sandbox = sandbox();
    std::fs::write(sandbox.path("launch"), job("")).unwrap();
    let text = words(&sandbox, "cudatrace --save out bash launch");
    assert!(text.contains("rank 5 on") && text.contains("in rank 5"), "{text}");
    check_job(&sandbox);
}

#[test]
fn a_diff_leads_with_the_failure_and_its_path_entry_whichever_comes_first() {
    let sandbox = sandbox();
    sandbox.build(
        "CUDA_HOME=/a LD_LIBRARY_PATH=/opt/x:$PWD/good cudatrace --save shell ./app libnccl.so.2
        CUDA_HOME=/b cudatrace --save batch ./app libnccl.so.2 || true",
    );
    for files in ["shell batch", "batch shell"] {
        let text = words(&sandbox, &format!("cudatrace diff {files}; echo $?"));
        let lead = format!(
            "cudatrace: batch differs from shell: libnccl.so.2 is missing; its LD_LIBRARY_PATH lacks {}.",
            sandbox.path("good")
        );
        assert!(
            text.starts_with(&lead) && text.contains("CUDA_HOME - /a + /b") && text.ends_with(" 1"),
            "{text}"
        );
    }
}

#[test]
fn process_ids_and_another_install_prefix_are_no_difference() {
    let sandbox = Sandbox::with(
        "for prefix in one two/deeper; do
            venv $prefix; nvidia nvidia-nccl-cu12 2.21.5 nccl libnccl.so.2; empty $prefix/lib/libcufft.so.11
            VIRTUAL_ENV=$PWD/$prefix LD_LIBRARY_PATH=$SITE/nvidia/nccl/lib:$PWD/$prefix/lib \
                cudatrace --save out-${prefix%/*} $prefix/bin/python libnccl.so.2 libcufft.so.11
        done",
    );
    assert!(
        words(&sandbox, "cudatrace diff out-one out-two; echo $?")
            .ends_with("variables or driver. 0")
    );
    assert!(sandbox.text("cudatrace report out-*").contains("all 2 have the same outcome"));
}

#[test]
fn a_rank_that_only_ended_badly_is_the_exception_and_its_own_gpu_is_not_blamed() {
    let sandbox = sandbox();
    sandbox.shell("for n in 0 1; do RANK=$n WORLD_SIZE=2 CUDA_VISIBLE_DEVICES=$n cudatrace --save out sh -c \"exit $n\"; done");
    let verdict =
        sandbox.report("cudatrace report out").report.comparison.unwrap().verdict().unwrap();
    assert!(
        verdict.starts_with("rank 1 ") && verdict.ends_with("is exit status 1, not exit status 0."),
        "{verdict}"
    );
}

#[test]
fn workers_past_the_first_hundred_are_counted_by_their_twin() {
    let sandbox = crate::support::Sandbox::with("opener app; empty good/libnccl.so.2");
    let job = "for rank in $(seq 0 149); do
        LD_LIBRARY_PATH=$([ $rank = 140 ] && echo good) RANK=$rank WORLD_SIZE=150 ./app libnccl.so.2; done";
    let report = sandbox.report(&format!("cudatrace sh -c '{job}'")).report;
    assert_eq!(report.findings[0].ranks, [[0, 139], [141, 149]]);
    assert_eq!(report.requests.len(), 101);
    let twins = report.processes.iter().filter(|it| it.same_as.is_some() && it.rank.is_some());
    assert_eq!(twins.count(), 49);
    let mut counts: Vec<_> =
        report.comparison.unwrap().groups.iter().map(|group| group.count).collect();
    counts.sort_unstable();
    assert_eq!(counts, [1, 149]);
}
