//! Lua 5.1 in a sandbox, with the libraries that Redis gives to scripts.
//!
//! A [`Vm`] compiles and runs code. It reaches the server only through a [`Host`], and knows nothing
//! of script caches or of any one command.

mod api;
mod bit;
mod convert;
mod flags;
mod json;
mod lua;
mod message_pack;
mod records;
mod registration;
mod run;
mod sandbox;
#[cfg(test)]
mod tests;
mod vm;

pub use api::{Sha, sha1_hex};
pub use flags::Flags;
pub use lua::Handle;
pub use registration::{BAD_NAME, Function, is_valid_name};
pub use run::Host;
pub use vm::{Invocation, Kind, Vm};

/// How deeply replies, JSON and MessagePack may nest. Their converters recurse.
const DEPTH_MAX: usize = 1000;

/// The most that one reply or encoding may take. Tables that share their parts can stand for far more.
const OUTPUT_BYTES_MAX: usize = 1 << 30;
