//! Kermes: a single-node in-memory server that stands in for Redis 8.8.
//!
//! As a library, it gives a test a real server of its own, with a clock that the test controls.
//! Start with [`Server`].

// The modules are layers, and each knows only those listed before it. `docs/architecture.md` is the map.
// Those that are hidden are public for the binary and the tests, and may change in any release.

#[doc(hidden)]
pub mod sys;

#[doc(hidden)]
pub mod collections;

#[doc(hidden)]
pub mod resp;

#[doc(hidden)]
pub mod config;

#[doc(hidden)]
pub mod log;

#[doc(hidden)]
pub mod value;

#[doc(hidden)]
pub mod keyspace;

#[doc(hidden)]
pub mod rdb;

#[doc(hidden)]
pub mod engine;

#[doc(hidden)]
pub mod script;

#[doc(hidden)]
pub mod persistence;

#[doc(hidden)]
pub mod replication;

#[doc(hidden)]
pub mod commands;

#[doc(hidden)]
pub mod server;

mod embedded;

pub use embedded::{Error, Fault, Server};

#[cfg(doctest)]
#[doc = include_str!("../docs/testing.md")]
struct TestingPage;

/// The version of Kermes.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The version of Redis that Kermes answers as. Clients choose their features by it.
pub const REDIS_VERSION: &str = "8.8.0";
