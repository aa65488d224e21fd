//! The built binary, against fixtures, against glibc and against real packages.
//!
//! Tests that need more than Rust and a C compiler are marked as ignored; `scripts/test-real` runs
//! them.

mod agreement;
mod compat;
mod doctor;
mod exit_status;
mod explain;
mod harm;
mod libs;
mod project;
mod real;
mod run;
mod saved;
mod scan;
mod smoke;
mod support;
mod survival;
