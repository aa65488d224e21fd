//! The driver is older than the CUDA that the program is built for.

use super::{Case, Diagnosis, Remedy, Unexplained};
use crate::catalog;
use crate::model::{Code, CudaVersion, Finding, Need, Request, Severity, Status};

pub(super) fn find<'a>(case: &Case<'a>) -> Option<Diagnosis<'a>> {
    let driver = case.driver()?;
    let stated = case
        .builds
        .iter()
        .filter_map(|build| Some((build.cuda?, build.title.clone(), Some(build))));
    let used =
        case.requests.iter().filter(|it| it.need == Need::Required && it.status == Status::Ok);
    let used =
        used.filter_map(|request| Some((release(request)?, case.wanted_by(&[request]), None)));
    // Of equals the last wins, and a package makes the better subject.
    let (cuda, user, build) = used
        .chain(stated)
        .max_by_key(|(cuda, _, build)| (cuda.major, build.is_some(), cuda.minor))?;
    let supported = catalog::cuda_of_driver(&driver);
    let finding = match (catalog::driver_floor(cuda), supported) {
        (Some(floor), _) if driver.is_before(floor) => {
            let ceiling = supported
                .map(|it| format!(", and this one stops at CUDA {it}"))
                .unwrap_or_default();
            Finding::new(
                Code::DriverTooOld,
                Severity::Error,
                format!("driver {driver} is too old for {user}"),
                format!(
                    "it is built for CUDA {cuda}, which needs driver {floor} or later{ceiling}"
                ),
            )
        }
        (Some(_), Some(supported)) if supported < cuda => {
            let summary = format!(
                "{user} is built for CUDA {cuda}, and driver {driver} supports {supported} in full"
            );
            let cause = "it runs by minor-version compatibility; only newer driver calls, and PTX that the driver must compile, will fail";
            return Some(Finding::new(Code::DriverTooOld, Severity::Note, summary, cause).into());
        }
        _ => return None,
    };
    Some(
        Diagnosis::from(finding)
            .with([Remedy::NewerDriver(cuda)])
            .with(build.map(Remedy::OtherBuild)),
    )
}

/// The loader refused a library that calls a function which only later drivers have.
pub(super) fn lacks_function<'a>(
    case: &Case<'a>,
    unexplained: &mut Unexplained<'a>,
) -> Option<Diagnosis<'a>> {
    let driver =
        case.requests.iter().filter(|it| it.family() == "cuda").find_map(|it| it.path.as_ref())?;
    let requests = unexplained
        .claim(|request| request.refused_symbol().is_some_and(catalog::is_driver_symbol))?;
    let path = requests[0].path.as_ref()?;
    let user = case.machine.distribution_of(path).map_or_else(|| path.name(), |it| it.name.clone());
    let summary = format!("the driver is too old for {user}");
    let cause = format!(
        "it calls {}, which {driver} does not have, and later drivers do",
        requests[0].refused_symbol()?
    );
    let supported = case.driver().and_then(|it| catalog::cuda_of_driver(&it));
    let needed =
        case.builds.iter().filter_map(|build| build.cuda).max().filter(|it| Some(*it) > supported);
    let remedy =
        needed.map_or_else(|| Remedy::advice("Upgrade the NVIDIA driver"), Remedy::NewerDriver);
    Some(case.explain(Code::DriverTooOld, requests, summary, cause).with([remedy]))
}

/// The CUDA release of a toolkit library that is in use.
fn release(request: &Request) -> Option<CudaVersion> {
    let identity = catalog::identify(&request.name)?;
    let version = request
        .winner()
        .and_then(|copy| copy.version.as_ref())
        .filter(|_| identity.component.key == "cudart");
    version.map(CudaVersion::from).or(identity.cuda().map(|range| *range.start()))
}
