//! `cudatrace run`.

mod bad_input;
mod blind_spots;
mod causes;
mod fix;
mod gpu_use;
mod jobs;
pub(crate) mod listening;
mod misfits;
mod oracle;
mod quiet;
mod supervision;
mod traps;
