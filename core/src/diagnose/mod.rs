//! From requests to root causes. Each cause is one file, and a pure function of the evidence.

mod abi_mismatch;
mod compiler_parts;
pub mod cpu_only_build;
mod damaged_file;
pub mod device;
mod driver_too_old;
mod gpu_arch_unsupported;
mod harmless;
mod host_runtime;
mod library_too_old;
mod missing_framework;
mod mixed_versions;
mod no_driver;
mod not_installed;
mod not_on_search_path;
mod other_version;
mod overwritten;
pub mod prepare;
pub mod quoted;
pub mod releases;
mod remedy;
pub mod scanning;
mod shadowed;
mod stale_loader_cache;
pub mod tracing;
mod unversioned_name;
mod wrong_soname;

use itertools::Itertools;
pub use remedy::Remedy;

use crate::catalog;
use crate::host::Machine;
use crate::model::prose::demangle;
use crate::model::{
    Code, DriverVersion, Ending, Finding, Process, Request, Severity, Status, Via, prose,
};
use crate::predict::Build;
use crate::smoke::Probe;

/// The evidence.
pub struct Case<'a> {
    /// The requests, as [`prepare`] leaves them.
    pub requests: &'a [Request],
    /// The processes that made them. The first is the one that the user started.
    pub processes: &'a [Process],
    /// The machine.
    pub machine: &'a Machine,
    /// What the packages concerned were built for.
    pub builds: &'a [Build],
    /// What the driver said, if it was asked. Otherwise the machine's files are all that we have.
    pub probe: Option<&'a Probe>,
    /// Whether the question is about the machine rather than about a program on it.
    pub is_about_machine: bool,
    /// How the program ended, if one was run to its end.
    pub ending: Option<Ending>,
}

/// A finding, before its cures are turned into commands.
pub struct Diagnosis<'a> {
    /// The finding, without fixes.
    pub finding: Finding,
    /// The requests that it explains.
    pub requests: Vec<&'a Request>,
    /// Its cures, best first.
    pub remedies: Vec<Remedy<'a>>,
}

/// The failed requests that no cause has explained yet.
struct Unexplained<'a>(Vec<&'a Request>);

impl<'a> Unexplained<'a> {
    /// Takes those that `explains` accepts, if there are any.
    fn claim(&mut self, explains: impl Fn(&Request) -> bool) -> Option<Vec<&'a Request>> {
        let claimed = self.0.extract_if(.., |request| explains(request)).collect_vec();
        (!claimed.is_empty()).then_some(claimed)
    }
}

type Cause = for<'a> fn(&Case<'a>, &mut Unexplained<'a>) -> Option<Diagnosis<'a>>;

/// The more particular causes come first, and take their requests from the more general.
const CAUSES: &[Cause] = &[
    host_runtime::old_library,
    driver_too_old::lacks_function,
    host_runtime::refusal,
    wrong_soname::find,
    mixed_versions::find,
    abi_mismatch::find,
    no_driver::placeholder,
    shadowed::find,
    damaged_file::find,
    library_too_old::find,
    stale_loader_cache::find,
    not_on_search_path::find,
    unversioned_name::find,
    no_driver::find,
    other_version::find,
    missing_framework::find,
    not_installed::cuda,
    not_installed::other,
];

/// Every root cause in `case`.
pub fn diagnose<'a>(case: &Case<'a>) -> Vec<Diagnosis<'a>> {
    let explain = |requests| {
        let mut unexplained = Unexplained(requests);
        CAUSES.iter().filter_map(|cause| cause(case, &mut unexplained)).collect_vec()
    };
    let certain = case
        .requests
        .iter()
        .filter(|it| it.is_required_failure() || it.loads_wrong_file())
        .collect_vec();
    let is_new =
        |doubt: &&Request| !certain.iter().any(|request| request.family() == doubt.family());
    let doubtful = case
        .requests
        .iter()
        .filter(|request| request.is_uncertain_failure())
        .filter(is_new)
        .collect();
    let mut diagnoses = explain(certain);
    for mut doubt in explain(doubtful) {
        let twin = diagnoses.iter_mut().find(|it| {
            it.finding.code == doubt.finding.code && it.finding.severity == Severity::Error
        });
        if let Some(twin) = twin {
            // One round of fixes should be enough, so the cure takes these in as well.
            let names = prose::some_of(&doubt.finding.libraries, 2);
            twin.finding.cause = format!(
                "{}. The fix also covers {names}, which some operations may need",
                twin.finding.cause
            );
            twin.requests.extend(doubt.requests);
        } else {
            doubt.finding.severity = Severity::Warning;
            doubt.finding.summary.push_str(", which some operations may need");
            diagnoses.push(doubt);
        }
    }
    diagnoses.extend(abi_mismatch::pinned(case, &diagnoses));
    diagnoses.extend(stale_loader_cache::unasked(case, &diagnoses));
    diagnoses.extend(wrong_soname::unrequested(case));
    diagnoses.extend(mixed_versions::toolkits(case));
    diagnoses.extend(overwritten::find(case));
    diagnoses.extend(compiler_parts::find(case));
    diagnoses.extend(device::find(case));
    diagnoses.extend(driver_too_old::find(case));
    diagnoses.extend(gpu_arch_unsupported::find(case));
    diagnoses.extend(cpu_only_build::find(case, &diagnoses));
    diagnoses.extend(cpu_only_build::fallback(case));
    diagnoses.extend(harmless::find(case));
    diagnoses
}

