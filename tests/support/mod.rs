//! Servers as child processes and a blocking client, shared by the tests and the benchmark.

mod client;
mod program;
mod reply;
mod server;

pub use client::{Client, encode};
pub use program::Program;
pub use reply::Reply;
pub use server::Server;
