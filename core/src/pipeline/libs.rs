//! `cudatrace libs`.

use glob::{MatchOptions, Pattern};

use super::{InputError, Target};
use crate::model::{Command, Library, Report};

/// Every CUDA library on the machine, or those whose name or owner has `pattern` in it.
pub fn libs(target: &Target, pattern: Option<&str>) -> Result<Report, InputError> {
    let system = target.system()?;
    let machine =
        target.survey(&system, &system.files, Vec::from_iter(target.python(&system)?), Vec::new());

    let pattern = pattern.map(|text| {
        let around = |text: &str| Pattern::new(&format!("*{}*", text.trim_matches('*')));
        around(text).or_else(|_| around(&Pattern::escape(text))).unwrap_or_default()
    });
    let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
    let is_wanted = |library: &Library| {
        let texts = [library.soname.clone(), library.path.name(), library.owner.to_string()];
        pattern
            .as_ref()
            .is_none_or(|pattern| texts.iter().any(|it| pattern.matches_with(it, options)))
    };
    let libraries = machine.libraries.into_iter().filter(is_wanted).collect();
    Ok(Report { libraries, ..Report::new(Command::Libs, machine.summary) })
}
