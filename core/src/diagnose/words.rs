//! The phrases that several causes use.

use itertools::Itertools;

use crate::catalog;
use crate::evidence::Evidence;
use crate::host::Python;
use crate::model::prose::{self, demangle};
use crate::model::{Request, Rule};

/// Who wants `requests`, in a word: a package, or else a file.
pub(super) fn wanted_by(evidence: &Evidence, requests: &[&Request]) -> String {
    let name = |request: &&Request| {
        let by = request.initiator()?;
        if let Some(distribution) = evidence.machine.distribution_of(by) {
            return Some(distribution.name.clone());
        }
        let is_python = by.name().starts_with("_ctypes") || Python::is_interpreter(by);
        (!is_python).then(|| by.name())
    };
    let name = requests.iter().map(name).all_equal_value().ok().flatten();
    name.unwrap_or_else(|| "the program".to_owned())
}

pub(super) fn names(requests: &[&Request]) -> Vec<String> {
    requests.iter().map(|request| request.file_name().to_owned()).unique().collect()
}

/// `libcudnn.so.8 is` or `6 libraries are`.
pub(super) fn libraries_are(requests: &[&Request], one: &str, many: &str) -> String {
    match &names(requests)[..] {
        [name] => format!("{name} {one}"),
        names => format!("{} {many}", prose::count(names.len(), "library")),
    }
}

/// What is wrong with the file that won, in words that follow its name.
pub(super) fn complaint(request: &Request) -> String {
    match &request.fault {
        Some(crate::model::Fault::LacksSymbols { symbols }) => {
            // The loader's message names one, which is the one that people have seen.
            let is_quoted =
                |symbol: &&String| request.error.as_ref().is_some_and(|it| it.contains(*symbol));
            let quoted_first = symbols.iter().filter(is_quoted).chain(symbols);
            format!("lacks the symbol {}", prose::some_of(quoted_first.map(|it| demangle(it)), 1))
        }
        fault => fault.iter().join(""),
    }
}

/// The releases that `requests` belong to: `CUDA 8.0 and cuDNN 6`.
pub(super) fn releases(requests: &[&Request]) -> String {
    let titles = requests.iter().map(|it| release(it.file_name(), it.cuda)).collect_vec();
    // `CUDA 11` adds nothing to `CUDA 11.2 to 11.8`.
    let is_implied = |title: &&String| titles.iter().any(|it| it.starts_with(&format!("{title}.")));
    prose::some_of(titles.iter().filter(|title| !is_implied(title)), 4)
}

/// The release that `name` belongs to. `cuda` settles it for a name that spans several.
pub(super) fn release(name: &str, cuda: Option<u32>) -> String {
    let Some(identity) = catalog::identify(name).filter(|identity| identity.soname().is_some())
    else {
        return name.to_owned();
    };
    let spans = |major: &u32| {
        identity.cuda().is_some_and(|it| (it.start().major..=it.end().major).contains(major))
    };
    match cuda.filter(spans) {
        Some(major) if identity.cuda_major().is_none() => format!("CUDA {major}"),
        _ => identity.release(),
    }
}

/// Why the loader took the file that it took.
pub(super) fn how_it_won(request: &Request) -> Option<String> {
    let folder = request.path.as_ref()?.folder();
    Some(match request.rule {
        Some(Rule::LdLibraryPath) => {
            format!("LD_LIBRARY_PATH has {folder}, which is searched first")
        }
        Some(Rule::Loaded) => format!("the process had already loaded the copy in {folder}"),
        Some(rule @ (Rule::Rpath | Rule::Runpath)) => {
            format!("the caller's {} leads to {folder}", rule.title())
        }
        Some(Rule::Cache | Rule::Default) => {
            format!("the loader takes the system's copy in {folder}")
        }
        Some(Rule::Path) | None => format!("the copy in {folder} was opened"),
    })
}
