//! Loads that succeed, and have still taken the wrong file.

use std::collections::HashMap;

use crate::catalog;
use crate::compat;
use crate::model::{Fault, Library, Request, Soname, Status, Version};
use crate::predict::Build;

/// Gives each such request of one process its fault, and rules out the other copies that would have it too.
pub(super) fn mark_wrong_copies(requests: &mut [Request], builds: &[Build]) {
    for request in requests.iter_mut() {
        mark_wrong_soname(request);
        builds.iter().for_each(|build| mark_old_cudnn(request, build));
    }
    let product = |request: &Request| Some(catalog::identify(&request.name)?.component);
    let mut parts: HashMap<_, Vec<_>> = HashMap::new();
    for request in requests.iter_mut().filter(|request| request.status == Status::Ok) {
        if let (Some(product), Some(major)) = (product(request), release(request))
            && product.inseparable
        {
            parts.entry((product.key.as_str(), major)).or_default().push(request);
        }
    }
    parts.into_iter().for_each(|((product, _), parts)| mark_mixed_release(parts, product));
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

fn mark_old_cudnn(request: &mut Request, build: &Build) {
    let ("cudnn", Some(built)) = (request.family(), &build.cudnn) else { return };
    let is_older = |copy: &Library| {
        let is_unfit =
            |it: &Version| it.major() == built.major() && !compat::cudnn_serves(it, built);
        copy.version.as_ref().is_some_and(is_unfit) && !copy.expected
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
