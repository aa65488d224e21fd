//! From subjects to a report, by prediction and by asking the driver.

use itertools::Itertools;

use super::gpu::{self, Smoke};
use super::target::Stage;
use crate::diagnose::{Case, Diagnosis, prepare};
use crate::files::Files;
use crate::host::{Machine, Python};
use crate::loader::{Change, Loader};
use crate::model::{GpuCode, Need, Process, Report, Request, Status};
use crate::predict::{self, Build, Scene, Subject};
use crate::smoke::Prober;

/// What a command is about.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// Packages, which are read in full.
    Packages,
    /// The machine, and the packages on it.
    Machine,
    /// The GPU alone. The packages only say which libraries to try.
    Gpu,
}

/// Subjects, and the machine that they would run on.
pub(super) struct Hearing<'a> {
    pub(super) stage: &'a Stage,
    pub(super) files: &'a Files,
    pub(super) machine: Machine,
    pub(super) subjects: Vec<Subject>,
    pub(super) scope: Scope,
    pub(super) smoke: Option<&'a Smoke>,
    pub(super) all: bool,
}

impl Hearing<'_> {
    fn loader(&self) -> Loader<'_> {
        Loader { files: self.files, setup: &self.stage.setup }
    }

    fn scene(&self) -> Scene<'_> {
        static NO_PYTHON: std::sync::LazyLock<Python> = std::sync::LazyLock::new(Python::default);
        let python = self.machine.pythons.first().unwrap_or(&NO_PYTHON);
        let is_thorough = self.scope == Scope::Packages;
        Scene {
            loader: self.loader(),
            machine: &self.machine,
            python,
            environment: &self.stage.environment,
            is_thorough,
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
            (change.files(self.files), change.environment(&self.stage.environment));
        let mut requests =
            gpu::plain_requests(Loader { files: &files, ..self.loader() }, &environment, names);
        requests
            .iter_mut()
            .filter(|it| names[1..].contains(&&*it.name))
            .for_each(|it| it.need = Need::Optional);
        requests
    }

    fn predict(&self) -> (Vec<Request>, Vec<Build>) {
        let (mut requests, mut builds) = (self.driver_requests(&Change::default()), Vec::new());
        prepare::find_available(&mut requests, &self.machine, self.loader());
        for subject in &self.subjects {
            let mut prediction = predict::predict(self.scene(), subject);
            if subject.foreign.is_none() {
                prepare::infer_cuda(&mut prediction.requests, &self.machine);
                prepare::find_available(&mut prediction.requests, &self.machine, self.loader());
            }
            requests.extend(prediction.requests);
            builds.push(prediction.build);
        }
        (prepare::fold(requests, self.all), builds)
    }

    /// The report, with the diagnoses that `more` adds.
    pub(super) fn report(
        mut self,
        command: &str,
        more: impl for<'c> FnOnce(&Case<'c>) -> Vec<Diagnosis<'c>>,
    ) -> Report {
        let mut subjects = std::mem::take(&mut self.subjects);
        subjects.retain(|subject| subject.is_named || subject.concerns_cuda(self.scene()));
        // NVIDIA's wheels are judged by what uses them, if anything does.
        if subjects.iter().any(|subject| subject.concerns_cuda(self.scene())) {
            subjects.retain(|subject| !subject.is_nvidia());
        }
        self.subjects = subjects;

        let (mut requests, mut builds) = self.predict();
        let (stage, loader) = (self.stage, Loader { files: self.files, setup: &self.stage.setup });
        let has_driver =
            requests.iter().any(|it| it.name == "libcuda.so.1" && it.status == Status::Ok);
        let probe = match self.smoke {
            Some(smoke) => {
                Some(gpu::exercise(smoke, loader, &stage.environment, &self.machine, &requests))
            }
            None => (has_driver && stage.is_here && !self.machine.is_assumed).then(|| {
                Prober { environment: &stage.environment, patience: gpu::PATIENCE }.describe()
            }),
        };
        if let Some(probe) = &probe {
            gpu::learn(probe, &mut self.machine, &mut requests, loader);
            // GPU code is worth reading now that a GPU is known.
            if self.scope == Scope::Machine && probe.has_gpu() {
                builds = self.predict().1;
            }
        }
        if self.scope == Scope::Gpu {
            (builds, self.subjects) = Default::default();
            requests.retain(|request| request.by.is_none());
        }

        // A prediction has no process, but its fixes are for this shell.
        let shell = [Process { environment: stage.environment.reported(), ..Process::default() }];
        // A scan asks the driver only to learn of the GPU, and does not judge one that will not say.
        let is_heard = |probe: &&crate::smoke::Probe| {
            self.scope != Scope::Packages || self.smoke.is_some() || probe.error().is_some()
        };
        let silent = crate::smoke::Probe::default();
        let heard = probe.as_ref().map(|probe| Some(probe).filter(is_heard).unwrap_or(&silent));
        let case = Case {
            requests: &requests,
            processes: &shell,
            machine: &self.machine,
            builds: &builds,
            probe: heard,
            is_about_machine: self.scope == Scope::Machine,
            ending: None,
        };
        let play = |change: &Change| {
            [self.driver_requests(change), rehearse(self.scene(), &self.subjects, change)].concat()
        };
        let findings = super::conclude(&case, more(&case), &stage.environment, &play);
        let checks =
            probe.filter(|_| self.smoke.is_some()).map(|probe| probe.checks).unwrap_or_default();
        Report {
            gpu_code: gpu_code(&builds),
            findings,
            requests,
            checks,
            ..Report::new(command, self.machine.summary.clone())
        }
    }
}

/// The requests of `subjects` with `change` made.
pub(super) fn rehearse(scene: Scene, subjects: &[Subject], change: &Change) -> Vec<Request> {
    let (files, environment) =
        (change.files(scene.loader.files), change.environment(scene.environment));
    let scene = Scene {
        loader: Loader { files: &files, ..scene.loader },
        environment: &environment,
        ..scene
    };
    subjects.iter().flat_map(|subject| predict::predict(scene, subject).requests).collect()
}

pub(super) fn gpu_code(builds: &[Build]) -> Vec<GpuCode> {
    builds.iter().flat_map(|build| &build.code).map(predict::GpuLibrary::summary).collect_vec()
}
