//! Whatever the settings and the input, no file is lost and no secret is shown.

mod files;
mod secrets;
