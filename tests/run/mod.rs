//! `cudatrace run`.

mod bad_input;
mod causes;
mod fix;
mod jobs;
mod misfits;
mod oracle;
mod quiet;
mod supervision;
mod traps;
