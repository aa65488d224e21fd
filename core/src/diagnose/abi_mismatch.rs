//! An extension uses symbols that its framework does not have: it was built for another release.

use itertools::Itertools;

use super::{Case, Diagnosis, Remedy, Unexplained};
use crate::catalog;
use crate::model::prose::demangle;
use crate::model::{Code, Fault, Finding, Request, Severity, Version, prose};
use crate::predict::Build;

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
    Some(diagnosis.with([Remedy::Match { extension, framework }]))
}

fn symbols(request: &Request) -> &[String] {
    match &request.fault {
        Some(Fault::UndefinedSymbols { symbols }) => symbols,
        _ => &[],
    }
}

/// An extension that links, and pins another release of its framework. C++ layouts change between
/// releases even where no symbol does.
pub(super) fn pinned<'a>(case: &Case<'a>, known: &[Diagnosis]) -> Vec<Diagnosis<'a>> {
    let diagnose = |build: &'a Build| {
        let python = case.machine.python_of(&build.site)?;
        let (extension, host) =
            (python.distribution(&build.name)?, python.distribution(&build.extends?.name)?);
        let requirements = extension.requirements(python, &[]);
        let pin = requirements
            .iter()
            .find(|it| it.name == host.name && !it.admits(&host.version))?
            .pinned()?;
        let release = |version: &str| Version::leading(version).map(|it| (it.major(), it.minor()));
        let summary =
            format!("{} was built for another {} than {}", build.title, host.name, host.version);
        let cause = format!(
            "it requires {} {pin}. No symbol is missing, so it loads, and it may crash later",
            host.name
        );
        let is_new = release(&pin) != release(&host.version)
            && known.iter().all(|it| it.finding.summary != summary);
        let finding = Finding::new(Code::AbiMismatch, Severity::Warning, summary, cause);
        let remedy = Remedy::Match { extension: Some(extension), framework: Some(&host.name) };
        is_new.then(|| Diagnosis::from(finding).with([remedy]))
    };
    case.builds.iter().filter_map(diagnose).collect()
}
