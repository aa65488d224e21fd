//! The first line: the verdict.

use cudatrace_core::catalog;
use cudatrace_core::model::{Ending, FilePath, Program, Report, Request, Status, prose};
use itertools::Itertools;
use nix::sys::signal::Signal;

use super::page::{PLAIN, Page, STRONG};

pub(super) fn write(page: &mut Page, report: &Report) {
    let cuda =
        report.requests.iter().filter(|it| catalog::is_cuda(&it.name) && it.harmless.is_none());
    let total = cuda.clone().map(Request::file_name).unique().count();
    let failed = cuda.clone().filter(|it| it.is_trouble()).map(Request::file_name).unique().count();
    let is_sure = cuda.clone().all(|request| request.status == Status::Ok);
    let libraries = prose::count(total, "CUDA library");
    let verdict = match (failed, total) {
        (0, _) if report.requests.iter().any(Request::is_trouble) => {
            "a library did not load".to_owned()
        }
        (0, 0)
            if report
                .requests
                .iter()
                .any(|it| it.harmless.is_some() && catalog::is_cuda(&it.name)) =>
        {
            "no CUDA library was needed".to_owned()
        }
        (0, 0) => "no CUDA library was seen to load".to_owned(),
        (0, _) if is_sure => format!("{libraries} loaded"),
        (0, _) => format!("none of {libraries} was seen to fail"),
        _ if failed == total => format!("{libraries} did not load"),
        _ => format!("{failed} of {libraries} did not load"),
    };
    let ending = report.program.as_ref().map(|program| ending(program, failed)).unwrap_or_default();
    page.paragraph((STRONG, "cudatrace: "), (PLAIN, &format!("{verdict}. {ending}")), 2);
}

fn ending(program: &Program, failed: usize) -> String {
    let name = FilePath::from(std::path::Path::new(&program.name)).name();
    match program.ending {
        None => format!("{name} was still running."),
        Some(Ending::Exit(0)) if failed > 0 => {
            format!("{name} exited 0 without {}.", prose::agree(failed, "it", "them"))
        }
        Some(Ending::Exit(status)) => format!("{name} exited {status}."),
        Some(Ending::Signal(number)) => match Signal::try_from(number) {
            Ok(signal) => format!("{name} was ended by {signal}."),
            Err(_) => format!("{name} was ended by signal {number}."),
        },
    }
}
