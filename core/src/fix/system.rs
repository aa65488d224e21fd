//! Fixes that put the machine's own files in order.

use super::{FixPlanner, install};
use crate::action::{Action, PlannedFix, User};
use crate::model::{FilePath, Request};

pub(super) fn ldconfig(planner: &FixPlanner, folder: Option<&FilePath>) -> PlannedFix {
    const SETTINGS: &str = "/etc/ld.so.conf.d/nvidia-driver.conf";
    let user = User::administrator(&planner.evidence.machine.platform);
    let rebuild = Action::Run(user, vec!["ldconfig".to_owned()]);
    match folder {
        None => PlannedFix::new("Rebuild the cache", [rebuild]),
        Some(folder) => {
            let add = Action::AppendLine(user, SETTINGS, folder.as_os_str().to_owned());
            PlannedFix::new("Add the folder to the cache", [add, rebuild])
        }
    }
}

fn removal(planner: &FixPlanner, paths: &[FilePath]) -> Action {
    let is_systems = paths.iter().any(|path| path.starts_with("/usr") || path.starts_with("/opt"));
    let user = if is_systems {
        User::administrator(&planner.evidence.machine.platform)
    } else {
        User::Current
    };
    Action::Remove(user, paths.iter().map(|path| path.to_path_buf()).collect())
}

pub(super) fn remove(planner: &FixPlanner, paths: &[FilePath]) -> PlannedFix {
    let summary = "Remove the false name, and install that version if something needs it";
    PlannedFix::new(summary, [removal(planner, paths)])
}

/// Takes away the files that `requests` found, and installs the real ones.
pub(super) fn replace(planner: &FixPlanner, requests: &[&Request]) -> PlannedFix {
    let paths: Vec<FilePath> = requests.iter().filter_map(|request| request.path.clone()).collect();
    let install = install::missing(planner, requests);
    let actions = [removal(planner, &paths)].into_iter().chain(install.actions);
    PlannedFix::new(format!("Remove the false name. {}", install.summary), actions)
}
