//! No version of a library is on the machine.

use itertools::Itertools;

use super::{Case, Diagnosis, Remedy, Unexplained, names, subject};
use crate::catalog;
use crate::model::{Code, LookupResult, Request, Status, prose};

pub(super) fn cuda<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests =
        unexplained.claim(|it| it.status == Status::Missing && catalog::is_cuda(&it.name))?;
    let summary = format!("{} not installed", subject(&requests, "is", "are"));
    let recorder = |request: &&Request| {
        let mut distributions =
            case.machine.pythons.iter().flat_map(|python| &python.distributions);
        distributions.find(|it| {
            it.libraries.iter().any(|it| it.path.ends_with(request.file_name()))
                && request.available.is_empty()
        })
    };
    if let Some(owners) = requests.iter().map(recorder).collect::<Option<Vec<_>>>() {
        let cause = format!(
            "pip counts {} as installed, and the files are gone",
            prose::some_of(owners.iter().map(|it| &it.name), 3)
        );
        return Some(
            case.explain(Code::NotInstalled, requests, summary, cause)
                .with([Remedy::Restore(owners)]),
        );
    }
    let cause = format!(
        "{} needs {}, and no version of {} is in its environment, in a toolkit or among the system's libraries",
        case.wanted_by(&requests),
        releases(&requests),
        prose::agree(names(&requests).len(), "this library", "these libraries"),
    );
    Some(explain(case, requests, summary, cause))
}

pub(super) fn other<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests = unexplained.claim(|request| request.status == Status::Missing)?;
    let summary = format!("{} not installed", subject(&requests, "is", "are"));
    let cause = format!(
        "{}{} cannot load without {}, which {} no part of CUDA",
        if requests.iter().all(|it| it.uncertain) { "a part of " } else { "" },
        case.wanted_by(&requests),
        prose::some_of(names(&requests), 4),
        prose::agree(names(&requests).len(), "is", "are"),
    );
    Some(explain(case, requests, summary, cause))
}

fn explain<'a>(
    case: &Case<'a>,
    requests: Vec<&'a Request>,
    summary: String,
    mut cause: String,
) -> Diagnosis<'a> {
    // A file that is there and cannot be used would make "not installed" hard to believe.
    for request in &requests {
        let skipped = request.tried.iter().find_map(|place| match place.result {
            LookupResult::OtherMachine => Some(format!(
                "the {} in {} is for another CPU",
                request.file_name(),
                place.directory
            )),
            _ => None,
        });
        let useless = request
            .available
            .iter()
            .find_map(|copy| Some(format!("{} {}", copy.path, copy.unusable.as_ref()?)));
        if let Some(remark) = skipped.or(useless) {
            cause = format!("{cause}; {remark}");
            break;
        }
    }
    case.explain(Code::NotInstalled, requests, summary, cause).with([Remedy::Install])
}

/// The releases that `requests` belong to: `CUDA 8.0 and cuDNN 6`.
pub(super) fn releases(requests: &[&Request]) -> String {
    let titles = requests.iter().map(|it| release(it.file_name(), it.cuda)).collect_vec();
    // `CUDA 11` adds nothing to `CUDA 11.2 to 11.8`.
    let is_implied = |title: &&String| titles.iter().any(|it| it.starts_with(&format!("{title}.")));
    prose::some_of(titles.iter().filter(|title| !is_implied(title)), 4)
}

/// The release that `name` belongs to. `cuda` settles it for a name that spans several.
pub(super) fn release(name: &str, cuda: Option<u32>) -> String {
    let Some(identity) = catalog::identify(name).filter(|identity| identity.soname().is_some())
    else {
        return name.to_owned();
    };
    let spans = |major: &u32| {
        identity.cuda().is_some_and(|it| (it.start().major..=it.end().major).contains(major))
    };
    match cuda.filter(spans).filter(|_| identity.cuda_major().is_none()) {
        Some(major) => format!("CUDA {major}"),
        None => identity.release(),
    }
}
