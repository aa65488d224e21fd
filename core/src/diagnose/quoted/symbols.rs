//! An undefined symbol. Its name tells which library should have had it.

use itertools::Itertools;

use super::cite;
use crate::catalog::{self, Component, Meaning, Origin};
use crate::diagnose::{Diagnosis, names};
use crate::logs::{Clue, Log};
use crate::model::prose::demangle;
use crate::model::{Code, FilePath, Finding, Fix, Request, Severity, Soname};

pub(super) fn find<'a>(log: &Log, open: &[&'a Request], known: &[Diagnosis]) -> Vec<Diagnosis<'a>> {
    let is_on = |lines: &[u64], clue: &Clue| clue.lines.iter().any(|line| lines.contains(line));
    let is_explained = |clue: &&Clue| {
        known.iter().any(|it| {
            it.finding.code != Code::Harmless
                && (is_on(&it.finding.lines, clue)
                    || it.requests.iter().any(|it| is_on(&it.lines, clue)))
        })
    };
    let diagnose = |clue: &Clue| {
        let mut finding = explain(clue)?;
        cite(&mut finding, clue);
        let requests = open
            .iter()
            .filter(|it| it.fault.is_some() && is_on(&it.lines, clue))
            .copied()
            .collect_vec();
        finding.libraries = names(&requests);
        Some(Diagnosis { finding, requests, remedies: Vec::new() })
    };
    let clues = log.meaning(Meaning::Undefined).filter(|clue| !is_explained(clue));
    clues.filter_map(diagnose).unique_by(|it| it.finding.summary.clone()).collect()
}

fn explain(clue: &Clue) -> Option<Finding> {
    let (symbol, path) =
        (clue.get("symbol")?, clue.get("library").and_then(|it| it.parse::<FilePath>().ok()));
    let user = path.as_ref().map_or("the program".to_owned(), FilePath::name);
    let provider = clue.get("version").filter(|version| catalog::is_cuda(version));
    let is_drivers = catalog::is_driver_symbol(symbol);
    let product = provider
        .and_then(catalog::identify)
        .map(|it| it.component)
        .or_else(|| catalog::component_of_symbol(symbol));
    let finding = |code, summary: String, cause: String, fixes: Vec<Fix>| Finding {
        fixes,
        ..Finding::new(code, Severity::Error, summary, cause)
    };
    Some(match (product, catalog::framework_of_symbol(symbol)) {
        (product, _) if product.map_or(is_drivers, |it| it.origin == Origin::Driver) => finding(
            Code::DriverTooOld,
            format!("the driver is too old for {user}"),
            format!(
                "it lacks {symbol}, which later drivers have. An old copy or a stub that is found first looks the same"
            ),
            vec![Fix::command(
                "See which copy wins; if it is the real one, upgrade the driver",
                "cudatrace doctor",
            )],
        ),
        (Some(product), _) => of_nvidia(product, symbol, provider, path.as_ref(), &user),
        (None, Some(framework)) => {
            let (name, package) = (&framework.name, package(path.as_ref()).unwrap_or(user));
            let strings = match symbol {
                _ if symbol.ends_with("Ss") || symbol.contains("RKSs") => {
                    ", with the old C++ string ABI"
                }
                _ if symbol.contains("cxx11") => ", with the new C++ string ABI",
                _ => "",
            };
            finding(
                Code::AbiMismatch,
                format!("{package} was built for another {name}"),
                format!(
                    "it needs {}{strings}, which this {name} does not have. An extension fits only one version and ABI of {name}; CUDA is not at fault",
                    demangle(symbol).split('(').next()?
                ),
                vec![Fix::advice(format!(
                    "Install the build of {package} for this exact {name}, or build it against the one that is installed"
                ))],
            )
        }
        (None, None) => {
            let other = if symbol.trim_start_matches('_').starts_with("Py") {
                "Python"
            } else {
                "version of a library that it uses"
            };
            finding(
                Code::AbiMismatch,
                format!("{user} was built for another {other}"),
                format!(
                    "it needs {}, which nothing defines. That is no symbol of CUDA's",
                    demangle(symbol)
                ),
                vec![Fix::command(
                    "See which library should have it, and which copy is found",
                    "cudatrace PROGRAM",
                )],
            )
        }
    })
}

/// `flash_attn_2_cuda` or `torchvision`, of a path under site-packages.
fn package(path: Option<&FilePath>) -> Option<String> {
    let text = path?.to_string();
    Some(text.rsplit_once("-packages/")?.1.split(['/', '.']).next()?.to_owned())
}

fn of_nvidia(
    product: &Component,
    symbol: &str,
    provider: Option<&str>,
    path: Option<&FilePath>,
    user: &str,
) -> Finding {
    let title = &product.title;
    let (name, place) = (
        provider.unwrap_or(title),
        path.filter(|it| it.is_absolute())
            .map(|it| format!(", in {},", crate::files::lexical(&it.folder()).display())),
    );
    let is_sibling = catalog::identify(user).is_some_and(|it| it.component == product)
        && provider.is_none_or(|it| Soname::family(it) != Soname::family(user));
    // nvJitLink's symbols end in the release that brought them.
    let release = symbol.rsplit('_').next_tuple().filter(|_| product.key == "nvjitlink").and_then(
        |(minor, major)| format!("{major}.{minor}").parse::<crate::model::Version>().ok(),
    );
    let (code, summary, cause) = match (is_sibling, release) {
        (true, _) => (
            Code::MixedVersions,
            format!("{title} is loaded from two different installs"),
            format!(
                "{user}{} and {name} are of different releases, and share private symbols. Most likely a toolkit on LD_LIBRARY_PATH supplies one, and a wheel the other",
                place.unwrap_or_default()
            ),
        ),
        (false, release) => (
            Code::Shadowed,
            format!("an old {name} is found first"),
            format!(
                "{user} needs {}, and is not itself at fault. Most likely an older toolkit on LD_LIBRARY_PATH is searched ahead of the right copy; otherwise the only {title} is too old",
                release.map_or_else(
                    || format!("a release of {title} that has {}", demangle(symbol)),
                    |it| format!("{title} {it} or later")
                ),
            ),
        ),
    };
    let fixes = vec![
        Fix::command("Take the toolkit off LD_LIBRARY_PATH", "unset LD_LIBRARY_PATH"),
        Fix::command("See which copy wins, and get a narrower fix", "cudatrace PROGRAM"),
    ];
    Finding { fixes, ..Finding::new(code, Severity::Error, summary, cause) }
}
