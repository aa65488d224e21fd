//! From subjects to a report, by prediction and by asking the driver.

use itertools::Itertools;

use super::gpu::{self, Smoke};
use super::target::TargetSystem;
use crate::diagnose::{self, Case, Diagnosis, prepare};
use crate::files::Files;
use crate::fix::{FixCheck, FixPlanner};
use crate::host::{Machine, Python};
use crate::loader::{Change, Loader};
use crate::model::{Fact, GpuCode, Need, Process, Report, Request, Status};
use crate::predict::{self, Build, PredictContext, Prediction, PreviousLoad, Subject};
use crate::smoke::Prober;

/// What a command is about.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// Packages, which are read in full.
    Packages,
    /// The machine, and the packages on it.
    Machine,
    /// A program that is about to start, which has no time for the driver.
    Program,
    /// The GPU alone. The packages only say which libraries to try.
    Gpu,
}

/// Subjects, and the machine that they would run on.
pub(super) struct Hearing<'a> {
    system: &'a TargetSystem,
    files: &'a Files,
    machine: Machine,
    subjects: Vec<Subject>,
    scope: Scope,
    /// Kernels to run.
    pub(super) smoke: Option<&'a Smoke>,
    /// Whether to list libraries that have nothing to do with CUDA.
    pub(super) all: bool,
    /// What a running process has loaded, which outranks what would be predicted.
    pub(super) loaded: Vec<Request>,
    /// The loads of earlier runs.
    pub(super) previous_loads: &'a [PreviousLoad],
}

impl<'a> Hearing<'a> {
    /// Of the `subjects` that nobody named, it keeps those that have to do with CUDA.
    pub(super) fn new(
        system: &'a TargetSystem,
        files: &'a Files,
        machine: Machine,
        mut subjects: Vec<Subject>,
        scope: Scope,
    ) -> Self {
        let mut hearing = Self {
            system,
            files,
            machine,
            subjects: Vec::new(),
            scope,
            smoke: None,
            all: false,
            loaded: Vec::new(),
            previous_loads: &[],
        };
        let context = hearing.context();
        subjects.retain(|subject| subject.is_named || subject.concerns_cuda(context));
        // NVIDIA's wheels are judged by what uses them, if anything does.
        if subjects.iter().any(|subject| subject.concerns_cuda(context)) {
            subjects.retain(|subject| !subject.is_nvidia());
        }
        hearing.subjects = subjects;
        hearing
    }

