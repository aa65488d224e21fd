//! What runs with what: the rules that every command asks, and the terms of `cudatrace compat`.

mod describe;
mod driver;
mod fit;
mod rules;
mod term;

pub use describe::describe;
pub use driver::Driver;
pub use fit::{Fit, fit};
pub use rules::*;
pub use term::Term;
use term::title;
