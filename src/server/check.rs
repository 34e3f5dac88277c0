//! Checking a file with an engine that serves nobody.

use std::io;
use std::path::Path;

use super::network::Network;
use super::run::new_engine;
use crate::config::{Config, LogLevel};
use crate::persistence;

/// Returns a summary of the data in an RDB file, a log, or the files that a manifest names.
pub fn check_file(path: &Path) -> io::Result<String> {
    let config = Config { databases: 1 << 16, loglevel: LogLevel::Warning, port: 0, ..Config::default() };
    let mut engine = new_engine(config).map_err(io::Error::other)?;
    let mut network = Network::open(&engine).map_err(io::Error::other)?;
    persistence::check_file(&mut engine.context(&mut network), path)
}
