//! From requests to root causes. Each cause is one file, and a pure function of the evidence.

mod abi_mismatch;
mod damaged_file;
mod harmless;
mod host_runtime;
mod library_too_old;
mod no_driver;
mod not_installed;
mod not_on_search_path;
mod other_version;
pub mod prepare;
mod shadowed;
pub mod tracing;
mod unversioned_name;

use itertools::Itertools;

use crate::catalog;
use crate::host::Machine;
use crate::model::{
    Code, Ending, Evidence, Finding, Fix, Process, Request, Severity, Status, Via, prose,
};

/// The evidence.
pub struct Case<'a> {
    /// The requests, as [`prepare`] leaves them.
    pub requests: &'a [Request],
    /// The processes that made them. The first is the one that the user started.
    pub processes: &'a [Process],
    /// The machine.
    pub machine: &'a Machine,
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
    pub remedies: Vec<Remedy>,
}

/// A kind of cure for the requests of a diagnosis.
pub enum Remedy {
    /// Take the folders of the wrong copies off `LD_LIBRARY_PATH`.
    DropPathEntries,
    /// Make the loader find the right copies, which are on the machine.
    Reach,
    /// Install the libraries.
    Install,
    /// Install a newer release of them.
    Upgrade,
    /// Install again the packages that own the files that were found.
    Reinstall,
    /// Install the driver, or bring it into a container.
    InstallDriver,
    /// Install the build of an extension that goes with its framework.
    Match {
        /// The framework's distribution, if the symbols tell.
        framework: Option<&'static str>,
    },
    /// Load this library when the program starts.
    Preload(std::path::PathBuf),
    /// Something that needs no fitting to the machine.
    Ready(Fix),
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
    host_runtime::refusal,
    abi_mismatch::find,
    shadowed::find,
    damaged_file::find,
    library_too_old::find,
    not_on_search_path::find,
    unversioned_name::find,
    no_driver::find,
    other_version::find,
    not_installed::cuda,
    not_installed::other,
    harmless::find,
];

/// Every root cause in `case`.
pub fn diagnose<'a>(case: &Case<'a>) -> Vec<Diagnosis<'a>> {
    let mut unexplained = Unexplained(case.requests.iter().filter(|it| it.is_trouble()).collect());
    CAUSES.iter().filter_map(|cause| cause(case, &mut unexplained)).collect()
}

/// Puts the most fundamental first: errors, what was seen before what is foreseen, then by code.
pub fn sort(diagnoses: &mut [Diagnosis]) {
    diagnoses.sort_by_key(|diagnosis| {
        let is_seen = diagnosis.requests.iter().any(|it| it.evidence != Evidence::Predicted);
        (diagnosis.finding.severity, !is_seen, diagnosis.finding.code)
    });
}

impl<'a> Case<'a> {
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
            let by = request.chain.first().or(request.by.as_ref())?;
            let is_python = by.name().starts_with("_ctypes");
            let distribution = self.machine.distribution_of(by).map(|it| it.name.clone());
            distribution.or_else(|| (!is_python).then(|| by.name()))
        };
        let name = requests.iter().map(name).all_equal_value().ok().flatten();
        name.unwrap_or_else(|| "the program".to_owned())
    }

    /// A variable of the process that made `request`, if it is set and not empty.
    pub fn variable(&self, request: &Request, name: &str) -> Option<&'a str> {
        let own = self.processes.iter().rfind(|process| Some(process.pid) == request.process);
        let value = own.or(self.processes.first())?.environment.get(name)?;
        (!value.is_empty()).then_some(value)
    }
}

impl Diagnosis<'_> {
    fn with(mut self, remedies: impl IntoIterator<Item = Remedy>) -> Self {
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

/// A symbol as its source code spells it.
fn demangle(symbol: &str) -> String {
    let parsed = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    parsed.and_then(|parsed| parsed.demangle().ok()).unwrap_or_else(|| symbol.to_owned())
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
