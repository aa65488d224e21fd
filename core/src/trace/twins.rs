//! A job's workers load the same libraries in the same way, so most need not be replayed.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use cudatrace_event::RANK_VARIABLES;

use super::{Image, Trace};

/// What differs between workers, and has no bearing on which libraries they get.
const DEVICE_VARIABLES: [&str; 2] = ["CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"];

/// For each process past the first `kept` that did the very same, the first one that did.
pub(super) fn find(trace: &Trace, kept: usize) -> HashMap<u32, u32> {
    let (mut hashers, mut order) = (HashMap::new(), Vec::new());
    for image in &trace.images {
        let hasher = hashers.entry(image.process).or_insert_with(|| {
            order.push(image.process);
            DefaultHasher::new()
        });
        hash_behaviour(image, hasher);
    }
    let (mut kinds, mut twins) = (HashMap::new(), HashMap::new());
    for process in order {
        let (first, count) = kinds.entry(hashers[&process].finish()).or_insert((process, 0));
        *count += 1;
        if *count > kept {
            twins.insert(process, *first);
        }
    }
    twins
}

fn hash_behaviour(image: &Image, hasher: &mut impl Hasher) {
    (&image.invocation, &image.executable, &image.environment.directory).hash(hasher);
    (image.traced, image.preloaded, image.is_cut_off, image.inherited).hash(hasher);
    for (name, value) in &image.environment.variables {
        let mut per_worker = RANK_VARIABLES.as_flattened().iter().chain(&DEVICE_VARIABLES);
        if !per_worker.any(|known| name == known) {
            (name, value).hash(hasher);
        }
    }
    for object in &image.objects {
        (&object.name, object.left).hash(hasher);
    }
    for call in &image.calls {
        (&call.name, &call.directory, call.caller, call.flags, call.isolated).hash(hasher);
        (call.before, call.after, call.succeeded, &call.result, &call.error, call.settled)
            .hash(hasher);
    }
}
