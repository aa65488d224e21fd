//! The names that a package gives to `dlopen`, worked out from its own files.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Build, PredictContext, Subject};
use crate::catalog::{self, Framework, Opening, Weight};
use crate::model::Soname;

/// What `framework` opens in this release of it.
pub(super) fn of_framework(
    context: PredictContext,
    subject: &Subject,
    framework: &Framework,
    build: &Build,
) -> Vec<(String, Weight)> {
    let macros = macros(context, subject, framework);
    let is_windows =
        subject.binaries.iter().any(|path| path.extension().is_some_and(|it| it == "pyd"));
    let name = |opening: &Opening| {
        let stem = opening.library.as_str();
        if opening.if_named {
            let mut names = build.names.iter().map(|(_, name)| name);
            return names
                .find(|name| {
                    Soname::family(name) == stem || name.starts_with(&format!("{stem}64_"))
                })
                .cloned();
        }
        let name = match opening.macros.iter().find_map(|name| macros.get(name)) {
            Some(version) if is_windows => return Some(format!("{stem}{version}.dll")),
            Some(version) => format!("lib{stem}.so.{version}"),
            // Early releases have no header, and ask for the development links.
            None if !opening.macros.is_empty() => format!("lib{stem}.so"),
            None => match opening.major {
                Some(major) => format!("lib{stem}.so.{major}"),
                None => {
                    catalog::soname_in(stem, catalog::newest_minor(build.cuda?.major))?.to_owned()
                }
            },
        };
        if is_windows { catalog::identify(&name)?.dll().map(str::to_owned) } else { Some(name) }
    };
    if !build.uses_cuda {
        return Vec::new();
    }
    let openings = framework.openings(&subject.distribution.version);
    openings.filter_map(|opening| Some((name(opening)?, opening.need))).collect()
}

/// Whether the framework's header gives a version for any CUDA library.
pub(super) fn is_configured(
    context: PredictContext,
    subject: &Subject,
    framework: &Framework,
) -> bool {
    let macros = macros(context, subject, framework);
    framework
        .openings(&subject.distribution.version)
        .flat_map(|it| &it.macros)
        .any(|name| macros.contains_key(name))
}

/// The string macros of the framework's header that are not empty.
fn macros(
    context: PredictContext,
    subject: &Subject,
    framework: &Framework,
) -> HashMap<String, String> {
    let files = context.loader.files;
    let mut headers =
        framework.header.iter().flat_map(|it| files.glob(&subject.distribution.site, it));
    let text = headers.find_map(|path| files.text(path)).unwrap_or_default();
    let definition = |line: &str| {
        let (_, name, value) = line
            .split_whitespace()
            .next_tuple::<(_, _, _)>()
            .filter(|(word, ..)| *word == "#define")?;
        let value = value.strip_prefix('"')?.strip_suffix('"').filter(|value| !value.is_empty())?;
        Some((name.to_owned(), value.to_owned()))
    };
    text.lines().filter_map(definition).collect()
}
