//! A copy that cannot work is found ahead of one that can.

use super::{Case, Diagnosis, Remedy, Unexplained, complaint, names};
use crate::model::{Code, Fault, Request, Rule, prose};

pub(super) fn find<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests = unexplained.claim(|request| {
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
    let diagnosis = case.explain(Code::Shadowed, requests, summary, cause).citing(stories);
    Some(diagnosis.with([Remedy::DropPathEntries, Remedy::Reach]))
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

/// Why the loader took the file that it took.
pub(super) fn how_it_won(request: &Request) -> Option<String> {
    let folder = request.path.as_ref()?.folder();
    Some(match request.rule {
        Some(Rule::LdLibraryPath) => {
            format!("LD_LIBRARY_PATH has {folder}, which is searched first")
        }
        Some(Rule::Loaded) => format!("the process had already loaded the copy in {folder}"),
        Some(rule @ (Rule::Rpath | Rule::Runpath)) => {
            format!("the caller's {} leads to {folder}", rule.title())
        }
        Some(Rule::Cache | Rule::Default) => {
            format!("the loader takes the system's copy in {folder}")
        }
        Some(Rule::Path) | None => format!("the copy in {folder} was opened"),
    })
}
