//! Grouping a job's reports: time in proportion to their number, and memory to their outcomes.

use cudatrace_core::model::Report;

use crate::measure::{megabytes, paired, seconds};
use crate::support::{CUDATRACE, Sandbox, repository};

pub(crate) fn many_reports() {
    let sandbox = Sandbox::new();
    let saved: Report = serde_json::from_slice(
        &std::fs::read(repository("fixtures/reports/schema-1-run.json")).unwrap(),
    )
    .unwrap();
    for (folder, size, outcomes) in
        [("small", 1000, 4), ("large", 10_000, 4), ("varied", 10_000, 400)]
    {
        std::fs::create_dir(sandbox.path(folder)).unwrap();
        for rank in 0..size {
            let mut report = Report { rank: Some(rank), job_size: Some(size), ..saved.clone() };
            report
                .processes
                .iter_mut()
                .for_each(|process| (process.rank, process.job_size) = (None, None));
            report.host.name = Some(format!("node-{}", rank / 8));
            report.host.driver = format!("550.{}", rank.min(outcomes - 1)).parse().ok();
            std::fs::write(
                sandbox.path(&format!("{folder}/{rank}.json")),
                serde_json::to_vec_pretty(&report).unwrap(),
            )
            .unwrap();
        }
    }
    let report = |folder: &str| {
        let mut command = sandbox.command(CUDATRACE);
        command.args(["report", folder]);
        command
    };
    let pair = paired(9, || seconds(&mut report("large")), || seconds(&mut report("small")));
    println!(
        "  10,000 in {:.2} s, 1,000 in {:.3} s, ratio {:.1} (target 10)",
        pair.ours, pair.yardstick, pair.ratio
    );
    for (folder, what) in
        [("small", "1,000 with 4"), ("large", "10,000 with 4"), ("varied", "10,000 with 400")]
    {
        let lines = sandbox.text(&format!("cudatrace report {folder}")).lines().count();
        println!("  {what} outcomes: {} MB, {lines} lines", megabytes(&mut report(folder)));
    }
}
