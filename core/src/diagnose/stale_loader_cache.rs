//! The loader reads `ld.so.cache`, not `ld.so.conf`, and nobody has run `ldconfig`.

use super::{Case, Diagnosis, Remedy, Unexplained, subject};
use crate::model::{Code, Finding, Library, Request, Rule, Severity, Status, prose};

fn unlisted<'r>(case: &Case, request: &'r Request) -> Option<&'r Library> {
    let was_asked = request.tried.iter().any(|place| place.rule == Rule::Cache);
    let mut copies = request.alternatives().filter(|it| was_asked && it.soname == request.name);
    copies.find(|copy| case.machine.stale_cache.unlisted.contains(&copy.path))
}

pub(super) fn find<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests =
        unexplained.claim(|it| it.status == Status::Missing && unlisted(case, it).is_some())?;
    let summary =
        format!("{} installed, and not in the loader's cache", subject(&requests, "is", "are"));
    let cause = format!(
        "ld.so.conf lists {}, and ldconfig has not run since the install",
        unlisted(case, requests[0])?.path.folder()
    );
    Some(
        case.explain(Code::StaleLoaderCache, requests, summary, cause)
            .with([Remedy::Ldconfig(None), Remedy::Reach]),
    )
}

/// The same, where nothing has asked for those libraries yet.
pub(super) fn unasked<'a>(case: &Case<'a>, known: &[Diagnosis]) -> Option<Diagnosis<'a>> {
    let stale = &case.machine.stale_cache;
    let (severity, cause) = match (stale.unlisted.first(), stale.gone.first()) {
        _ if !case.is_about_machine
            || known.iter().any(|it| it.finding.code == Code::StaleLoaderCache) =>
        {
            return None;
        }
        (Some(path), _) => (
            Severity::Warning,
            format!(
                "it lacks {}, such as {path}, whose folder ld.so.conf lists",
                prose::count(stale.unlisted.len(), "library")
            ),
        ),
        (None, path) => (Severity::Note, format!("it still lists {}, which is gone", path?)),
    };
    let mut finding =
        Finding::new(Code::StaleLoaderCache, severity, "the loader's cache is out of date", cause);
    finding.libraries =
        stale.unlisted.iter().chain(&stale.gone).map(crate::model::FilePath::name).collect();
    Some(Diagnosis::from(finding).with([Remedy::Ldconfig(None)]))
}
