//! What one report, or one rank in it, came to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::catalog;
use crate::model::{
    CheckResult, Code, Command, Ending, Fault, Finding, Process, Report, Request, Severity, Status,
    prose, text_of,
};

/// The parts of a report that can be compared. Process ids and times are left out.
pub(super) struct Outcome {
    /// For each library that matters, the request that went worst.
    pub(super) libraries: BTreeMap<String, Request>,
    pub(super) findings: Vec<Finding>,
    pub(super) variables: BTreeMap<String, String>,
    /// The driver, the GPUs, the checks and how it ended, each under its name.
    pub(super) facts: Vec<(String, String)>,
    pub(super) program: Option<PathBuf>,
    /// Whether its program failed, or had not ended.
    has_failed: bool,
}

/// What two equal outcomes have in common. Variables differ between healthy ranks, and are left out.
pub(super) type Key = (Vec<(String, Status, bool, String)>, Vec<Code>, Vec<(String, String)>);

/// A report, or one rank in it.
pub(super) struct Part<'a> {
    pub(super) report: &'a Report,
    /// The rank and its job's size.
    pub(super) rank: Option<(u32, u32)>,
    processes: Vec<&'a Process>,
    requests: Vec<&'a Request>,
}

impl<'a> Part<'a> {
    pub(super) fn whole(report: &'a Report) -> Self {
        let (processes, requests) =
            (report.processes.iter().collect(), report.requests.iter().collect());
        Self { report, rank: None, processes, requests }
    }

    /// One for each worker of the launcher that `report` traced.
    pub(super) fn workers(report: &'a Report) -> impl Iterator<Item = Self> {
        let by_asker = report.requests.iter().into_group_map_by(|request| request.process);
        let by_rank = report.processes.iter().into_group_map_by(|it| it.rank.zip(it.job_size));
        let own = report.rank.zip(report.job_size);
        let workers = by_rank.into_iter().filter(move |(rank, _)| rank.is_some() && *rank != own);
        workers.map(move |(rank, processes)| {
            let askers = processes.iter().map(|process| Some(process.asker())).unique();
            let requests = askers.filter_map(|asker| by_asker.get(&asker)).flatten().copied();
            let requests =
                requests.sorted_by_key(|request| (request.foreseen, request.load)).collect();
            Self { report, rank, processes, requests }
        })
    }
}

impl Outcome {
    pub(super) fn of(part: &Part) -> Self {
        let (report, rank, processes) = (part.report, part.rank, &part.processes);
        let process = |request: &Request| {
            processes.iter().find(|it| Some(it.asker()) == request.process).copied()
        };
        let has = |ranks: &[[u32; 2]]| {
            rank.is_none_or(|(rank, _)| {
                ranks.is_empty()
                    || ranks.iter().any(|[first, last]| (*first..=*last).contains(&rank))
            })
        };
        let findings =
            report.findings.iter().filter(|it| it.severity != Severity::Note && has(&it.ranks));
        // A library that only fails because another does says nothing new.
        let matters = |request: &&Request| match &request.fault {
            Some(Fault::Dependency { .. }) => false,
            _ if request.failed() => request.need.may_matter(),
            _ => catalog::is_cuda(&request.name) || !request.chain.is_empty(),
        };
        let requests = part.requests.iter().copied().filter(matters);
        let requests = requests
            .sorted_by_key(|it| {
                (
                    !it.failed_or_wrong_file(),
                    it.foreseen,
                    it.rule == Some(crate::model::Rule::Loaded),
                )
            })
            .collect_vec();
        let asker = requests
            .iter()
            .find_map(|request| process(request))
            .or(rank.and(processes.last().copied()));
        let asker = asker.or(processes.first().copied());
        let slim = |request: &&Request| {
            (name(request), Request { tried: Vec::new(), ..(*request).clone() })
        };
        Self {
            libraries: requests.iter().unique_by(|it| name(it)).map(slim).collect(),
            findings: findings.cloned().collect(),
            variables: asker.map_or(report.environment.clone(), Process::final_environment),
            facts: facts(report, rank.is_none()),
            has_failed: rank.is_none()
                && report
                    .program
                    .as_ref()
                    .is_some_and(|it| it.ending.is_none_or(Ending::is_failure)),
            program: asker
                .map(|it| &it.program)
                .or(report.host.python.as_ref())
                .map(|path| path.to_path_buf()),
        }
    }

