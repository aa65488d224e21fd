//! From causes to fixes that suit this machine. Where the loader model can try one, it does.

mod build_tools;
mod builds;
mod check;
mod compilers;
mod driver;
mod install;
mod install_plan;
mod search_path;
mod system;

use std::path::{Path, PathBuf};

use check::FixCheck;
pub use install::install_options;
use itertools::Itertools;

use crate::action::{Action, PlannedFix, UNKNOWN_HOME};
use crate::diagnose::{Diagnosis, Remedy};
use crate::evidence::{Evidence, Question};
use crate::host::Environment;
use crate::loader::Change;
use crate::model::{Finding, Request, prose};

/// Turns remedies into fixes.
pub struct FixPlanner<'a> {
    evidence: &'a Evidence<'a>,
    check: FixCheck<'a>,
}

impl<'a> FixPlanner<'a> {
    /// One for the machine and the shell of `evidence`.
    pub fn new(evidence: &'a Evidence<'a>) -> Self {
        Self { evidence, check: FixCheck::new(evidence) }
    }

    /// The finding of `diagnosis`, with its fixes.
    pub fn attach_fixes(&self, diagnosis: Diagnosis) -> Finding {
        let Diagnosis { mut finding, requests, remedies, .. } = diagnosis;
        finding.ranks = prose::runs(self.evidence.ranks_of(&requests));
        for mut fix in
            remedies.into_iter().filter_map(|remedy| self.fix(remedy, &requests)).unique()
        {
            if self.evidence.question == Question::RunningProcess && fix.changes_variables() {
                fix.summary.push_str(", where that process is started, and restart it");
            }
            finding.fixes.push(fix.into());
        }
        finding
    }

    /// The one change that mends as many of `diagnoses` as the machine's own files can, with its
    /// links in `folder`, and the fix that does the same for good.
    pub fn local_change(
        &self,
        diagnoses: &[Diagnosis],
        folder: &Path,
    ) -> Option<(Change, Option<PlannedFix>)> {
        let (mut mended, mut change) = (Vec::new(), None);
        for diagnosis in diagnoses {
            if !diagnosis.remedies.iter().any(|remedy| matches!(remedy, Remedy::UseRightCopies)) {
                continue;
            }
            let have_copies =
                diagnosis.requests.iter().filter(|it| it.alternatives().next().is_some());
            let together = mended.iter().chain(have_copies).copied().collect_vec();
            if let Some(wider) = search_path::in_private(self, &together, folder)
                && wider != Change::default()
            {
                (mended, change) = (together, Some(wider));
            }
        }
        let change = change?;
        let permanent = search_path::drop_entries(self, &mended)
            .or_else(|| search_path::right_copies(self, &mended));
        Some((change, permanent))
    }

    fn fix(&self, remedy: Remedy, requests: &[&Request]) -> Option<PlannedFix> {
        let machine = &self.evidence.machine;
        Some(match remedy {
            Remedy::DropPathEntries => search_path::drop_entries(self, requests)?,
            Remedy::UseRightCopies => search_path::right_copies(self, requests)?,
            Remedy::Install => install::missing(self, requests),
            Remedy::Upgrade => install::newer(self, requests),
            Remedy::Reinstall => install::again(self, requests),
            Remedy::Restore(wheels) => install::restore(self, &wheels)?,
            Remedy::Match { extension, framework } => builds::matching(self, extension, framework),
            Remedy::OtherBuild(build) => builds::suitable(self, build),
            Remedy::GpuBuild { framework, python, installed } => {
                builds::with_cuda(self, framework, python, installed)?
            }
            Remedy::KeepOne { keep, drop } => builds::only_one(self, keep, drop),
            Remedy::NewerDriver(cuda) => driver::upgrade(machine, cuda),
            Remedy::InstallDriver => driver::install(machine, requests),
            Remedy::Preload(library) => PlannedFix::new(
                "Load it first",
                [Action::PrependPaths("LD_PRELOAD", vec![library])],
            ),
            Remedy::Replace => system::replace(self, requests),
            Remedy::Remove(paths) => system::remove(self, &paths),
            Remedy::Ldconfig(folder) => system::ldconfig(self, folder.as_ref()),
            Remedy::SwapToolkit { from, to } => compilers::swap_toolkit(self, from, to),
            Remedy::OlderGcc(newest) => compilers::older_gcc(self, newest),
            Remedy::Libdevice(build) => compilers::libdevice(self, build),
            Remedy::BuildTool(missing, python) => build_tools::provide(self, &missing, python),
            Remedy::LinkerName(driver) => compilers::linker_name(self, &driver),
            Remedy::Trace(_) if self.evidence.run.is_some() => return None,
            Remedy::Trace(what) => PlannedFix::advice(format!(
                "Put `cudatrace` in front of the program's command and run it again, to see {what}"
            )),
            Remedy::Ready(fix) => fix,
        })
    }

    /// The steps that make `change` in the user's shell.
    fn actions(&self, change: &Change) -> Vec<Action> {
        Action::of_change(change, self.evidence.shell)
    }

    fn private_folder(&self, name: &str) -> PathBuf {
        private_folder(self.evidence.shell, name)
    }
}

/// Where a fix may put files of its own: under the user's home, apart from all else.
fn private_folder(shell: &Environment, name: &str) -> PathBuf {
    match shell.folders("HOME").next() {
        Some(home) => home.join(".local/lib").join(name),
        None if shell.directory.is_absolute() => shell.directory.join(name),
        None => Path::new(UNKNOWN_HOME).join(".local/lib").join(name),
    }
}
