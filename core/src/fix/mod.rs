//! From causes to commands that fit this machine. Where the loader model can try a cure, it does.

mod builds;
mod driver;
mod install;
mod installer;
mod reach;
mod rehearsal;
mod shell;

use std::path::PathBuf;

use itertools::Itertools;
pub use rehearsal::Rehearsal;

use crate::diagnose::{Case, Diagnosis, Remedy};
use crate::host::Environment;
use crate::loader::Change;
use crate::model::{Finding, Fix, Request};

/// All that is needed to fit a cure.
pub struct Workshop<'a> {
    /// The evidence.
    pub case: &'a Case<'a>,
    /// The shell that the command will be pasted into.
    pub environment: &'a Environment,
    /// Plays the requests again with a change made.
    pub rehearsal: Rehearsal<'a>,
}

impl Workshop<'_> {
    /// The finding of `diagnosis`, with its fixes.
    pub fn finish(&self, diagnosis: Diagnosis) -> Finding {
        let Diagnosis { mut finding, requests, remedies } = diagnosis;
        let fixes = remedies.into_iter().flat_map(|remedy| self.fixes(remedy, &requests));
        finding.fixes.extend(fixes.unique_by(|fix| (fix.command.clone(), fix.summary.clone())));
        finding
    }

    fn fixes(&self, remedy: Remedy, requests: &[&Request]) -> Vec<Fix> {
        match remedy {
            Remedy::DropPathEntries => Vec::from_iter(reach::drop_entries(self, requests)),
            Remedy::Reach => Vec::from_iter(reach::right_copies(self, requests)),
            Remedy::Install => install::missing(self, requests),
            Remedy::Upgrade => install::newer(self, requests),
            Remedy::Reinstall => install::again(self, requests),
            Remedy::Match { extension, framework } => {
                vec![builds::matching(self, extension, framework)]
            }
            Remedy::OtherBuild(build) => vec![builds::suitable(self, build)],
            Remedy::GpuBuild(build) => Vec::from_iter(builds::with_cuda(self, build)),
            Remedy::NewerDriver(cuda) => vec![driver::upgrade(self.case.machine, cuda)],
            Remedy::InstallDriver => driver::install(self.case.machine, requests),
            Remedy::Preload(library) => {
                let change = Change { preload: vec![library], ..Change::default() };
                vec![Fix::command("Load it first", shell::command(&change, self.environment))]
            }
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