/// Puts the most fundamental first: errors, what was seen before what is foreseen, then by code.
pub fn sort(diagnoses: &mut [Diagnosis]) {
    diagnoses.sort_by_key(|diagnosis| {
        let is_seen =
            diagnosis.requests.is_empty() || diagnosis.requests.iter().any(|it| !it.foreseen);
        (diagnosis.finding.severity, !is_seen, diagnosis.finding.code)
    });
}

impl<'a> Case<'a> {
    /// Requests on a machine, with no other evidence.
    pub fn new(requests: &'a [Request], machine: &'a Machine) -> Self {
        Self {
            requests,
            processes: &[],
            machine,
            builds: &[],
            probe: None,
            is_about_machine: false,
            ending: None,
        }
    }

    /// A diagnosis of `requests`, with what every one has: the libraries, who asked, and what the
    /// loader said.
    fn explain(
        &self,
        code: Code,
        requests: Vec<&'a Request>,
        summary: String,
        cause: String,
    ) -> Diagnosis<'a> {
        let is_fatal = requests.iter().any(|request| self.is_fatal(request));
        let severity = if is_fatal { Severity::Error } else { Severity::Warning };
        let mut finding = Finding::new(code, severity, summary, cause);
        finding.libraries = names(&requests);
        finding.asked_by = requests.iter().filter_map(|it| self.asker(it)).unique().collect();
        let errors = requests.iter().filter_map(|request| request.error.as_ref()).unique();
        finding.evidence = errors.map(|error| format!("the loader said: {error}")).collect();
        Diagnosis { finding, requests, remedies: Vec::new() }
    }

    /// A program that had the library already, and ended well, may only have been probing.
    fn is_fatal(&self, request: &Request) -> bool {
        let has_it = |other: &Request| {
            other.process == request.process
                && other.status == Status::Ok
                && catalog::same_release(&other.name, &request.name)
        };
        let is_probe = request.via == Via::Dlopen && request.status == Status::Missing;
        !(is_probe && self.ending == Some(Ending::Exit(0)) && self.requests.iter().any(has_it))
    }

    fn asker(&self, request: &Request) -> Option<String> {
        let how = match request.via {
            Via::Dlopen => "through dlopen",
            Via::Needed => "as a dependency",
        };
        Some(format!("{}, {how}", self.machine.describe(request.by.as_ref()?)))
    }

    /// Who wants `requests`, in a word: a package, or else a file.
    fn wanted_by(&self, requests: &[&Request]) -> String {
        let name = |request: &&Request| {
            let by = request.initiator()?;
            let is_python =
                by.name().starts_with("_ctypes") || crate::host::Python::is_interpreter(by);
            let distribution = self.machine.distribution_of(by).map(|it| it.name.clone());
            distribution.or_else(|| (!is_python).then(|| by.name()))
        };
        let name = requests.iter().map(name).all_equal_value().ok().flatten();
        name.unwrap_or_else(|| "the program".to_owned())
    }

    /// The version of the driver library that is, or would be, in use.
    pub fn driver(&self) -> Option<DriverVersion> {
        let request =
            self.requests.iter().find(|it| it.family() == "cuda" && it.status == Status::Ok);
        let loaded = request.and_then(|it| it.winner()?.version.as_ref()?.to_string().parse().ok());
        let machine = self.machine.driver.clone();
        if self.machine.is_assumed { machine.or(loaded) } else { loaded.or(machine) }
    }

    /// The process that made `request`, or else the user's own.
    fn process_of(&self, request: &Request) -> Option<&'a Process> {
        self.processes
            .iter()
            .rfind(|process| Some(process.pid) == request.process)
            .or(self.processes.first())
    }

    /// A variable of the process that made `request`, if it is set and not empty.
    pub fn variable(&self, request: &Request, name: &str) -> Option<&'a str> {
        let value = self.process_of(request)?.environment.get(name)?;
        (!value.is_empty()).then_some(value)
    }
}

impl<'a> Diagnosis<'a> {
    fn with(mut self, remedies: impl IntoIterator<Item = Remedy<'a>>) -> Self {
        self.remedies.extend(remedies);
        self
    }

    fn citing(mut self, evidence: impl IntoIterator<Item = String>) -> Self {
        self.finding.evidence.extend(evidence.into_iter().unique());
        self
    }
}

impl From<Finding> for Diagnosis<'_> {
    fn from(finding: Finding) -> Self {
        Self { finding, requests: Vec::new(), remedies: Vec::new() }
    }
}

fn names(requests: &[&Request]) -> Vec<String> {
    requests.iter().map(|request| request.file_name().to_owned()).unique().collect()
}

/// `libcudnn.so.8 is` or `6 libraries are`.
fn subject(requests: &[&Request], one: &str, many: &str) -> String {
    match &names(requests)[..] {
        [name] => format!("{name} {one}"),
        names => format!("{} {many}", prose::count(names.len(), "library")),
    }
}

/// What is wrong with the file that won, as a predicate.
fn complaint(request: &Request) -> String {
    match &request.fault {
        Some(crate::model::Fault::LacksSymbols { symbols }) => {
            // The loader's message names one, which is the one that people have seen.
            let is_quoted =
                |symbol: &&String| request.error.as_ref().is_some_and(|it| it.contains(*symbol));
            let quoted_first = symbols.iter().filter(is_quoted).chain(symbols);
            format!("lacks the symbol {}", prose::some_of(quoted_first.map(|it| demangle(it)), 1))
        }
        fault => fault.iter().join(""),
    }
}
