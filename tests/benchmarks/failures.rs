//! A broken job with many workers, and a broken wheel with many extensions: time in proportion.

use crate::measure::{megabytes, paired, seconds};
use crate::support::{CUDATRACE, Sandbox};

/// The seconds from the end of a job of `size` ranks to the end of its report.
fn report_seconds(sandbox: &Sandbox, size: u32) -> f64 {
    seconds(&mut job(sandbox, size));
    let ended = std::fs::metadata(sandbox.path("ended")).unwrap().modified().unwrap();
    ended.elapsed().unwrap().as_secs_f64()
}

/// Each rank misses two libraries that are off the path, and one that is not installed.
fn job(sandbox: &Sandbox, size: u32) -> std::process::Command {
    let script = format!(
        "for rank in $(seq 0 {}); do RANK=$rank WORLD_SIZE={size} ./app libcudnn.so.9 libcublas.so.12 libcufft.so.11; done; : > ended",
        size - 1
    );
    let mut command = sandbox.command(CUDATRACE);
    command.args(["sh", "-c", &script]);
    command
}

pub(crate) fn processes() {
    let sandbox = Sandbox::with("opener app; empty lib/libcudnn.so.9; empty lib/libcublas.so.12");
    for (small, large) in [(100, 1000), (1000, 10_000)] {
        let pair =
            paired(3, || report_seconds(&sandbox, large), || report_seconds(&sandbox, small));
        println!(
            "  {large} in {:.2} s, {small} in {:.3} s, ratio {:.1} (target 12)",
            pair.ours, pair.yardstick, pair.ratio
        );
    }
    println!("  10,000 take {} MB (target 100)", megabytes(&mut job(&sandbox, 10_000)));
}

pub(crate) fn extensions() {
    let sandbox = Sandbox::with(
        "venv env; empty stubs/libcudnn.so.9; cc -shared -fPIC -o one.so $FIXTURES/library.c -Wl,--no-as-needed stubs/*
        for size in 200 2000; do
            package app $size; mkdir $PACKAGE/app; for n in $(seq $size); do cp one.so $PACKAGE/app/_e$n.so; done
        done",
    );
    sandbox.wheel("app-200").wheel("app-2000");
    let scan = |size: u32| {
        let wheel = format!("app-{size}.whl");
        seconds(
            sandbox.command(CUDATRACE).args(["scan", "--python", "env", "--driver", "580", &wheel]),
        )
    };
    let trace = |size: u32| {
        let paths = (1..=size).map(|number| format!("app-{size}/app/_e{number}.so"));
        seconds(sandbox.command(CUDATRACE).arg("env/bin/python").args(paths))
    };
    for (what, measure) in [("scan", &scan as &dyn Fn(u32) -> f64), ("run", &trace)] {
        let pair = paired(5, || measure(2000), || measure(200));
        println!(
            "  {what}: 2,000 in {:.2} s, 200 in {:.3} s, ratio {:.1} (target 12)",
            pair.ours, pair.yardstick, pair.ratio
        );
    }
}
