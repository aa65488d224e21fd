//! From causes to commands that fit this machine. Where the loader model can try a cure, it does.

pub mod anywhere;
mod builds;
mod check;
mod driver;
mod install;
mod installer;
mod search_path;
mod shell;
mod upkeep;

use std::path::{Path, PathBuf};

pub use check::FixCheck;
use itertools::Itertools;
pub use shell::prepend;

use crate::diagnose::{Case, Diagnosis, Remedy};
use crate::host::Environment;
use crate::loader::Change;
use crate::model::{Finding, Fix, Request, prose};

/// All that is needed to fit a cure.
pub struct FixPlanner<'a> {
    /// The evidence.
    pub case: &'a Case<'a>,
    /// The shell that the command will be pasted into.
    pub environment: &'a Environment,
    /// Plays the requests again with a change made.
    pub check: FixCheck<'a>,
}

impl FixPlanner<'_> {
    /// The finding of `diagnosis`, with its fixes.
    pub fn attach_fixes(&self, diagnosis: Diagnosis) -> Finding {
        let Diagnosis { mut finding, requests, remedies } = diagnosis;
        let askers = self
            .case
            .processes
            .iter()
            .filter(|it| requests.iter().any(|request| request.process == Some(it.pid)));
        finding.ranks = prose::runs(askers.filter_map(|process| process.rank));
        let fixes = remedies.into_iter().flat_map(|remedy| self.fixes(remedy, &requests));
        finding.fixes.extend(fixes.unique_by(|fix| (fix.command.clone(), fix.summary.clone())));
        finding
    }

    /// The one change that cures as many of `diagnoses` as the machine's own files can, with its
    /// links in `folder`, and the fix that does the same for good.
    pub fn cure(&self, diagnoses: &[Diagnosis], folder: &Path) -> Option<(Change, Option<Fix>)> {
        let is_local = |it: &&Diagnosis| it.remedies.iter().any(|it| matches!(it, Remedy::Reach));
        let (mut cured, mut change) = (Vec::new(), None);
        for diagnosis in diagnoses.iter().filter(is_local) {
            let curable = diagnosis.requests.iter().filter(|it| it.alternatives().next().is_some());
            let together = cured.iter().chain(curable).copied().collect_vec();
            if let Some(wider) = search_path::in_private(self, &together, folder)
                .filter(|it| *it != Change::default())
            {
                (cured, change) = (together, Some(wider));
            }
        }
        Some((
            change?,
            search_path::drop_entries(self, &cured)
                .or_else(|| search_path::right_copies(self, &cured)),
        ))
    }

    fn fixes(&self, remedy: Remedy, requests: &[&Request]) -> Vec<Fix> {
        match remedy {
            Remedy::DropPathEntries => Vec::from_iter(search_path::drop_entries(self, requests)),
            Remedy::Reach => Vec::from_iter(search_path::right_copies(self, requests)),
            Remedy::Install => install::missing(self, requests),
            Remedy::InstallAnywhere => {
                let names = requests.iter().map(|it| it.file_name()).collect_vec();
                anywhere::install(&names).into_iter().take(1).collect()
            }
            Remedy::Upgrade => install::newer(self, requests),
            Remedy::Reinstall => install::again(self, requests),
            Remedy::Match { extension, framework } => {
                vec![builds::matching(self, extension, framework)]
            }
            Remedy::OtherBuild(build) => vec![builds::suitable(self, build)],
            Remedy::GpuBuild { framework, python, installed } => {
                Vec::from_iter(builds::with_cuda(self, framework, python, installed))
            }
            Remedy::NewerDriver(cuda) => vec![driver::upgrade(self.case.machine, cuda)],
            Remedy::InstallDriver => driver::install(self.case.machine, requests),
            Remedy::Preload(library) => {
                let change = Change { preload: vec![library], ..Change::default() };
                vec![Fix::command("Load it first", shell::command(&change, self.environment))]
            }
            Remedy::Restore(wheels) => Vec::from_iter(install::restore(self, &wheels)),
            Remedy::Replace => upkeep::replace(self, requests),
            Remedy::Remove(paths) => vec![upkeep::remove(self, &paths)],
            Remedy::Ldconfig(folder) => vec![upkeep::ldconfig(self, folder.as_ref())],
            Remedy::KeepOne { keep, drop } => vec![builds::only_one(self, keep, drop)],
            Remedy::SwapToolkit { from, to } => vec![upkeep::swap_toolkit(self, from, to)],
            Remedy::OlderGcc(newest) => vec![upkeep::older_gcc(self, newest)],
            Remedy::Libdevice(build) => vec![upkeep::libdevice(self, build)],
            Remedy::LinkerName(driver) => vec![upkeep::linker_name(self, &driver)],
            Remedy::Ready(fix) => vec![fix],
        }
    }

    /// Where a fix may put files of its own: under the user's home, apart from all else.
    fn private_folder(&self, name: &str) -> PathBuf {
        let home = self.environment.folders("HOME").next();
        home.map_or_else(|| self.environment.directory.clone(), |home| home.join(".local/lib"))
            .join(name)
    }
}
