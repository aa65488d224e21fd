//! The last lines of a report: what `--fix` changed, how wheels were read, and on which machine.

use cudatrace_core::model::{Report, prose};
use itertools::Itertools;

use super::page::{PLAIN, Page, STRONG};

pub(super) fn cure(page: &mut Page, report: &Report, verbose: bool) {
    let Some(cure) = &report.cure else {
        let mut fixes = report.findings.iter().flat_map(|finding| &finding.fixes);
        if report.program.is_some() && fixes.any(|fix| fix.checked) {
            page.aside("Add --fix after `cudatrace` to apply a checked fix for one run only.");
        }
        return;
    };
    page.gap();
    let count = prose::count(cure.libraries.len(), "library");
    let change = match &cure.folder {
        Some(folder) => format!("links to {count} were put first on LD_LIBRARY_PATH, in {folder}"),
        None => format!("{count} went on LD_PRELOAD"),
    };
    page.paragraph((STRONG, "--fix: "), (PLAIN, &format!("for this run only, {change}")), 2);
    if verbose {
        for path in &cure.libraries {
            page.field("", &path.to_string());
        }
    }
    if let Some(fix) = &cure.permanent {
        page.field("to keep", &format!("{}, in your shell's profile:", fix.summary));
        fix.command.iter().for_each(|command| page.command(command));
    }
}

pub(super) fn reading(page: &mut Page, report: &Report) {
    let Some(reading) = &report.reading else { return };
    let wheels = prose::count(reading.wheels, "wheel");
    let mut text = if reading.thorough {
        format!("Read all of {wheels}, with the checksum of each file.")
    } else {
        format!("Read what matters of {wheels}; --thorough reads all, with checksums.")
    };
    if let Some(share) = reading.fetched_bytes.saturating_mul(100).checked_div(reading.remote_bytes)
    {
        let [fetched, all] =
            [reading.fetched_bytes, reading.remote_bytes].map(indicatif::DecimalBytes);
        text = format!("{text} Fetched {fetched} of {all} ({share}%).");
    }
    page.aside(&text);
}

/// What a reader who is not at the machine needs to know of it.
pub(super) fn setting(page: &mut Page, report: &Report) {
    let host = &report.host;
    let gpus = host.gpus.iter().map(|gpu| {
        gpu.name.iter().cloned().chain(gpu.capability.map(|it| it.to_string())).join(" ")
    });
    let parts = [
        Some(format!("cudatrace {}", report.version)),
        host.system.clone(),
        Some(host.architecture.clone()),
        host.glibc.as_ref().map(|glibc| format!("glibc {glibc}")),
        host.container.then(|| "in a container".to_owned()),
        host.wsl.then(|| "under WSL2".to_owned()),
        host.driver.as_ref().map(|driver| format!("driver {driver}")),
        Some(prose::list(gpus)),
    ];
    page.aside(&parts.into_iter().flatten().filter(|part| !part.is_empty()).join(", "));
    host.python.iter().for_each(|python| page.field("python", &python.to_string()));
    report
        .environment
        .iter()
        .for_each(|(name, value)| page.field("variable", &format!("{name}={value}")));
}
