//! From a page to the text of each format.

pub(super) mod html;
pub(super) mod markdown;
mod picture;
pub(super) mod terminal;
