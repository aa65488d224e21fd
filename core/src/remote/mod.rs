//! Files on a web server, read by ranges.

mod client;
mod file;

pub use client::{Access, Client, Login, RemoteError};
pub use file::{Downloads, Remote};
