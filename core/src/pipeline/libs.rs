//! `cudatrace libs`.

use glob::{MatchOptions, Pattern};

use super::{Target, TargetError};
use crate::files::Files;
use crate::host::{Environment, Leads, LoaderSetup, Machine};
use crate::model::{Library, Report};

/// Every CUDA library on the machine, or those whose name or owner has `pattern` in it.
pub fn libs(target: &Target, pattern: Option<&str>) -> Result<Report, TargetError> {
    let (files, environment) = (Files::real(), Environment::current());
    let pythons = Vec::from_iter(target.python(&files, &environment)?);
    let leads = Leads { environments: vec![environment], pythons, folders: Vec::new() };
    let machine = Machine::survey(&files, &LoaderSetup::read(&files), leads);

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
    Ok(Report { libraries, ..Report::new("libs", machine.summary) })
}
