//! `cudatrace run`.

mod bad_input;
mod causes;
mod fix;
mod misfits;
mod oracle;
mod quiet;
mod supervision;
mod traps;
