//! The machine: memory, the cycle counter and system calls. Nothing here knows of Redis.

#![allow(unsafe_code)]

mod address;
mod prefetch;
mod time;

pub use address::{Address, size_class};
pub use prefetch::prefetch;
pub use time::{Stopwatch, TickRate, Ticks, UnixMicros, UnixMillis};