    /// The folder that its program is installed under.
    pub(super) fn prefix(&self) -> Option<&Path> {
        let folder = self.program.as_ref()?.parent()?;
        Some(if folder.ends_with("bin") { folder.parent()? } else { folder }).filter(|it| {
            it.components().count() > 2 || !it.ends_with("usr") && it.parent().is_some()
        })
    }

    /// Which copy `request` got: its version or, where that is not known, its place.
    pub(super) fn copy(&self, request: &Request) -> String {
        let place = |path: &Path| {
            text_of(self.prefix().and_then(|prefix| path.strip_prefix(prefix).ok()).unwrap_or(path))
        };
        let version =
            request.winner().and_then(|copy| copy.version.as_ref()).map(ToString::to_string);
        version.or_else(|| request.path.as_deref().map(place)).unwrap_or_default()
    }

    pub(super) fn key(&self) -> Key {
        let library = |(name, it): (&String, &Request)| {
            (name.clone(), it.status, it.loads_wrong_file(), self.copy(it))
        };
        let codes = self.findings.iter().map(|finding| finding.code).sorted().dedup();
        (self.libraries.iter().map(library).collect(), codes.collect(), self.facts.clone())
    }

    /// How bad it is: its errors, failures and ending, and then how little it loaded.
    pub(super) fn trouble(&self) -> impl Ord + use<> {
        let errors = self.findings.iter().filter(|it| it.severity == Severity::Error).count();
        let wrong = self.libraries.values().filter(|it| it.failed_or_wrong_file()).count();
        (errors, wrong, self.has_failed, std::cmp::Reverse(self.libraries.len()))
    }

    /// It, in a few words.
    pub(super) fn summary(&self) -> String {
        let loaded = self
            .libraries
            .values()
            .filter(|it| it.status == Status::Ok && catalog::is_cuda(&it.name));
        let gist = self.findings.first().map_or_else(
            || format!("nothing wrong, with {}", prose::count(loaded.count(), "CUDA library")),
            |it| it.summary.clone(),
        );
        let ending =
            self.facts.iter().filter(|(name, _)| name == "ending").map(|(_, ending)| ending);
        [&gist].into_iter().chain(ending).join("; ")
    }
}

/// A library that one asks for by its path and another by its name is the same library.
fn name(request: &Request) -> String {
    match request.winner() {
        Some(copy) if request.name.contains('/') => copy.soname.clone(),
        _ => request.file_name().to_owned(),
    }
}

fn facts(report: &Report, has_own_ending: bool) -> Vec<(String, String)> {
    let host = &report.host;
    // A run asks the driver only if it must, so only the GPUs that the kernel shows are compared.
    let gpus = host
        .gpus
        .iter()
        .filter(|gpu| report.command != Command::Run || gpu.kernel_driver.is_some());
    let models = gpus.map(|gpu| {
        gpu.name
            .clone()
            .or(gpu.capability.map(|it| it.to_string()))
            .unwrap_or("NVIDIA GPU".to_owned())
    });
    let gpus = models
        .sorted()
        .dedup_with_count()
        .map(|(count, model)| format!("{count} x {model}"))
        .join(", ");
    let program = if has_own_ending { report.program.as_ref() } else { None };
    let ending = program.map(|program| match program.ending {
        None => "still running".to_owned(),
        Some(Ending::Exit(status)) => format!("exit status {status}"),
        Some(Ending::Signal(signal)) => format!("signal {signal}"),
    });
    let failed = report
        .checks
        .iter()
        .filter(|check| check.result == CheckResult::Failed)
        .map(|check| &check.name);
    let facts = [
        ("driver", host.driver.as_ref().map(ToString::to_string)),
        ("GPU", Some(gpus)),
        ("failed check", Some(prose::list(failed))),
        ("command", Some(report.command.to_string())),
        ("ending", ending),
    ];
    facts
        .into_iter()
        .filter_map(|(name, text)| Some((name.to_owned(), text.filter(|it| !it.is_empty())?)))
        .collect()
}
