//! Sets a log beside this machine, whether it was pasted or is what a traced program printed.

use crate::catalog;
use crate::evidence::{Evidence, LoadSource, LogEvidence};
use crate::files::Files;
use crate::host::{Machine, Presence};
use crate::model::{Basis, Request, Status, text_of};

/// Why the log cannot be from this machine, if it cannot.
pub(super) fn elsewhere(logged: &LogEvidence, files: &Files, machine: &Machine) -> Option<String> {
    let LogEvidence { host, requests, .. } = logged;
    if host.is_windows {
        return Some("it is from Windows".to_owned());
    }
    if let Some(path) = host.paths.iter().find(|path| !files.exists(path)) {
        return Some(format!("{} is not here", text_of(path)));
    }
    if let Some(driver) = &host.driver
        && machine.driver.as_ref() != Some(driver)
    {
        return Some(format!("its driver is {driver}"));
    }
    if let Some(gpu) = &host.gpu
        && machine.devices.presence == Presence::Absent
    {
        return Some(format!("it has a {gpu}"));
    }
    let loaded = requests.iter().filter(|it| it.status == Status::Ok).map(|it| it.name.clone());
    let mut loaded = loaded.chain(requests.iter().filter_map(|it| Some(it.by.as_ref()?.name())));
    let is_absent = |name: &String| {
        catalog::is_cuda(name)
            && !machine.libraries.iter().any(|it| catalog::same_release(&it.soname, name))
    };
    Some(format!("it loaded {}, which is not here", loaded.find(is_absent)?))
}

/// The source that makes each failed load of the log again in the model. If it fails here too, the
/// machine tells why.
pub(super) fn failures<'a>(logged: &LogEvidence) -> LoadSource<'a> {
    let matters = |request: &&Request| request.failed() && request.need.harmless().is_none();
    LoadSource::Logged(logged.requests.iter().filter(matters).cloned().collect())
}

/// Gives `evidence` the log, whose loads are from now on as the model made them.
pub(super) fn attach<'a>(mut logged: LogEvidence<'a>, evidence: &mut Evidence<'a>) {
    let remade = evidence.requests.iter().filter(|it| it.evidence == Basis::Quoted);
    logged.requests.retain(|quoted| remade.clone().all(|it| it.name != quoted.name));
    logged.requests.extend(remade.cloned());
    logged.requests.sort_by_key(|request| request.lines.first().copied());
    evidence.log = Some(logged);
}

/// Takes from the log each load that the trace saw too, and gives its lines to what was seen.
pub(super) fn yield_to_trace(logged: &mut LogEvidence, traced: &mut [Request]) {
    logged.requests.retain(|quoted| {
        let mut is_seen = false;
        for seen in traced.iter_mut().filter(|it| it.file_name() == quoted.file_name()) {
            is_seen = true;
            if seen.failed() {
                seen.lines.extend(&quoted.lines);
            }
        }
        !is_seen
    });
}
