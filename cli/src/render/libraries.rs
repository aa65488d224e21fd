//! The list of `cudatrace libs`.

use cudatrace_core::model::{Report, prose};
use itertools::Itertools;

use super::page::{DOUBTFUL, FAINT, PLAIN, Page, STRONG};
use crate::arguments::Style;

pub(super) fn write(page: &mut Page, report: &Report, style: &Style) {
    if style.quiet {
        report
            .libraries
            .iter()
            .for_each(|library| page.line(&[(PLAIN, &library.path.to_string())]));
        return;
    }
    let python = report.host.python.as_ref().map(|path| format!(", with the packages of {path}"));
    let count = prose::count(report.libraries.len(), "CUDA library");
    page.paragraph(
        (STRONG, "cudatrace: "),
        (PLAIN, &format!("found {count} on this machine{}.", python.unwrap_or_default())),
        2,
    );
    let by_folder = report.libraries.iter().into_group_map_by(|library| library.path.folder());
    let width = report.libraries.iter().map(|library| library.soname.len()).max().unwrap_or(0);
    for (folder, libraries) in by_folder.into_iter().sorted_by(|one, other| one.0.cmp(&other.0)) {
        page.gap();
        page.line(&[(FAINT, &folder.to_string())]);
        for library in libraries {
            let version = library.version.as_ref().map_or("?".to_owned(), ToString::to_string);
            let name = library.path.name();
            let named = (name != library.soname).then(|| format!("is named {name}"));
            let remarks = named
                .into_iter()
                .chain(library.unusable.clone())
                .map(|it| format!(", {it}"))
                .join("");
            let facts = format!("  {:width$}  {version:11}  {}", library.soname, library.owner);
            page.line(&[(PLAIN, &facts), (DOUBTFUL, &remarks)]);
        }
    }
}
