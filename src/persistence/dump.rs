//! Writing out all the data, in this process or in a child.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use super::Durable;
use super::files::Trickle;
use super::job::JobKind;
use crate::engine::Context;
use crate::keyspace::Keyspace;
use crate::rdb;
use crate::resp::encode;
use crate::sys::UnixMillis;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Rdb,
    /// For a log with `aof-use-rdb-preamble no`.
    Commands,
}

/// All that goes into a dump besides the keys.
pub struct Dump {
    pub format: Format,
    pub extras: rdb::Extras,
    options: rdb::Options,
    is_incremental: bool,
    pub key_delay: Duration,
    /// When the data was like this, if a log of commands is to say so.
    timestamp: Option<UnixMillis>,
}

impl Dump {
    pub fn new<S: Durable>(context: &mut Context<S>, kind: JobKind) -> Self {
        let mut aux = if kind == JobKind::Snapshot { S::snapshot_fields(context) } else { Vec::new() };
        let (config, is_base) = (&context.core.config, kind == JobKind::Rewrite);
        aux.push(("aof-base".into(), if is_base { b"1" } else { b"0" }.into()));
        Self {
            format: if is_base && !config.aof_use_rdb_preamble { Format::Commands } else { Format::Rdb },
            extras: rdb::Extras { aux, functions: context.services.libraries() },
            options: rdb::Options::new(config),
            is_incremental: if is_base {
                config.aof_rewrite_incremental_fsync
            } else {
                config.rdb_save_incremental_fsync
            },
            key_delay: super::delay_setting(config.rdb_key_save_delay),
            timestamp: config.aof_timestamp_enabled.then(|| context.db.now()),
        }
    }

    /// Writes the whole file and syncs it.
    pub fn save(&self, keyspace: &Keyspace, file: &File, on_key: &mut dyn FnMut()) -> io::Result<()> {
        self.write(keyspace, Trickle::new(file, self.is_incremental), on_key)?;
        file.sync_all()
    }

    pub fn write(&self, keyspace: &Keyspace, output: impl Write, on_key: &mut dyn FnMut()) -> io::Result<()> {
        let mut count_key = || {
            on_key();
            if !self.key_delay.is_zero() {
                std::thread::sleep(self.key_delay);
            }
        };
        match self.format {
            Format::Rdb => rdb::write_snapshot(output, keyspace, &self.extras, self.options, &mut count_key),
            Format::Commands => {
                self.write_commands(BufWriter::with_capacity(1 << 20, output), keyspace, &mut count_key)
            }
        }
    }

    /// `RESTORE` rebuilds any value exactly, so no type needs commands of its own.
    fn write_commands(
        &self,
        mut output: impl Write,
        keyspace: &Keyspace,
        count_key: &mut dyn FnMut(),
    ) -> io::Result<()> {
        if let Some(time) = self.timestamp {
            write!(output, "#TS:{}\r\n", time.0 / 1000)?;
        }
        let mut emit = |words: &[&[u8]]| output.write_all(&encode(words));
        for library in &self.extras.functions {
            emit(&[b"FUNCTION", b"LOAD", library])?;
        }
        for (index, database) in keyspace.databases().filter(|(_, database)| !database.keys().is_empty()) {
            emit(&[b"SELECT", index.number().to_string().as_bytes()])?;
            for entry in database.keys().iter() {
                let deadline = entry.deadline().map_or(0, |deadline| deadline.0.max(1)).to_string();
                emit(&[
                    b"RESTORE",
                    entry.key(),
                    deadline.as_bytes(),
                    &rdb::dump_value(entry, self.options),
                    b"ABSTTL",
                ])?;
                count_key();
            }
        }
        output.flush()
    }
}
