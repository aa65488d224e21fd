//! One row for each process, name and caller.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::catalog;
use crate::model::{Fault, Need, Request, Status, Via};

/// Folds repeats per process, name and caller, and keeps those that a report lists.
pub(super) fn fold(requests: Vec<Request>, all: bool) -> Vec<Request> {
    let mut folded: Vec<Request> = Vec::new();
    let mut places = HashMap::new();
    for mut request in requests.into_iter().filter(|request| all || is_listed(request)) {
        match places.entry((request.process, request.name.clone(), request.by.clone())) {
            Entry::Vacant(place) => {
                place.insert(folded.len());
                folded.push(request);
            }
            Entry::Occupied(place) => {
                let kept = &mut folded[*place.get()];
                // The first of its kind stands, since later ones only say "already loaded".
                let weight = |it: &Request| {
                    (
                        it.is_required_failure(),
                        it.loads_wrong_file(),
                        it.is_uncertain_failure(),
                        it.status == Status::Ok,
                        it.need == Need::Required,
                    )
                };
                if weight(&request) > weight(kept) {
                    std::mem::swap(kept, &mut request);
                }
                kept.count += request.count;
                if kept.failed() && kept.error.is_none() {
                    kept.error = request.error;
                }
            }
        }
    }
    folded
}

fn is_listed(request: &Request) -> bool {
    let breaks_a_load = match request.fault {
        Some(Fault::Dependency { .. }) => false,
        _ => {
            request.is_required_failure()
                || request.is_uncertain_failure()
                || request.failed() && request.via == Via::Needed
        }
    };
    breaks_a_load || catalog::is_cuda(&request.name) || catalog::is_cpu_fallback(request)
}
