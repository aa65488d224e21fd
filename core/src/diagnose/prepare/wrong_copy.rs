//! Loads that succeed, and have still taken the wrong file.

use itertools::Itertools;

use crate::catalog;
use crate::model::{Fault, Library, Request, Soname, Status, Version};
use crate::predict::Build;

/// The products whose libraries share private interfaces, and so must be of one release.
const INSEPARABLE: [&str; 2] = ["cudnn", "cublas"];

/// Gives each such request its fault, and rules out the other copies that would have it too.
pub fn mark_wrong_copies(requests: &mut [Request], builds: &[Build]) {
    for request in requests.iter_mut() {
        mark_wrong_soname(request);
        builds.iter().for_each(|build| mark_old_cudnn(request, build));
    }
    let processes = requests.iter().map(|request| request.process).unique().collect_vec();
    for (process, product) in processes.into_iter().cartesian_product(INSEPARABLE) {
        let is_part = |request: &&mut Request| {
            request.process == process
                && request.status == Status::Ok
                && catalog::identify(&request.name).is_some_and(|it| it.component.key == product)
        };
        let by_major =
            requests.iter_mut().filter(is_part).filter_map(|it| Some((release(it)?, it)));
        by_major
            .into_group_map()
            .into_values()
            .for_each(|parts| mark_mixed_release(parts, product));
    }
}

/// The major of a part. A wheel's private copy of cuDNN's front works with any cuDNN of its major.
fn release(request: &Request) -> Option<u32> {
    let copy = request.winner().filter(|copy| !copy.expected)?;
    Some(Soname::parse(&copy.soname).filter(|it| !it.renamed)?.version?.major())
}

fn mark_wrong_soname(request: &mut Request) {
    let soname = request.winner().map(|copy| copy.soname.clone());
    if let Some(soname) = soname.filter(|soname| catalog::is_disguise(request.file_name(), soname))
    {
        request.fault = Some(Fault::Disguised { soname });
    }
}

/// The major must be the same, and the minor no lower. Before cuDNN 7 the minor had to be equal.
fn mark_old_cudnn(request: &mut Request, build: &Build) {
    let Some(built) = build.cudnn.as_ref().filter(|_| request.family() == "cudnn") else { return };
    let is_older = |copy: &Library| {
        let is_lower = |it: &Version| {
            it.major() == built.major() && it.numbers().len() > 1 && it.minor() < built.minor()
        };
        copy.version.as_ref().is_some_and(is_lower) && !copy.expected
    };
    if request.fault.is_none() && request.winner().is_some_and(is_older) {
        request.fault = Some(Fault::Older { built_with: built.clone(), user: build.title.clone() });
        rule_out(request, "is too old as well", is_older);
    }
}

fn mark_mixed_release(mut parts: Vec<&mut Request>, product: &str) {
    // The front library decides, because it is the one that the program chose.
    let front = parts.iter().find(|it| it.family() == product).or(parts.first());
    let Some(front) = front.filter(|it| it.fault.is_none()).and_then(|it| it.winner()).cloned()
    else {
        return;
    };
    let is_foreign = |copy: &Library| match copy.version.as_ref().zip(front.version.as_ref()) {
        _ if copy.path.parent() == front.path.parent() => false,
        Some((ours, theirs)) => !ours.agrees_with(theirs),
        None => true,
    };
    for part in
        parts.iter_mut().filter(|it| it.fault.is_none() && it.winner().is_some_and(is_foreign))
    {
        part.fault = Some(Fault::Mixed { with: front.path.clone() });
        rule_out(part, "is from another release as well", is_foreign);
    }
}

fn rule_out(request: &mut Request, reason: &str, is_unfit: impl Fn(&Library) -> bool) {
    let winner = request.winner().map(|copy| copy.path.clone());
    for copy in
        request.available.iter_mut().filter(|it| Some(&it.path) != winner.as_ref() && is_unfit(it))
    {
        copy.unusable.get_or_insert_with(|| reason.to_owned());
    }
}
