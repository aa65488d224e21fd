//! An extension uses symbols that its framework does not have: it was built for another release.

use itertools::Itertools;

use super::Cause;
use crate::action::PlannedFix;
use crate::catalog;
use crate::diagnose::from_log::{self, Provider, UndefinedSymbol};
use crate::diagnose::{Diagnosis, Failures, Remedy};
use crate::evidence::Evidence;
use crate::model::prose::{self, demangle};
use crate::model::{Code, Fault, Finding, Request, Severity, Version};
use crate::predict::Build;

pub(super) const CAUSE: Cause = Cause { of_failures: find, of_evidence: elsewhere, ..Cause::NONE };

fn find<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let requests = failures.select_one_package(evidence, |request| !symbols(request).is_empty())?;
    let path = requests[0].path.as_ref()?;
    let extension = evidence.machine.distribution_of(path);
    let name = extension.map_or_else(|| path.name(), |it| format!("{} {}", it.name, it.version));
    let undefined =
        requests.iter().flat_map(|it| symbols(it)).unique().map(|it| demangle(it)).collect_vec();
    let framework = symbols(requests[0])
        .iter()
        .find_map(|it| catalog::framework_of_symbol(it))
        .map(|it| it.name.as_str());
    let installed = framework.and_then(|name| evidence.machine.python_of(path)?.distribution(name));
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
    let lines = undefined.iter().take(20).map(|symbol| format!("undefined: {symbol}"));
    let mut diagnosis =
        Diagnosis::of_failures(evidence, Code::AbiMismatch, requests, summary, cause).citing(lines);
    diagnosis.finding.asked_by.clear();
    diagnosis.subject = Some(extension.map_or_else(|| path.to_string(), |it| it.name.clone()));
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
fn pinned<'a>(evidence: &'a Evidence<'a>, known: &[Diagnosis]) -> Vec<Diagnosis<'a>> {
    let diagnose = |build: &'a Build| {
        let python = evidence.machine.python_of(&build.site)?;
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
            && !known.iter().any(|it| it.is(Code::AbiMismatch, &build.name));
        let finding = Finding::new(Code::AbiMismatch, Severity::Warning, summary, cause);
        let remedy = Remedy::Match { extension: Some(extension), framework: Some(&host.name) };
        is_new.then(|| Diagnosis::from(finding).with([remedy]))
    };
    evidence.builds.iter().filter_map(diagnose).collect()
}

fn elsewhere<'a>(evidence: &'a Evidence<'a>, found: &mut [Diagnosis<'a>]) -> Vec<Diagnosis<'a>> {
    let mut diagnoses = from_log::undefined_symbols(evidence, found, in_log);
    diagnoses.extend(pinned(evidence, found));
    diagnoses
}

fn in_log<'a>(symbol: &UndefinedSymbol) -> Option<Diagnosis<'a>> {
    let (user, function) = (&symbol.user, demangle(symbol.name));
    let error = |summary: String, cause: String| {
        Diagnosis::new(Code::AbiMismatch, Severity::Error, summary, cause)
    };
    match symbol.provider {
        Provider::Framework(framework) => {
            let (name, package) = (&framework.name, package(symbol).unwrap_or(user.clone()));
            let cause = format!(
                "it needs {}{}, which this {name} does not have. \
                 An extension fits only one version and ABI of {name}; CUDA is not at fault",
                function.split('(').next()?,
                string_abi(symbol.name),
            );
            let fix = PlannedFix::advice(format!(
                "Install the build of {package} for this exact {name}, or build it against \
                 the one that is installed"
            ));
            Some(
                error(format!("{package} was built for another {name}"), cause)
                    .about(package)
                    .with_fix(fix),
            )
        }
        Provider::Unknown => {
            let is_pythons = symbol.name.trim_start_matches('_').starts_with("Py");
            let other = if is_pythons { "Python" } else { "version of a library that it uses" };
            let cause =
                format!("it needs {function}, which nothing defines. That is no symbol of CUDA's");
            let fix = Remedy::Trace("which library should have it, and which copy is found");
            Some(
                error(format!("{user} was built for another {other}"), cause)
                    .about(user)
                    .with([fix]),
            )
        }
        Provider::Driver | Provider::Product { .. } => None,
    }
}

fn string_abi(mangled: &str) -> &'static str {
    if mangled.ends_with("Ss") || mangled.contains("RKSs") {
        ", with the old C++ string ABI"
    } else if mangled.contains("cxx11") {
        ", with the new C++ string ABI"
    } else {
        ""
    }
}

/// The first name after site-packages in the path of the symbol's user.
fn package(symbol: &UndefinedSymbol) -> Option<String> {
    let path = symbol.path.as_ref()?.to_string();
    Some(path.rsplit_once("-packages/")?.1.split(['/', '.']).next()?.to_owned())
}
