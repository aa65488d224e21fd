//! A copy that cannot work is found ahead of one that can.

use super::Cause;
use crate::diagnose::from_log::{self, Provider};
use crate::diagnose::words::{complaint, how_it_won, names};
use crate::diagnose::{Diagnosis, Failures, Remedy};
use crate::evidence::Evidence;
use crate::model::prose::{self, demangle};
use crate::model::{Code, Fault, Request, Severity};

pub(super) const CAUSE: Cause = Cause { of_failures: find, of_evidence: in_log, ..Cause::NONE };

fn find<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let requests = failures.select(|request| {
        let is_unfit = matches!(
            request.fault,
            Some(Fault::LacksSymbols { .. } | Fault::LacksVersions { .. } | Fault::Older { .. })
        );
        is_unfit && request.alternatives().next().is_some()
    })?;
    let summary = match &names(&requests)[..] {
        [name] => format!("the wrong copy of {name} is found first"),
        names => {
            format!("wrong copies of {} are found first", prose::count(names.len(), "library"))
        }
    };
    let stories: Vec<String> = requests.iter().filter_map(|request| story(request)).collect();
    let cause = stories.first()?.clone();
    let diagnosis =
        Diagnosis::of_failures(evidence, Code::Shadowed, requests, summary, cause).citing(stories);
    Some(diagnosis.with([Remedy::DropPathEntries, Remedy::UseRightCopies]))
}

fn story(request: &Request) -> Option<String> {
    let right = request.alternatives().next()?;
    let version = request.winner().and_then(|copy| copy.version.as_ref());
    let version = version.map(|version| format!(", version {version},")).unwrap_or_default();
    Some(format!(
        "{}. That {}{version} {}. The copy that would work is {}{}",
        how_it_won(request)?,
        request.file_name(),
        complaint(request),
        right.path,
        right.version.as_ref().map(|version| format!(" ({version})")).unwrap_or_default(),
    ))
}

fn in_log<'a>(evidence: &'a Evidence<'a>, found: &mut [Diagnosis<'a>]) -> Vec<Diagnosis<'a>> {
    from_log::undefined_symbols(evidence, found, |symbol| {
        let Provider::Product { product, library, is_users_own: false } = symbol.provider else {
            return None;
        };
        let title = &product.title;
        let needed = match product.release_in_symbol(symbol.name) {
            Some(release) => format!("{title} {release} or later"),
            None => format!("a release of {title} that has {}", demangle(symbol.name)),
        };
        let cause = format!("{} needs {needed}, and is not itself at fault", symbol.user);
        let summary = format!("an old {library} is found first");
        let diagnosis = Diagnosis::new(Code::Shadowed, Severity::Error, summary, cause).likely([
            "an older toolkit on LD_LIBRARY_PATH is searched ahead of the right copy".to_owned(),
            format!("the only {title} is too old"),
        ]);
        Some(from_log::take_toolkit_off_path(diagnosis.about(library)))
    })
}
