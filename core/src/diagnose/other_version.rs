//! The machine has the library, in another version than the one that is asked for.

use super::{Case, Diagnosis, Remedy, Unexplained, not_installed};
use crate::host::is_stub;
use crate::model::{Code, Library, Request, Status, prose};

pub(super) fn find<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests =
        unexplained.claim(|it| it.status == Status::Missing && others(it).next().is_some())?;
    let installed = prose::some_of(requests.iter().flat_map(|it| others(it)).map(release), 3);
    let wanted = not_installed::releases(&requests);
    let summary =
        format!("{} needs {wanted}, and this machine has {installed}", case.wanted_by(&requests));
    let example = others(requests[0]).next()?;
    let cause = format!(
        "{} ({}) cannot stand in for {}, and a link from one name to the other is not safe; \
         the two versions can be installed side by side",
        example.soname,
        example.describe(),
        requests[0].file_name(),
    );
    let copies = requests
        .iter()
        .flat_map(|it| others(it))
        .map(|it| format!("{} is at {}", it.soname, it.path));
    let copies: Vec<String> = copies.collect();
    Some(
        case.explain(Code::OtherVersion, requests, summary, cause)
            .citing(copies)
            .with([Remedy::Install]),
    )
}

/// Sound copies that are not what `request` needs.
fn others(request: &Request) -> impl Iterator<Item = &Library> {
    let is_other_cuda =
        |copy: &Library| copy.cuda.zip(request.cuda).is_some_and(|(it, wanted)| it != wanted);
    request.available.iter().filter(move |copy| match copy.matches {
        true => is_other_cuda(copy) && !is_stub(&copy.path),
        false => copy.unusable.is_none(),
    })
}

fn release(copy: &Library) -> String {
    let release = not_installed::release(&copy.soname, copy.cuda);
    match copy.cuda.filter(|_| copy.matches && !release.starts_with("CUDA")) {
        Some(cuda) => format!("{release} for CUDA {cuda}"),
        None => release,
    }
}
