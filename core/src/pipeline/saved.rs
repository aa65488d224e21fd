//! `cudatrace report` and `cudatrace diff`.

use std::path::{Path, PathBuf};

use itertools::Either;
use serde::Deserialize;

use super::InputError;
use crate::compare::{self, Census};
use crate::index::read_text;
use crate::model::{Command, Report, SCHEMA, prose, text_of};

/// The saved report that `paths` come to or, if they are several, how they differ. `complain` is told
/// of each that cannot be read.
pub fn report(paths: &[PathBuf], mut complain: impl FnMut(InputError)) -> Option<Report> {
    let (mut census, mut only, mut count) = (Census::default(), None, 0);
    for path in paths {
        let mut is_empty = true;
        for file in files_of(path) {
            is_empty = false;
            match open(&file) {
                Ok(report) => {
                    census.add(&report, Some(&text_of(&file)));
                    count += 1;
                    only = (count == 1).then_some(report);
                }
                Err(error) => complain(error),
            }
        }
        if is_empty {
            complain(InputError::new(path, "has no saved reports; --save DIR makes them"));
        }
    }
    // One report in a folder may be all that is left of a larger job.
    let is_whole =
        |report: &Report| paths.iter().all(|path| !path.is_dir()) || report.job_size <= Some(1);
    let report = only.filter(is_whole).or_else(|| (count > 0).then(|| of_job(census)))?;
    Some(if matches!(report.command, Command::Libs | Command::Diff) {
        report
    } else {
        report.with_verdict()
    })
}

fn of_job(census: Census) -> Report {
    let mut report = census.finish();
    let missing =
        report.comparison.iter().flat_map(|it| it.missing_ranks.clone()).collect::<Vec<_>>();
    if !missing.is_empty() {
        report.leave_out(prose::ranks(&missing), "no report was saved".to_owned());
    }
    report
}

/// How two saved reports differ. Each may be named by a folder that has only it.
pub fn diff(one: &Path, other: &Path) -> Result<Report, InputError> {
    let read = |path: &Path| match itertools::Itertools::exactly_one(files_of(path)) {
        Ok(file) => open(&file),
        Err(files) => Err(InputError::new(
            path,
            format!("has {} reports; name one, or use `cudatrace report`", files.count()),
        )),
    };
    Ok(compare::two((&read(one)?, &text_of(one)), (&read(other)?, &text_of(other))))
}

/// `path`, or the reports in it. A folder may be huge, so they come in no order.
fn files_of(path: &Path) -> impl Iterator<Item = PathBuf> {
    let is_report = |path: &PathBuf| {
        let name = text_of(path.file_name().unwrap_or_default());
        name.ends_with(".json") && !name.starts_with('.') && (path.is_file() || !path.exists())
    };
    match path.read_dir() {
        Ok(entries) => Either::Left(entries.flatten().map(|entry| entry.path()).filter(is_report)),
        Err(_) => Either::Right(std::iter::once(path.to_owned())),
    }
}

fn open(path: &Path) -> Result<Report, InputError> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u64,
    }
    let text = read_text(path)
        .map_err(|error| InputError::new(path, format!("cannot be read: {error}")))?;
    let report = serde_json::from_str::<Report>(&text);
    let schema = report
        .as_ref()
        .map(|it| it.schema.into())
        .or_else(|_| serde_json::from_str(&text).map(|it: Versioned| it.schema));
    let reason = match (schema, report) {
        (Ok(schema), _) if schema > SCHEMA.into() => {
            format!(
                "has schema {schema}, and this cudatrace reads up to schema {SCHEMA}; upgrade it"
            )
        }
        (_, Ok(report)) => return Ok(report),
        (_, Err(error)) if error.is_eof() => "is empty or cut short".to_owned(),
        (_, Err(error)) => {
            format!("is damaged, or is no report: {error}")
        }
    };
    Err(InputError::new(path, reason))
}
