//! `cudatrace run`.

mod bad_input;
mod causes;
mod oracle;
mod quiet;
mod supervision;
mod traps;
