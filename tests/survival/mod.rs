//! Hostile input, limits and hostile surroundings.

mod limits;
mod oracle;
pub(crate) mod parsers;
mod seeded;
mod surroundings;
