//! Plays the loads that a package makes, from Python's start to its first use of a GPU.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::entries::{self, Entry, Role, Siblings};
use super::{Build, PredictContext, Subject, openings, pending_requirements, preloads};
use crate::binary::Import;
use crate::catalog::{self, Framework, Weight};
use crate::loader::{Load, ObjectId, Process};
use crate::model::{CudaVersion, Fault, FilePath, Need, Request, Soname, Status, Via};

const DRIVER: &str = "libcuda.so.1";

struct Plan<'a> {
    context: PredictContext<'a>,
    subject: &'a Subject,
    process: Process<'a>,
    requests: Vec<Request>,
    /// The CUDA of a framework that was imported first.
    host_cuda: Option<CudaVersion>,
}

/// A load that has been played, and not yet weighed.
struct Attempt {
    load: Load,
    requests: Vec<Request>,
}

impl Attempt {
    fn failed(&self) -> bool {
        self.requests.iter().any(Request::failed)
    }
}

pub(super) fn play(context: PredictContext, subject: &Subject, build: &Build) -> Vec<Request> {
    let interpreter = context.python.interpreter.as_deref().unwrap_or(Path::new("/python"));
    let (process, _) = Process::start(context.loader, interpreter, context.environment, &[]);
    let mut plan = Plan { context, subject, process, requests: Vec::new(), host_cuda: None };
    for host in hosts(context, subject, build) {
        let build = Build::read(PredictContext { reads_all: false, ..context }, &host);
        plan.import(&host, &build);
        plan.host_cuda = plan.host_cuda.or(build.cuda);
    }
    plan.import(subject, build);
    let entries = entries::of(context, subject);
    match subject.framework() {
        Some(framework) => plan.use_framework(framework, build, &entries),
        None => plan.use_package(build, entries),
    }
    plan.requests
}

/// The installed frameworks that `subject` extends, and so imports before it loads anything.
fn hosts(context: PredictContext, subject: &Subject, build: &Build) -> Vec<Subject> {
    let requirements = subject.distribution.requirements(context.python, &[]);
    let required = requirements
        .iter()
        .filter_map(|it| catalog::framework(&it.name))
        .filter(|framework| framework.loads_toolkit);
    let names =
        build.extends.into_iter().chain(required).map(|framework| &framework.name).collect_vec();
    let is_host = |name: &str| catalog::framework(name).is_some_and(|it| names.contains(&&it.name));
    let others = context
        .python
        .distributions
        .iter()
        .filter(|it| is_host(&it.name) && subject.framework().is_none());
    others.map(Subject::installed).collect()
}

