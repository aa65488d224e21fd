//! What tracing costs.

use crate::measure::{paired, seconds};
use crate::support::inputs::python;
use crate::support::{CUDATRACE, Sandbox};

pub(crate) fn import_torch() {
    let (sandbox, python) = (Sandbox::new(), python("torch-2.5.1"));
    let pair = paired(
        21,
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
