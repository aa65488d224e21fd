//! Whole reports, as text and as JSON, held to what they were.
//!
//! Those that do not depend on the machine are in `tests/snapshots`. The rest are recorded on the
//! developer's own machine, before a change that must not alter them: see `scripts/snapshots`.

use std::cell::Cell;

use super::{Sandbox, repository};

/// Holds the report in the sandbox's `report.json` to the committed snapshot `name`.
pub(crate) fn assert_committed(sandbox: &Sandbox, name: &str) {
    assert_in(repository("tests/snapshots"), sandbox, name);
}

/// Holds it to the developer's own snapshot, if those are in use.
pub(super) fn assert_local(sandbox: &Sandbox) {
    thread_local!(static COUNT: Cell<u32> = const { Cell::new(0) });
    let Some(folder) = std::env::var_os("CUDATRACE_SNAPSHOTS") else { return };
    let test = std::thread::current().name().unwrap().replace("::", "-");
    assert_in(folder.into(), sandbox, &format!("{test}-{}", COUNT.replace(COUNT.get() + 1)));
}

fn assert_in(folder: std::path::PathBuf, sandbox: &Sandbox, name: &str) {
    let text = sandbox.text("cudatrace report -v report.json; echo; cat report.json");
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path(folder);
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    for (pattern, replacement) in [
        (regex::escape(sandbox.root().to_str().unwrap()).as_str(), "[SANDBOX]"),
        (r"127\.0\.0\.1:\d+", "[SERVER]"),
        (r#""(pid|parent|process)": \d+"#, r#""$1": [ID]"#),
        (r"([Pp]rocess(es)?|pid) +\d+", "$1 [ID]"),
        (r"links/[0-9a-f]{16}", "links/[HASH]"),
        (r#"(?m)^.*(GB/s|GFLOP/s).*$|^ +"\d+\.\d\d"$"#, "[MEASURED]"),
        (r"-pid\d+", "-pid[ID]"),
        (concat!(r#""version": ""#, env!("CARGO_PKG_VERSION"), r#"""#), r#""version": [RELEASE]"#),
    ] {
        settings.add_filter(pattern, replacement);
    }
    settings.bind(|| insta::assert_snapshot!(name, text));
}
