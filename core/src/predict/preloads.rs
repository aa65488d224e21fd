//! Libraries that Python code loads by path, out of the loader's sight.

use std::path::PathBuf;
use std::sync::LazyLock;

use itertools::{Itertools, iproduct};
use regex::Regex;

use super::{PredictContext, Subject};
use crate::catalog;
use crate::model::{Library, OwnerKind, Soname};

/// The copies in NVIDIA's wheels of the libraries that `source` names, in its order.
pub(super) fn named_in(context: PredictContext, source: &str, cuda: Option<u32>) -> Vec<PathBuf> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"["']lib([A-Za-z_-]+)\.so"#).expect("the pattern is valid"));
    let code = source.lines().filter(|line| !line.trim_start().starts_with('#'));
    let stems = code
        .flat_map(|line| NAME.captures_iter(line))
        .filter_map(|found| found.get(1))
        .map(|it| it.as_str());
    let copy_of = |stem: &str| {
        let fits =
            |copy: &&Library| copy.cuda.zip(cuda).is_none_or(|(ours, wanted)| ours == wanted);
        let mut copies = in_wheels(context).filter(fits);
        copies.find(|copy| Soname::family(&copy.soname) == stem).map(|copy| copy.path.to_path_buf())
    };
    stems.unique().filter_map(copy_of).collect()
}

fn in_wheels(context: PredictContext<'_>) -> impl Iterator<Item = &Library> {
    let copies = context.machine.libraries.iter();
    copies.filter(move |copy| {
        copy.unusable.is_none()
            && copy.owner.kind == OwnerKind::Pip
            && context.python.holds(&copy.path)
    })
}

/// The libraries that a package may have loaded for itself before it needs them.
pub(super) fn within_reach(context: PredictContext, subject: &Subject) -> Vec<PathBuf> {
    if subject.distribution.uses_library_finder(context.python) {
        let roots = ["CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"]
            .map(|name| context.environment.folders(name));
        let roots = roots
            .into_iter()
            .flatten()
            .filter_map(|root| context.loader.files.canonical(root))
            .collect_vec();
        let is_rooted = |copy: &&Library| {
            copy.unusable.is_none() && roots.iter().any(|root| copy.path.starts_with(root))
        };
        let copies = in_wheels(context).chain(context.machine.libraries.iter().filter(is_rooted));
        return copies
            .filter(|copy| !catalog::is_driver(&copy.soname))
            .map(|it| it.path.to_path_buf())
            .collect();
    }
    if subject.framework().is_some() {
        return Vec::new();
    }
    let (files, site) = (context.loader.files, &subject.distribution.site);
    let tops = subject
        .binaries
        .iter()
        .filter_map(|path| Some(site.join(path.strip_prefix(site).ok()?.iter().next()?)));
    let tops = tops.unique().collect_vec();
    let texts = |patterns: &[&str]| {
        let paths = iproduct!(&tops, patterns).flat_map(|(top, pattern)| files.glob(top, pattern));
        paths.filter_map(|path| files.text(path)).collect_vec()
    };
    let mut loaders = texts(&["__init__.py", "*load*.py", "*librar*.py"]);
    loaders.retain(|source| source.contains("CDLL") || source.contains("LoadLibrary"));
    // The names may be in a list beside the code.
    if !loaders.is_empty() {
        loaders.extend(texts(&["*load*.json", "*librar*.json"]));
    }
    loaders
        .iter()
        .flat_map(|source| named_in(context, source, subject.distribution.cuda_in_name()))
        .collect()
}
