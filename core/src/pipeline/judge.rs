//! From subjects to a report, by prediction alone.

use itertools::Itertools;

use super::target::Stage;
use crate::diagnose::{Case, Diagnosis, prepare};
use crate::files::Files;
use crate::host::{Machine, Python};
use crate::loader::{Change, Loader};
use crate::model::{Process, Report, Request};
use crate::predict::{self, Build, Scene, Subject};

/// Subjects, and the machine that they would run on.
pub(super) struct Hearing<'a> {
    pub(super) stage: &'a Stage,
    pub(super) files: &'a Files,
    pub(super) machine: &'a Machine,
    pub(super) subjects: Vec<Subject>,
    pub(super) is_thorough: bool,
    pub(super) all: bool,
}

impl Hearing<'_> {
    /// The report, with the diagnoses that `more` adds.
    pub(super) fn report(
        mut self,
        command: &str,
        more: impl for<'c> FnOnce(&Case<'c>) -> Vec<Diagnosis<'c>>,
    ) -> Report {
        let (machine, nothing) = (self.machine, Python::default());
        let loader = Loader { files: self.files, setup: &self.stage.setup };
        let python = machine.pythons.first().unwrap_or(&nothing);
        let scene = Scene {
            loader,
            machine,
            python,
            environment: &self.stage.environment,
            is_thorough: self.is_thorough,
        };
        self.subjects.retain(|subject| subject.is_named || subject.concerns_cuda(scene));
        // NVIDIA's wheels are judged by what uses them, if anything does.
        if self.subjects.iter().any(|subject| subject.concerns_cuda(scene)) {
            self.subjects.retain(|subject| !subject.is_nvidia());
        }

        let (mut requests, mut builds) = (Vec::new(), Vec::new());
        for subject in &self.subjects {
            let mut prediction = predict::predict(scene, subject);
            if subject.foreign.is_none() {
                prepare::infer_cuda(&mut prediction.requests, machine);
                prepare::find_available(&mut prediction.requests, machine, loader);
            }
            requests.extend(prediction.requests);
            builds.push(prediction.build);
        }
        let requests = prepare::fold(requests, self.all);

        // A prediction has no process, but its fixes are for this shell.
        let shell =
            [Process { environment: self.stage.environment.reported(), ..Process::default() }];
        let case =
            Case { requests: &requests, processes: &shell, machine, builds: &builds, ending: None };
        let play = |change: &Change| rehearse(scene, &self.subjects, change);
        let findings = super::conclude(&case, more(&case), &self.stage.environment, &play);
        Report {
            gpu_code: gpu_code(&builds),
            findings,
            requests,
            ..Report::new(command, machine.summary.clone())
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

pub(super) fn gpu_code(builds: &[Build]) -> Vec<crate::model::GpuCode> {
    builds.iter().flat_map(|build| &build.code).map(predict::GpuLibrary::summary).collect_vec()
}
