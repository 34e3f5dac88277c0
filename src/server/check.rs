//! Checking a file with an engine that serves nobody.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::lane::Parser;
use super::network::{self, Network};
use super::run::new_engine;
use crate::config::{Config, LogLevel};
use crate::persistence;

/// Returns a summary of the data in an RDB file, a log, or the files that a manifest names.
pub fn check_file(path: &Path) -> io::Result<String> {
    let config = Config { databases: 1 << 16, loglevel: LogLevel::Warning, port: 0, ..Config::default() };
    let mut engine = new_engine(config).map_err(io::Error::other)?;
    let (config, hasher) = (&engine.core.config, *engine.db.hasher());
    let parser = Parser { table: Arc::clone(&engine.table), hasher, limits: network::limits(config) };
    let mut network = Network::open(config, parser).map_err(io::Error::other)?;
    persistence::check_file(&mut engine.context(&mut network), path)
}