    fn loader(&self) -> Loader<'_> {
        Loader { files: self.files, setup: &self.system.setup }
    }

    fn context(&self) -> PredictContext<'_> {
        static NO_PYTHON: std::sync::LazyLock<Python> = std::sync::LazyLock::new(Python::default);
        let python = self.machine.pythons.first().unwrap_or(&NO_PYTHON);
        let reads_all = self.scope == Scope::Packages;
        PredictContext {
            loader: self.loader(),
            machine: &self.machine,
            python,
            environment: &self.system.environment,
            reads_all,
        }
    }

    /// What any program gets of the driver, whether or not a package asks.
    fn driver_requests(&self, change: &Change) -> Vec<Request> {
        let names: &[&str] = match (self.scope, self.smoke) {
            (Scope::Machine, _) => &["libcuda.so.1", "libcuda.so", "libnvidia-ml.so.1"],
            (_, Some(_)) => &["libcuda.so.1"],
            (_, None) => &[],
        };
        let (files, environment) =
            (change.files(self.files), change.environment(&self.system.environment));
        let mut requests =
            gpu::plain_requests(Loader { files: &files, ..self.loader() }, &environment, names);
        requests
            .iter_mut()
            .filter(|it| names[1..].contains(&&*it.name))
            .for_each(|it| it.need = Need::Optional);
        requests
    }

    fn predict(&self) -> (Vec<Request>, Vec<Build>) {
        let prepared = |mut requests: Vec<Request>, builds: &[Build]| {
            prepare::infer_cuda(&mut requests, &self.machine);
            prepare::find_available(&mut requests, &self.machine, self.loader());
            prepare::mark_wrong_copies(&mut requests, builds);
            requests
        };
        let mut requests = prepared(self.driver_requests(&Change::default()), &[]);
        let mut builds = Vec::new();
        for subject in &self.subjects {
            let Prediction { requests: own, build } = predict::predict(self.context(), subject);
            requests.extend(if subject.foreign.is_none() {
                prepared(own, std::slice::from_ref(&build))
            } else {
                own
            });
            builds.push(build);
        }
        requests.extend(prepared(
            predict::repeat_previous_loads(self.context(), self.previous_loads),
            &builds,
        ));
        requests.retain(|request| self.loaded.iter().all(|it| it.name != request.name));
        requests.splice(..0, prepared(self.loaded.clone(), &builds));
        (prepare::fold(requests, self.all), builds)
    }

    /// The requests as they would go with `change` made.
    fn rehearse(&self, change: &Change) -> Vec<Request> {
        [
            self.driver_requests(change),
            rehearse(self.context(), &self.subjects, self.previous_loads, change),
        ]
        .concat()
    }

    /// A prediction has no process, but its fixes are for this shell.
    fn shell(&self) -> [Process; 1] {
        [Process { environment: self.system.environment.reported(), ..Process::default() }]
    }

    /// What `work` makes of the diagnoses, without a word to the driver.
    pub(super) fn deliberate<T>(&self, work: impl FnOnce(&FixPlanner, &[Diagnosis]) -> T) -> T {
        let ((requests, builds), shell) = (self.predict(), self.shell());
        let case =
            Case { processes: &shell, builds: &builds, ..Case::new(&requests, &self.machine) };
        let play = |change: &Change| self.rehearse(change);
        let mut diagnoses = diagnose::diagnose(&case);
        diagnose::sort(&mut diagnoses);
        work(
            &FixPlanner {
                case: &case,
                environment: &self.system.environment,
                check: FixCheck::new(&play),
            },
            &diagnoses,
        )
    }

    /// The report, with the diagnoses that `more` adds and the facts that `observe` gives.
    pub(super) fn report(
        mut self,
        command: &str,
        more: impl for<'c> FnOnce(&Case<'c>) -> Vec<Diagnosis<'c>>,
        observe: impl FnOnce(&Case) -> Vec<Fact>,
    ) -> Report {
        let (mut requests, mut builds) = self.predict();
        let (system, loader) =
            (self.system, Loader { files: self.files, setup: &self.system.setup });
        let has_driver =
            requests.iter().any(|it| it.name == "libcuda.so.1" && it.status == Status::Ok);
        let probe = match self.smoke {
            Some(smoke) => {
                Some(gpu::exercise(smoke, loader, &system.environment, &self.machine, &requests))
            }
            None => (has_driver && system.is_here && !self.machine.is_assumed).then(|| {
                Prober { environment: &system.environment, timeout: gpu::TIMEOUT }.describe()
            }),
        };
        if let Some(probe) = &probe {
            gpu::learn(probe, &mut self.machine, &mut requests, loader);
            // GPU code is worth reading now that a GPU is known.
            if self.scope != Scope::Gpu && probe.has_gpu() {
                builds = self.predict().1;
            }
        }
        if self.scope == Scope::Gpu {
            (builds, self.subjects) = Default::default();
            requests.retain(|request| request.by.is_none());
        }

        let shell = self.shell();
        // A scan asks the driver only to learn of the GPU, and does not judge one that will not say.
        let is_heard = |probe: &&crate::smoke::Probe| {
            self.scope != Scope::Packages || self.smoke.is_some() || probe.error().is_some()
        };
        let silent = crate::smoke::Probe::default();
        let heard = probe.as_ref().map(|probe| Some(probe).filter(is_heard).unwrap_or(&silent));
        let case = Case {
            processes: &shell,
            builds: &builds,
            probe: heard,
            is_about_machine: self.scope == Scope::Machine,
            ..Case::new(&requests, &self.machine)
        };
        let (play, facts) = (|change: &Change| self.rehearse(change), observe(&case));
        let findings = super::conclude(&case, more(&case), &system.environment, &play);
        let checks =
            probe.filter(|_| self.smoke.is_some()).map(|probe| probe.checks).unwrap_or_default();
        Report {
            gpu_code: gpu_code(&builds),
            findings,
            requests,
            checks,
            facts,
            ..super::report_in(&system.environment, command, &self.machine)
        }
    }
}

/// The requests of `subjects` and of `previous_loads`, with `change` made.
pub(super) fn rehearse(
    context: PredictContext,
    subjects: &[Subject],
    previous_loads: &[PreviousLoad],
    change: &Change,
) -> Vec<Request> {
    let (files, environment) =
        (change.files(context.loader.files), change.environment(context.environment));
    let context = PredictContext {
        loader: Loader { files: &files, ..context.loader },
        environment: &environment,
        ..context
    };
    subjects
        .iter()
        .flat_map(|it| predict::predict(context, it).requests)
        .chain(predict::repeat_previous_loads(context, previous_loads))
        .collect()
}

pub(super) fn gpu_code(builds: &[Build]) -> Vec<GpuCode> {
    builds.iter().flat_map(|build| &build.code).map(predict::GpuLibrary::summary).collect_vec()
}
