//! Hostile input, limits and hostile surroundings.

mod limits;
pub(crate) mod parsers;
mod seeded;
mod surroundings;
