//! The driver's error codes.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::model::Code;

/// What one code usually means.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DriverError {
    /// Its name in `cuda.h`.
    pub name: String,
    /// The finding that it is, where the machine shows nothing more exact.
    pub finding: Code,
    /// Its likely cause.
    pub cause: String,
    /// What to do.
    pub fix: String,
    /// The command for that.
    pub command: Option<String>,
}

/// The meaning of `code`, unless it is newer than our tables or no set-up causes it.
pub fn driver_error(code: u32) -> Option<&'static DriverError> {
    static ERRORS: LazyLock<HashMap<String, DriverError>> =
        LazyLock::new(|| super::document(include_str!("../../data/errors.toml")));
    ERRORS.get(&code.to_string())
}
