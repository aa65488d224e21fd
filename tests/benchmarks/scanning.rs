//! A scan beside the least that reading a wheel can cost, and beside its nearest peer.

use crate::measure::{megabytes, paired, seconds};
use crate::support::inputs::{input, python, wheel};
use crate::support::{CUDATRACE, Sandbox};

const WHEELS: [&str; 2] = ["tensorflow-2.15", "torch-2.5.1"];

pub(crate) fn wheels() {
    let (sandbox, python) = (Sandbox::new(), python("python311"));
    let manners = [(None, "0.20 for TensorFlow"), (Some("--thorough"), "0.50")];
    for (name, (manner, target)) in itertools::iproduct!(WHEELS, manners) {
        let path = wheel(name);
        let scan = || {
            let _ = std::fs::remove_dir_all(sandbox.path(".cache"));
            let mut command = sandbox.command(CUDATRACE);
            command.args(["scan", "--python", &python, &path]).args(manner);
            command
        };
        let pair = paired(
            5,
            || seconds(&mut scan()),
            || seconds(sandbox.command(&python).args(["-m", "zipfile", "-t", &path])),
        );
        println!(
            "  {name}, {}: {:.2} s, zipfile -t {:.2} s, ratio {:.2} (target {target}); {} MB (target 256)",
            manner.unwrap_or("cold cache"),
            pair.ours,
            pair.yardstick,
            pair.ratio,
            megabytes(&mut scan())
        );
    }
}

pub(crate) fn auditwheel() {
    let sandbox = Sandbox::new();
    for name in WHEELS {
        let time = seconds(
            sandbox.command(&input("auditwheel/bin/auditwheel")).args(["show", &wheel(name)]),
        );
        println!("  {name}: auditwheel show {time:.1} s");
    }
}

pub(crate) fn doctor() {
    let (sandbox, python) = (Sandbox::new(), python("torch-2.5.1"));
    let pair = paired(
        7,
        || seconds(sandbox.command(CUDATRACE).args(["doctor", "--python", &python])),
        || seconds(sandbox.command(&python).args(["-m", "torch.utils.collect_env"])),
    );
    println!(
        "  doctor {:.3} s, collect_env {:.2} s, ratio {:.3} (target 0.25)",
        pair.ours, pair.yardstick, pair.ratio
    );
}
