//! `--save`, `report` and `diff`, and reports in each format.

mod comparing;
mod formats;
mod saving;

use crate::support::Sandbox;

/// `./app libnccl.so.2` works with `good` on its path, and gets an older NCCL from `old`.
fn sandbox() -> Sandbox {
    Sandbox::with(
        "opener app
        for pair in good:2.21.5 old:2.18.1; do
            empty ${pair%:*}/libnccl.so.${pair#*:} -Wl,-soname,libnccl.so.2; ln -s libnccl.so.${pair#*:} ${pair%:*}/libnccl.so.2
        done",
    )
}

/// A shell line's output, without its line breaks.
fn words(sandbox: &Sandbox, line: &str) -> String {
    sandbox.text(line).split_whitespace().collect::<Vec<_>>().join(" ")
}
