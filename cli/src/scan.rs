//! `cudatrace scan`: its stores, its progress bar, and what becomes of targets that cannot be read.

use std::process::ExitCode;
use std::sync::{Arc, Once};

use cudatrace_core::files::ReadMode;
use cudatrace_core::pipeline::{self, Progress, Scan};
use cudatrace_core::store::Store;
use indicatif::{ProgressBar, ProgressStyle};

use crate::arguments::{ScanOptions, Style};
use crate::cache;
use crate::failure::{Failure, notice};
use crate::gate::Gate;
use crate::output::{Output, Stream};

/// The facts of a framework and all its NVIDIA wheels take about 10 MB.
const FACTS_MEGABYTES: u64 = 256;
/// Room for the wheels of one framework.
const DOWNLOADS_MEGABYTES: u64 = 6 << 10;

pub(crate) fn scan(options: ScanOptions, style: &Style, gate: &Gate) -> Result<ExitCode, Failure> {
    // It draws on stderr, and only if that is a terminal.
    let bar = if style.quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
    bar.set_style(
        ProgressStyle::with_template("{msg} {wide_bar} {percent}%").expect("the template is valid"),
    );
    let (warned, tell) =
        (Once::new(), |text: &str| bar.suspend(|| (!style.quiet).then(|| notice(text))));
    let progress = |progress: Progress| {
        let (message, done, total) = match progress {
            Progress::Resolving(resolver) => {
                if resolver == "pip" {
                    tell("resolving with pip, which may download whole wheels; uv would not");
                }
                ("resolving", 0, 1)
            }
            Progress::Downloading(name, done, total) => {
                warned.call_once(|| {
                    tell(&format!(
                        "the server of {name} ignores ranges, so its wheels are downloaded whole"
                    ));
                });
                ("downloading", done, total)
            }
            Progress::Reading(done, total) => ("reading", done, total),
        };
        bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
        bar.set_message(message);
    };
    let smoke = options.smoke.then(|| crate::smoke::prepare(&options.checks)).transpose()?;
    let facts = cache::store("facts", FACTS_MEGABYTES).ok().map(Arc::new);
    let mut spare = None;
    let downloads = cache::store("downloads", DOWNLOADS_MEGABYTES).ok().or_else(|| {
        let folder = spare.insert(cache::scratch().ok()?).path().into();
        Some(Store { folder, build: 0, limit: 0 })
    });
    let (report, errors) = pipeline::scan(&Scan {
        words: &options.targets,
        lists: &options.requirements,
        read_mode: if options.thorough {
            ReadMode::Thorough
        } else {
            ReadMode::Quick(facts.clone())
        },
        downloads: downloads.as_ref(),
        target: &options.target.into(),
        all: options.all,
        smoke: smoke.as_ref().map(|(_, smoke)| smoke),
        progress: &progress,
    });
    bar.finish_and_clear();
    facts.as_deref().into_iter().chain(&downloads).for_each(Store::prune);
    if let Some(report) = &report {
        Output::open(style, Stream::Stdout)?.write(report)?;
    }
    let failed =
        errors.into_iter().map(|error| Failure::from(error).report()).reduce(|_, last| last);
    Ok(failed.or(report.as_ref().map(|it| gate.status(it))).unwrap_or(ExitCode::FAILURE))
}
