//! An extension links against a library of its framework, and no framework here has it.

use itertools::Itertools;

use super::Cause;
use crate::action::PlannedFix;
use crate::catalog;
use crate::diagnose::from_log;
use crate::diagnose::words::{libraries_are, names, wanted_by};
use crate::diagnose::{Diagnosis, Failures, Remedy};
use crate::evidence::Evidence;
use crate::model::{Code, Request, Status, prose};

pub(super) const CAUSE: Cause =
    Cause { of_failures: find, of_logged_failures: in_log, ..Cause::NONE };

fn find<'a>(evidence: &'a Evidence<'a>, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let provider = |request: &Request| {
        if request.status == Status::Missing {
            catalog::framework_providing(request.file_name())
        } else {
            None
        }
    };
    // A program that is not Python brings its own copy, which pip cannot supply.
    let (framework, caller, python) = failures.iter().find_map(|request| {
        let caller = request.initiator()?;
        Some((provider(request)?, caller, evidence.machine.python_of(caller)?))
    })?;
    let extension = evidence.machine.distribution_of(caller);
    let installed = python.distributions.iter().find(|it| framework.includes(&it.name));
    // What the framework records and has lost is not the extension's fault.
    let is_recorded = |request: &Request| {
        installed
            .into_iter()
            .flat_map(|it| it.libraries.iter())
            .any(|it| it.path.ends_with(request.file_name()))
    };
    let mut requests = failures.select(|request| {
        // Without the framework all its extensions fail alike. With it, each is at fault itself.
        let is_same_user = installed.is_none()
            || request
                .initiator()
                .is_some_and(|by| by == caller || extension.is_some_and(|it| it.has(by)));
        provider(request).is_some_and(|it| it.name == framework.name)
            && !is_recorded(request)
            && is_same_user
    })?;
    let (user, name) = (wanted_by(evidence, &requests), &framework.name);
    let wanted = prose::some_of(names(&requests), 3);
    let gpu_build = Remedy::GpuBuild { framework, python: Some(python), installed };
    let Some(installed) = installed else {
        let summary = format!("{name} is not installed");
        let cause = format!("{user} links against {wanted}, which {name} has");
        // The framework brings a CUDA of its own, which a second install would fight.
        let brought = failures.select(|it| {
            let is_toolkit = catalog::is_cuda(&it.name) && !catalog::is_driver(&it.name);
            is_toolkit && it.status == Status::Missing && it.initiator() == Some(caller)
        });
        requests.extend(brought.into_iter().flatten());
        let exact = Remedy::advice(format!(
            "Install the release of {name} that {user} was built for, if its documentation \
             names one"
        ));
        return Some(
            Diagnosis::of_failures(evidence, Code::NotInstalled, requests, summary, cause)
                .with([gpu_build, exact]),
        );
    };
    let is_for_gpu = |name: &str| name.contains("_cuda");
    let has_gpu = installed
        .libraries
        .iter()
        .any(|it| it.path.file_name().is_some_and(|it| is_for_gpu(&it.to_string_lossy())));
    let title = format!("{name} {}", installed.version);
    let cause = format!("{user} links against {wanted}, which this {name} does not have");
    let (code, subject, summary, remedy) =
        if !has_gpu && requests.iter().all(|it| is_for_gpu(&it.name)) {
            (
                Code::CpuOnlyBuild,
                &installed.name,
                format!("{title} is a build for the CPU only"),
                gpu_build,
            )
        } else {
            (
                Code::AbiMismatch,
                extension.map_or(&user, |extension| &extension.name),
                format!("{user} was built for another {name} than {}", installed.version),
                Remedy::Match { extension, framework: Some(&installed.name) },
            )
        };
    Some(
        Diagnosis::of_failures(evidence, code, requests, summary, cause)
            .about(subject)
            .with([remedy]),
    )
}

fn in_log<'a>(_: &Evidence, failures: &Failures<'a>) -> Option<Diagnosis<'a>> {
    let requests = failures.select(|request| !catalog::is_cuda(&request.name))?;
    let mut providers =
        requests.iter().map(|it| Some(&catalog::framework_providing(it.file_name())?.name));
    let name = providers.all_equal_value().ok()??;
    let early = format!("the extension that needs it was imported before {name}");
    let other = format!(
        "the {name} there is for the CPU, or is another release than the extension was built for"
    );
    let is_for_gpu = requests.iter().any(|request| request.name.contains("cuda"));
    let likely = if is_for_gpu { [other, early] } else { [early, other] };
    let summary = format!("{} not found", libraries_are(&requests, "was", "were"));
    let cause = format!("that is a part of {name}, not of CUDA");
    Some(
        from_log::missing(Code::MissingLibrary, requests, summary, cause)
            .likely(likely)
            .likely([format!("{name} is not installed")])
            .with([Remedy::Trace("which of these it is")])
            .with_fix(PlannedFix::advice(format!("Import {name} before the extension"))),
    )
}
