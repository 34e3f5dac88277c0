//! Black-box tests of `kermes-server`, in one binary because linking is slow. See docs/development.md.

#[path = "../support/mod.rs"]
mod support;

mod access;
mod client_limits;
mod command_table;
mod control;
mod differential;
mod embedded;
mod in_process;
mod launching;
mod memory;
mod metrics;
mod migrate;
mod network;
mod order;
mod persistence;
mod process;
mod quoting;
mod replication;
mod settings;
mod tidy;
mod tls;
mod transcripts;
mod waiting;
