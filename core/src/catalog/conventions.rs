//! The ways of some packages that are no frameworks. `data/conventions.toml` explains each field.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::model::{Request, Status, Via};

/// Those ways.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "the data file documents its fields")]
pub struct Conventions {
    pub library_finders: Vec<String>,
    fallbacks: Vec<(String, String)>,
    pub driver_linkers: Vec<String>,
    pub toolkit_bundle: String,
    pub aliases: BTreeMap<String, String>,
}

/// The table.
pub fn conventions() -> &'static Conventions {
    static ALL: LazyLock<Conventions> =
        LazyLock::new(|| super::document(include_str!("../../data/conventions.toml")));
    &ALL
}

/// How the paths of a package's libraries for CUDA begin, if `path` is its library for the CPU.
pub fn gpu_twin_of(path: &str) -> Option<String> {
    let mut fallbacks = conventions().fallbacks.iter();
    fallbacks.find_map(|(cpu, gpu)| Some(format!("{}{gpu}", path.strip_suffix(cpu)?)))
}

/// Whether `request` is a traced process's load of such a library for the CPU.
pub fn is_cpu_fallback(request: &Request) -> bool {
    request.via == Via::Dlopen
        && request.status == Status::Ok
        && request.process.is_some()
        && gpu_twin_of(&request.name).is_some()
}
