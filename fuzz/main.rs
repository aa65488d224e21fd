//! One fuzzer for all parsers. `PARSER` names which; `scripts/fuzz` runs each in turn.
#![no_main]

#[path = "../tests/survival/parsers.rs"]
mod parsers;

use std::sync::LazyLock;

static CHECK: LazyLock<parsers::Check> = LazyLock::new(|| {
    let wanted = std::env::var("PARSER").unwrap_or_default();
    parsers::ALL.iter().find(|(name, _)| *name == wanted).expect("PARSER names a parser").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    CHECK(bytes);
});
