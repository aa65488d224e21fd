//! The architectures that a package has code for.

use cudatrace_core::model::{Command, GpuCode, Report};
use itertools::Itertools;

use super::page::{FAINT, PLAIN, Page};

/// Without `-v`, only the libraries that decide which GPUs can be used are shown.
pub(super) fn write(page: &mut Page, report: &Report, verbose: bool) {
    let numbers =
        |targets: &[String]| targets.iter().filter_map(|it| it.split('_').nth(1)).join(" ");
    let describe = |code: &GpuCode| {
        let ptx = if code.ptx.is_empty() {
            "no PTX".to_owned()
        } else {
            format!("PTX {}", numbers(&code.ptx))
        };
        format!(
            "{}: sm {}; {ptx}{}",
            code.file.name(),
            numbers(&code.sass),
            if code.sampled { " (sampled)" } else { "" }
        )
    };
    let shown = report
        .gpu_code
        .iter()
        .filter(|code| verbose || code.decisive && report.command != Command::Doctor);
    for (index, code) in
        shown.unique_by(|code| (verbose.then_some(&code.file), &code.sass, &code.ptx)).enumerate()
    {
        if index == 0 {
            page.gap();
        }
        page.paragraph((FAINT, "  GPU code in "), (PLAIN, &describe(code)), 4);
    }
}
