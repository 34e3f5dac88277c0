//! Commands about the server as a whole.

pub mod admin;
pub mod command;
pub mod databases;
pub mod debug;
mod digest;
pub mod info;
pub mod memory;
pub mod persistence;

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
