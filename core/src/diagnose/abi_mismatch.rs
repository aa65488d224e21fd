//! An extension uses symbols that its framework does not have: it was built for another release.

use itertools::Itertools;

use super::{Case, Diagnosis, Remedy, Unexplained, demangle};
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
    let framework = undefined.iter().find_map(|symbol| framework_of(symbol));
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

/// The distribution that a demangled symbol belongs to, by its namespace.
fn framework_of(symbol: &str) -> Option<&'static str> {
    let namespace = symbol.split("::").next()?.rsplit(' ').next()?;
    match namespace {
        "c10" | "at" | "torch" | "caffe2" | "c10d" => Some("torch"),
        "tensorflow" | "tsl" => Some("tensorflow"),
        _ => (namespace.starts_with("aoti_torch") || namespace.starts_with("torch_"))
            .then_some("torch"),
    }
}
