//! `cudatrace scan`: the progress bar, and what becomes of targets that cannot be read.

use std::process::ExitCode;

use cudatrace_core::pipeline::{self, Scan};
use indicatif::{ProgressBar, ProgressStyle};

use crate::arguments::{ScanOptions, Style};
use crate::failure::Failure;
use crate::output::{Output, Stream};

pub(crate) fn scan(options: ScanOptions, style: &Style) -> Result<ExitCode, Failure> {
    // It draws on stderr, and only if that is a terminal.
    let bar = if style.quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
    bar.set_style(
        ProgressStyle::with_template("reading {wide_bar} {bytes}/{total_bytes}")
            .expect("the template is valid"),
    );
    let progress = |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    };
    let smoke = options.smoke.then(|| crate::smoke::prepare(&options.checks)).transpose()?;
    let smoke = smoke.as_ref().map(|(_, smoke)| smoke);
    let target = options.target.into();
    let (report, errors) = pipeline::scan(&Scan {
        words: &options.targets,
        target: &target,
        all: options.all,
        smoke,
        progress: &progress,
    });
    bar.finish_and_clear();

    if let Some(report) = &report {
        Output::open(style, Stream::Stdout)?.write(report)?;
    }
    let failed =
        errors.into_iter().map(|error| Failure::from(error).report()).reduce(|_, last| last);
    Ok(failed.or(report.as_ref().map(crate::status)).unwrap_or(ExitCode::FAILURE))
}
