//! What tracing costs.

use crate::measure::{megabytes, paired, seconds};
use crate::support::inputs::python;
use crate::support::{CUDATRACE, Sandbox};

pub(crate) fn import_torch() {
    let (sandbox, python) = (Sandbox::new(), python("torch-2.5.1"));
    let pair = paired(
        61,
        || seconds(sandbox.command(CUDATRACE).args([&python, "-c", "import torch"])),
        || seconds(sandbox.command(&python).args(["-c", "import torch"])),
    );
    println!(
        "  traced {:.3} s, plain {:.3} s, ratio {:.3} (target 1.05)",
        pair.ours, pair.yardstick, pair.ratio
    );
}

pub(crate) fn per_dlopen() {
    let sandbox = Sandbox::with(
        "SOURCE=$FIXTURES/timed_opens.c exe main -O2
         cc -shared -fPIC -nostartfiles -o one.so $FIXTURES/library.c
         for n in $(seq 0 9999); do cp one.so $n.so; done",
    );
    for (kind, name) in
        [("miss", "libcudnn.so.8"), ("already loaded", "libm.so.6"), ("new library", "./%d.so")]
    {
        for calls in ["1000", "10000"] {
            let time = |words: &[&str]| -> f64 {
                let output =
                    sandbox.command(words[0]).args(&words[1..]).args([calls, name]).output();
                String::from_utf8(output.unwrap().stdout).unwrap().parse().unwrap()
            };
            let pair = paired(9, || time(&[CUDATRACE, "-q", "./main"]), || time(&["./main"]));
            let (added, plain) = ((pair.ours - pair.yardstick) / 1e3, pair.yardstick / 1e3);
            println!(
                "  {kind:14} x {calls:>5}: {added:+6.1} us on {plain:6.1} us, ratio {:.2}",
                pair.ratio
            );
        }
    }
}

/// A program that does nothing but print, to a pipe and to a file.
pub(crate) fn flood() {
    let sandbox =
        Sandbox::with("SOURCE=$FIXTURES/printer.c exe printer -O2; put job.log first last");
    let python = python("python311");
    let blocks = "import os\nblock = b'epoch 3 of the run: loss 0.1234, learning rate 0.0003, all is well\\n' * 1000\nfor _ in range(16_000): os.write(2, block)";
    for (title, rounds, program) in [
        ("C, a line at a time", 5, vec!["./printer", "job.log", "1024"]),
        ("Python, 64 kB at a time", 21, vec![&python, "-c", blocks]),
    ] {
        for sink in ["2>&1 | cat >/dev/null", "2>output"] {
            let time = |tracer: &[&str]| {
                let script = format!("rm -f output; \"$@\" {sink}");
                seconds(
                    sandbox.command("sh").args(["-c", &script, "sh"]).args(tracer).args(&program),
                )
            };
            let pair = paired(rounds, || time(&[CUDATRACE]), || time(&[]));
            println!(
                "  {title:26} {sink:21} plain {:5.2} s, ratio {:.3} (target 1.10)",
                pair.yardstick, pair.ratio
            );
        }
    }
    for size in ["16", "1024"] {
        let peak = megabytes(sandbox.command(CUDATRACE).args(["./printer", "job.log", size]));
        println!("  {size:>4} MB printed: {peak} MB of memory");
    }
}
