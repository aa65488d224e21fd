//! The parts of one product come from two installs.

use super::Cause;
use crate::action::{Action, PlannedFix};
use crate::catalog;
use crate::diagnose::from_log::{self, MissingCuda, Provider, UndefinedSymbol};
use crate::diagnose::words::how_it_won;
use crate::diagnose::{Diagnosis, Failures, Remedy};
use crate::evidence::Evidence;
use crate::files::lexical;
use crate::model::{Code, Fault, Finding, Library, Request, Severity, Soname, Status, prose};

pub(super) const CAUSE: Cause =
    Cause { of_failures: find, of_logged_failures: in_log, of_evidence: elsewhere };

fn find<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let is_mixed = |request: &Request| matches!(request.fault, Some(Fault::Mixed { .. }));
    let product = |request: &Request| catalog::identify(&request.name).map(|it| it.component);
    let first_product = product(failures.iter().find(|request| is_mixed(request))?);
    let requests =
        failures.select(|request| is_mixed(request) && product(request) == first_product)?;
    let first = requests[0];
    let Some(Fault::Mixed { with }) = &first.fault else { return None };
    let (front, stray) =
        (evidence.machine.libraries.iter().find(|it| it.path == *with)?, first.winner()?);
    let title = &catalog::identify(&first.name)?.component.title;
    let version =
        |copy: &Library| copy.version.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
    let cause = format!(
        "{}{} is from {}, and {}{} is not: {}. They share private interfaces, and must be of \
         one release",
        with.name(),
        version(front),
        with.folder(),
        first.file_name(),
        version(stray),
        how_it_won(first)?,
    );
    let is_sure = front.version.is_some() && stray.version.is_some() && !evidence.ended_well();
    let remedies = if requests.iter().all(|it| it.alternatives().next().is_some()) {
        vec![Remedy::DropPathEntries, Remedy::UseRightCopies]
    } else {
        vec![
            Remedy::DropPathEntries,
            Remedy::advice(format!(
                "Remove the {title} in {}, or upgrade the other to its release",
                stray.path.folder()
            )),
        ]
    };
    let summary = format!("{title} is loaded from two different installs");
    let mut diagnosis =
        Diagnosis::of_failures(evidence, Code::MixedVersions, requests, summary, cause)
            .with(remedies);
    if !is_sure {
        diagnosis.finding.severity = Severity::Warning;
    }
    Some(diagnosis)
}

/// `PATH` and `LD_LIBRARY_PATH` lead into different toolkits.
fn toolkits<'a>(evidence: &'a Evidence<'a>) -> Option<Diagnosis<'a>> {
    if !evidence.is_about_machine() {
        return None;
    }
    let compilers = evidence.machine.compilers.as_ref()?;
    let active = compilers.active()?;
    let mut searched = compilers.toolkits.iter().filter(|it| !it.entries.is_empty());
    let other = searched.clone().next()?;
    if searched.any(|it| it.cuda == active.cuda) {
        return None;
    }
    let (cuda, theirs) = (active.cuda?, other.cuda?);
    let cause = format!(
        "nvcc is CUDA {cuda}, in {}, and LD_LIBRARY_PATH has CUDA {theirs}, in {}. What one \
         builds runs with the libraries of the other",
        active.root.display(),
        prose::list(other.entries.iter().map(|it| it.display())),
    );
    let finding = Finding::new(
        Code::MixedVersions,
        Severity::Warning,
        "PATH and LD_LIBRARY_PATH lead to different toolkits",
        cause,
    );
    Some(Diagnosis::from(finding).with([Remedy::SwapToolkit { from: other, to: active }]))
}

fn elsewhere<'a>(evidence: &'a Evidence<'a>, found: &mut [Diagnosis<'a>]) -> Vec<Diagnosis<'a>> {
    let mut diagnoses = from_log::undefined_symbols(evidence, found, private_symbol);
    diagnoses.extend(toolkits(evidence));
    diagnoses
}

/// One part of a product lacks a symbol that another part uses.
fn private_symbol<'a>(symbol: &UndefinedSymbol) -> Option<Diagnosis<'a>> {
    let Provider::Product { product, library, is_users_own: true } = symbol.provider else {
        return None;
    };
    let place = match &symbol.path {
        Some(path) if path.is_absolute() => format!(", in {},", lexical(&path.folder()).display()),
        _ => String::new(),
    };
    let summary = format!("{} is loaded from two different installs", product.title);
    let cause = format!(
        "{}{place} and {library} are of different releases, and share private symbols. \
         Most likely a toolkit on LD_LIBRARY_PATH supplies one, and a wheel the other",
        symbol.user
    );
    let diagnosis = Diagnosis::new(Code::MixedVersions, Severity::Error, summary, cause);
    Some(from_log::take_toolkit_off_path(diagnosis.about(&product.key)))
}

/// A library needs another CUDA than the one that the rest of the log has loaded.
fn in_log<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let missing = MissingCuda::among(failures)?;
    let loaded =
        evidence.log.as_ref()?.requests.iter().filter(|request| request.status == Status::Ok);
    let loaded = from_log::common_toolkits(loaded).filter(|loaded| missing.is_outside(loaded))?;
    let (name, major) = (missing.requests[0].by.as_ref()?.name(), loaded.start().major);
    let cause = format!(
        "the {name} that was found is a build for {}, which has the same name, \
         and the program's other libraries are CUDA {major}'s",
        missing.wanted
    );
    let fix = PlannedFix::new(
        format!(
            "Take that copy off the path, and restore the one for CUDA {major}; this shows both"
        ),
        [Action::run(["cudatrace", "libs", Soname::family(&name)])],
    );
    Some(missing.diagnosis(Code::MixedVersions, cause).with_fix(fix))
}
