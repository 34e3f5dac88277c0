//! Kermes: a single-node in-memory server that stands in for Redis 8.8.
//!
//! The modules are layers, and each knows only those listed before it.
//! `docs/architecture.md` is the map.

#[doc(hidden)]
pub mod sys;

#[doc(hidden)]
pub mod collections;

#[doc(hidden)]
pub mod resp;

#[doc(hidden)]
pub mod config;