impl Plan<'_> {
    /// What `import` does: all that a framework is known to load, and nothing for other packages.
    fn import(&mut self, subject: &Subject, build: &Build) {
        self.process.assume_loaded(
            subject.binaries.iter().chain(&preloads::within_reach(self.context, subject)),
        );
        let Some(framework) = subject.framework() else { return };
        let ranked = subject
            .binaries
            .iter()
            .filter_map(|it| Some((framework.imports.position(&subject.relative(it))?, it)));
        let imports = ranked.sorted().map(|(_, path)| path).collect_vec();
        if let Some(rule) = &framework.preloads {
            let files = self.context.loader.files;
            let source = files
                .glob(&subject.distribution.site, &rule.file)
                .into_iter()
                .filter_map(|it| files.text(it))
                .join("\n");
            let first = rule.retries.as_ref().zip(imports.first());
            let is_eager = first.is_none_or(|(sign, first)| {
                let attempt = self.attempt(first.as_os_str(), ObjectId::PROGRAM);
                let failed = attempt.failed();
                if failed {
                    self.process.undo(&attempt.load);
                } else {
                    self.commit(attempt, Weight::Required, "");
                }
                failed || source.contains(sign)
            });
            let major = build.cuda.map(|cuda| cuda.major);
            let preloaded = if is_eager {
                preloads::named_in(self.context, &source, major)
            } else {
                Vec::new()
            };
            for path in preloaded {
                // These are asked for again by name, and are judged then.
                let load = self.process.open(path.as_os_str(), ObjectId::PROGRAM, &[]);
                let mut attempt = self.examine(load);
                attempt.requests.remove(0);
                self.commit_quietly(attempt);
            }
        }
        for path in imports {
            self.open(path.as_os_str(), ObjectId::PROGRAM, Weight::Required, "");
        }
    }

    fn use_framework(&mut self, framework: &Framework, build: &Build, entries: &[Entry]) {
        let caller = self.caller(framework);
        let unneeded = format!("{} does without it", build.name);
        if build.uses_cuda {
            self.open(OsStr::new(DRIVER), caller, Weight::Required, "");
        }
        for (name, weight) in openings::of_framework(self.context, self.subject, framework, build) {
            let is_linked =
                |it: &Request| it.via == Via::Needed && it.family() == Soname::family(&name);
            let is_own =
                |it: &Request| it.by.as_ref().is_some_and(|by| self.subject.distribution.has(by));
            if !self.requests.iter().any(|request| is_linked(request) && is_own(request)) {
                self.open(name.as_ref(), caller, weight, &unneeded);
            }
        }
        let is_later =
            |entry: &&Entry| framework.later.matches(&self.subject.relative(&entry.path));
        let (later, rest): (Vec<_>, Vec<_>) = entries.iter().partition(is_later);
        later.into_iter().for_each(|entry| self.enter(entry, |_| Weight::Sometimes));
        rest.into_iter().for_each(|entry| self.enter(entry, |_| Weight::Optional));
    }

    /// The library that calls `dlopen` for a framework, whose RUNPATH is the one that counts.
    fn caller(&self, framework: &Framework) -> ObjectId {
        let import = |name: &String| Import { name: name.clone(), version: None, library: None };
        let symbols = framework.caller.iter().map(import).collect_vec();
        let loaded = self.requests.iter().filter_map(|request| request.path.as_ref());
        let own = loaded.filter(|path| self.subject.distribution.has(path)).unique().collect_vec();
        let defines = |path: &&&FilePath| {
            self.context
                .loader
                .files
                .binary(path)
                .is_ok_and(|it| it.lacking(&symbols).len() < symbols.len())
        };
        let main = own.iter().find(|path| framework.main.matches(&path.name()));
        // Unless the extension module has its own, the copy that counts is in the lowest library,
        // which is loaded first and so binds to itself.
        let path =
            own.first().into_iter().chain(own.iter().rev()).find(defines).or(main).or(own.first());
        path.and_then(|path| self.process.find(path)).unwrap_or(ObjectId::PROGRAM)
    }

    fn use_package(&mut self, build: &Build, mut entries: Vec<Entry>) {
        for entry in entries.iter_mut().filter(|it| it.role != Role::Program) {
            entry.is_lacking = self.is_lacking(&entry.path);
        }
        let (subject, entries) = (self.subject, &entries);
        let chosen = self.choose(entries);
        let siblings = Siblings::of(entries);
        for entry in entries
            .iter()
            .sorted_by_key(|entry| entry.alternative.is_some_and(|it| Some(it) != chosen))
        {
            self.enter(entry, |load| match entry.alternative {
                Some(cuda) if Some(cuda) != chosen => Weight::Optional,
                _ => siblings.weigh(subject, entry, load),
            });
        }
        let is_vague =
            !subject.is_named || subject.distribution.uses_library_finder(self.context.python);
        let doubtful = if is_vague { Weight::Optional } else { Weight::Sometimes };
        let own: HashSet<&Path> = subject.binaries.iter().map(PathBuf::as_path).collect();
        let is_own = |path: &&FilePath| own.contains(&***path);
        let users = self
            .requests
            .iter()
            .filter(|it| it.need == Need::Required && catalog::is_cuda(&it.name));
        let user = users
            .filter_map(|it| it.by.as_ref())
            .find(is_own)
            .or(build.code.first().map(|it| &it.path));
        if let Some(user) = user.cloned() {
            let caller = self.process.adopt(&user);
            self.open(OsStr::new(DRIVER), caller, Weight::Required, "");
        }
        let asked = self.requests.iter().map(|request| request.family().to_owned()).collect_vec();
        let names = build
            .names
            .iter()
            .filter(|(_, name)| !asked.iter().any(|it| it == Soname::family(name)));
        for (_, names) in
            names.into_group_map_by(|(_, name)| Soname::family(name)).into_iter().sorted()
        {
            self.open_one_of(&names, doubtful);
        }
    }

    /// Opens the first of several names for one library that loads, or else the newest.
    fn open_one_of(&mut self, names: &[&(PathBuf, String)], weight: Weight) {
        let newest_first = names
            .iter()
            .sorted_by_key(|(_, name)| Soname::parse(name).and_then(|it| it.version))
            .rev()
            .collect_vec();
        let loads = |(user, name): &&&&(PathBuf, String)| {
            let caller = self.process.adopt(user);
            self.succeeds(name.as_ref(), caller)
        };
        let (user, name) = newest_first.iter().find(loads).unwrap_or(&newest_first[0]);
        let caller = self.process.adopt(user);
        let weight = if catalog::is_add_on(name) { Weight::Optional } else { weight };
        self.open(name.as_ref(), caller, weight, "it is only named, and may never be asked for");
    }

    /// Of several builds, the one for its framework's CUDA, or one that loads, or else the one that
    /// the driver would suit.
    fn choose(&mut self, entries: &[Entry]) -> Option<CudaVersion> {
        let builds = entries.iter().filter_map(|entry| entry.alternative).collect_vec();
        let ceiling = self
            .context
            .machine
            .summary
            .driver_cuda
            .unwrap_or(catalog::newest_minor(catalog::USUAL_CUDA));
        self.host_cuda.and_then(|cuda| entries::choose(&builds, cuda)).or_else(|| {
            let loads = |it: &&Entry| {
                it.alternative.is_some() && self.succeeds(it.path.as_os_str(), ObjectId::PROGRAM)
            };
            let working =
                entries.iter().filter(loads).filter_map(|entry| entry.alternative).collect_vec();
            let candidates = if working.is_empty() { builds } else { working }.into_iter();
            candidates
                .clone()
                .filter(|build| build.major <= ceiling.major)
                .max()
                .or(candidates.min())
        })
    }

    fn enter(&mut self, entry: &Entry, weigh: impl Fn(&[Request]) -> Weight) {
        let reason = format!("{} is optional", FilePath::from(entry.path.as_path()).name());
        let reason = if entry.alternative.is_some() { "another build is used" } else { &reason };
        if entry.role == Role::Program {
            let (process, load) =
                Process::start(self.context.loader, &entry.path, self.context.environment, &[]);
            let python = std::mem::replace(&mut self.process, process);
            let mut attempt = self.examine(load);
            let weight = weigh(&attempt.requests);
            let program = Request {
                name: self.subject.relative(&entry.path),
                status: Status::Ok,
                path: Some(entry.path.clone().into()),
                ..Request::default()
            };
            attempt.requests.insert(0, program);
            self.commit(attempt, weight, reason);
            self.process = python;
        } else if self.process.find(&entry.path).is_none() {
            let attempt = self.attempt(entry.path.as_os_str(), ObjectId::PROGRAM);
            let weight = weigh(&attempt.requests);
            self.commit(attempt, weight, reason);
        }
    }

    fn open(&mut self, name: &OsStr, caller: ObjectId, weight: Weight, reason: &str) {
        let attempt = self.attempt(name, caller);
        self.commit(attempt, weight, reason);
    }

    fn succeeds(&mut self, name: &OsStr, caller: ObjectId) -> bool {
        let load = self.process.open(name, caller, &[]);
        self.process.undo(&load);
        !load.failed()
    }

    fn is_lacking(&mut self, path: &Path) -> bool {
        let load = self.process.open(path.as_os_str(), ObjectId::PROGRAM, &[]);
        let is_lacking = load
            .steps
            .iter()
            .map(|step| self.process.describe(step))
            .any(|it| it.status == Status::Missing && !catalog::is_cuda_or_framework(&it.name));
        self.process.undo(&load);
        is_lacking
    }

    fn attempt(&mut self, name: &OsStr, caller: ObjectId) -> Attempt {
        let load = self.process.open(name, caller, &[]);
        self.examine(load)
    }

    fn examine(&self, mut load: Load) -> Attempt {
        let owner = |id| {
            self.context
                .python
                .owner_of(&self.context.loader.files.tidy(self.process.path(id)))
                .map(|it| &it.name)
        };
        let links_other_package = |user| {
            let libraries = self
                .process
                .needs(user)
                .filter(|id| !catalog::is_cuda(&self.process.path(*id).to_string_lossy()));
            libraries.filter_map(owner).any(|provider| Some(provider) != owner(user))
        };
        self.process.bind(&mut load, links_other_package);
        let mut requests = load.steps.iter().map(|step| self.process.describe(step)).collect_vec();
        for request in requests.iter_mut().filter(|it| it.status == Status::Missing) {
            request.status = pending_requirements::status(self.context, self.subject, request);
        }
        if !requests.iter().skip(1).any(Request::failed)
            && let Some(root @ Request { fault: Some(Fault::Dependency { .. }), .. }) =
                requests.first_mut()
        {
            (root.status, root.fault) = (Status::Ok, None);
        }
        Attempt { load, requests }
    }

    /// Keeps a load that nothing depends on, and reports it only if it works.
    fn commit_quietly(&mut self, attempt: Attempt) {
        if attempt.load.failed() {
            self.process.undo(&attempt.load);
        } else {
            self.commit(attempt, Weight::Required, "");
        }
    }

    fn commit(&mut self, attempt: Attempt, weight: Weight, reason: &str) {
        let failed = attempt.failed();
        let Attempt { load, requests } = attempt;
        let number = self.requests.last().map_or(0, |request| request.load + 1);
        self.requests.extend(requests.into_iter().map(|request| Request {
            need: match weight {
                Weight::Required => Need::Required,
                Weight::Sometimes => Need::Uncertain,
                Weight::Optional if request.failed() => Need::Harmless(reason.to_owned()),
                Weight::Optional => Need::Optional,
            },
            load: number,
            ..request
        }));
        // After a required load we go on as if it had been mended, to find what fails next.
        if failed && weight != Weight::Required {
            return self.process.undo(&load);
        }
        self.process.make_global(&load);
        let arrivals =
            load.steps.iter().filter_map(|step| step.object).filter(|id| load.is_new(*id)).unique();
        for id in arrivals.collect_vec() {
            let path = self.process.path(id);
            let binary =
                self.context.loader.files.binary(path).ok().filter(|binary| !binary.is_expected());
            let soname = binary.and_then(|it| it.elf.soname.clone()).unwrap_or_default();
            for (part, is_vital) in catalog::parts_of(&soname.to_string_lossy()) {
                self.open(
                    part.as_ref(),
                    id,
                    weight.max(if is_vital { Weight::Required } else { Weight::Sometimes }),
                    reason,
                );
            }
        }
    }
}
