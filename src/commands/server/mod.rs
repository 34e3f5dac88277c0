//! Commands about the server as a whole.

pub mod absent;
pub mod acl;
pub mod admin;
pub mod art;
pub mod command;
pub mod config;
pub mod databases;
pub mod debug;
mod digest;
pub mod hot_keys;
pub mod info;
pub mod key_memory;
pub mod latency;
pub mod memory;
pub mod persistence;
pub mod slow_log;

use std::time::Instant;

use rand::{Rng, RngExt};

/// What tells this run of the server from any other.
pub struct Identity {
    run_id: String,
    started: Instant,
}

impl Identity {
    pub fn new(rng: &mut impl Rng) -> Self {
        Self {
            run_id: format!("{:032x}{:08x}", rng.random::<u128>(), rng.random::<u32>()),
            started: Instant::now(),
        }
    }
}
