//! A log is a stream: ten times the size takes ten times as long, and no more memory.

use std::io::Write;

use crate::measure::{megabytes, paired, seconds};
use crate::support::{CUDATRACE, Sandbox};

pub(crate) fn streaming() {
    let sandbox = Sandbox::new();
    for (kind, end) in [("lines", "\n"), ("one line", " ")] {
        let training = format!(
            "2025-03-01 10:00:00 [rank3] step 1200/90000, loss 0.3141, 812 tokens/s on cuda:0{end}"
        );
        let fault = format!("ImportError: libcudnn.so.8: cannot open shared object file{end}");
        let block = training.repeat(1_000_000 / training.len()) + &fault;
        for (name, size) in [("small", 100), ("large", 1000)] {
            let mut file = std::fs::File::create(sandbox.path(name)).unwrap();
            (0..size).for_each(|_| file.write_all(block.as_bytes()).unwrap());
        }
        let explain = |name: &str| {
            let mut command = sandbox.command(CUDATRACE);
            command.args(["explain", "--no-host", name]);
            command
        };
        let pair = paired(3, || seconds(&mut explain("large")), || seconds(&mut explain("small")));
        println!(
            "  {kind:8}: 1 GB {:.2} s, 100 MB {:.2} s, ratio {:.1} (target 10); {} MB and {} MB (target 64)",
            pair.ours,
            pair.yardstick,
            pair.ratio,
            megabytes(&mut explain("large")),
            megabytes(&mut explain("small"))
        );
    }
}
