//! An extension links against a library of its framework, and no framework here has it.

use super::{Case, Diagnosis, Remedy, Unexplained, cpu_only_build, names};
use crate::catalog;
use crate::model::{Code, Request, Status, prose};

pub(super) fn find<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let provider = |request: &Request| {
        catalog::framework_providing(request.file_name())
            .filter(|_| request.status == Status::Missing)
    };
    // A program that is not Python brings its own copy, which pip cannot supply.
    let (framework, caller, python) = unexplained.0.iter().find_map(|request| {
        let caller = request.initiator()?;
        Some((provider(request)?, caller, case.machine.python_of(caller)?))
    })?;
    let installed = python.distributions.iter().find(|it| framework.includes(&it.name));
    // What the framework records and has lost is not the extension's fault.
    let is_recorded = |request: &Request| {
        installed
            .into_iter()
            .flat_map(|it| &it.libraries)
            .any(|it| it.path.ends_with(request.file_name()))
    };
    let mut requests = unexplained.claim(|request| {
        provider(request).is_some_and(|it| it.name == framework.name) && !is_recorded(request)
    })?;
    let (user, name) = (case.wanted_by(&requests), &framework.name);
    let wanted = prose::some_of(names(&requests), 3);
    let gpu_build = Remedy::GpuBuild { framework, python: Some(python), installed };
    let Some(installed) = installed else {
        let summary = format!("{name} is not installed");
        let cause = format!("{user} links against {wanted}, which {name} has");
        // The framework brings a CUDA of its own, which a second install would fight.
        let brought = unexplained.claim(|it| {
            let is_toolkit = catalog::is_cuda(&it.name) && !catalog::is_driver(&it.name);
            is_toolkit && it.status == Status::Missing && it.initiator() == Some(caller)
        });
        requests.extend(brought.into_iter().flatten());
        let exact = Remedy::advice(format!(
            "Install the release of {name} that {user} was built for, if its documentation names one"
        ));
        return Some(
            case.explain(Code::NotInstalled, requests, summary, cause).with([gpu_build, exact]),
        );
    };
    let is_for_gpu = |name: &str| name.contains("_cuda");
    let has_gpu = installed
        .libraries
        .iter()
        .any(|it| it.path.file_name().is_some_and(|it| is_for_gpu(&it.to_string_lossy())));
    let title = format!("{name} {}", installed.version);
    let cause = format!("{user} links against {wanted}, which this {name} does not have");
    let (code, summary, remedy) = match !has_gpu && requests.iter().all(|it| is_for_gpu(&it.name)) {
        true => (Code::CpuOnlyBuild, cpu_only_build::summary(&title), gpu_build),
        false => (
            Code::AbiMismatch,
            format!("{user} was built for another {name} than {}", installed.version),
            Remedy::Match {
                extension: case.machine.distribution_of(caller),
                framework: Some(&installed.name),
            },
        ),
    };
    Some(case.explain(code, requests, summary, cause).with([remedy]))
}
