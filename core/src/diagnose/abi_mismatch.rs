//! An extension uses symbols that its framework does not have: it was built for another release.

use itertools::Itertools;

use super::{Case, Diagnosis, Remedy, Unexplained};
use crate::catalog;
use crate::model::prose::demangle;
use crate::model::{Code, Fault, Request, prose};

pub(super) fn find<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let requests = unexplained.claim(|request| !symbols(request).is_empty())?;
    let path = requests[0].path.as_ref()?;
    let extension = case.machine.distribution_of(path);
    let name = extension.map_or_else(|| path.name(), |it| format!("{} {}", it.name, it.version));
    let undefined =
        requests.iter().flat_map(|it| symbols(it)).unique().map(|it| demangle(it)).collect_vec();
    let framework = symbols(requests[0])
        .iter()
        .find_map(|it| catalog::framework_of_symbol(it))
        .map(|it| it.name.as_str());
    let installed = framework.and_then(|name| case.machine.python_of(path)?.distribution(name));
    let summary = match installed {
        Some(it) => format!("{name} was built for another {} than {}", it.name, it.version),
        None => format!("{name} was built against other libraries than those here"),
    };
    let shortest = undefined.iter().min_by_key(|symbol| symbol.len())?;
    let cause = format!(
        "{} uses {} that nothing defines, such as {shortest}",
        path.name(),
        prose::count(undefined.len(), "symbol"),
    );
    let evidence = undefined.iter().take(20).map(|symbol| format!("undefined: {symbol}"));
    let mut diagnosis = case.explain(Code::AbiMismatch, requests, summary, cause).citing(evidence);
    diagnosis.finding.asked_by.clear();
    Some(diagnosis.with([Remedy::Match { framework }]))
}

fn symbols(request: &Request) -> &[String] {
    match &request.fault {
        Some(Fault::UndefinedSymbols { symbols }) => symbols,
        _ => &[],
    }
}
