//! Writing a snapshot.

mod output;
mod stream;
mod values;

use std::io::{self, Write};

pub use output::Output;
pub use values::{tag_for, value, version_for};

use super::Options;
use super::format::{Version, opcode};
use crate::keyspace::{Database, Keyspace, Measure, Usage};
use crate::sys::allocated_bytes;
use crate::value::{Entry, Kind};

/// What a snapshot holds besides keys, and besides the fields that every one has.
#[derive(Default)]
pub struct Extras {
    pub aux: Vec<(String, Vec<u8>)>,
    /// The source of each library.
    pub functions: Vec<Vec<u8>>,
}

/// Writes every key, expired or not, calls `on_key` after each, and flushes. `output` needs no buffer.
///
/// It runs in a forked child, so it takes no lock, logs nothing and allocates little.
pub fn write_snapshot(
    output: impl Write,
    keyspace: &Keyspace,
    extras: &Extras,
    options: Options,
    on_key: &mut dyn FnMut(),
) -> io::Result<()> {
    let mut output = Output::new(output, options);
    header(&mut output, keyspace, extras);
    for (index, database) in keyspace.databases().filter(|(_, database)| !database.keys().is_empty()) {
        output.byte(opcode::SELECT);
        output.count(index.number());
        output.byte(opcode::DATABASE_SIZES);
        output.count(database.keys().len());
        output.count(database.keys_with_deadline());
        for entry in database.keys().iter() {
            key(&mut output, entry, &keyspace.usage);
            output.check()?;
            on_key();
        }
    }
    output.byte(opcode::END);
    output.finish()
}

fn header(output: &mut Output<impl Write>, keyspace: &Keyspace, extras: &Extras) {
    let versions = keyspace.databases().map(|(_, database)| version_for_all(database));
    output.raw(format!("REDIS{:04}", versions.fold(Version::REDIS_7_2, Ord::max).0).as_bytes());
    let mut aux = |name: &str, value: &[u8]| {
        output.byte(opcode::AUX);
        output.string(name.as_bytes());
        output.string(value);
    };
    aux("redis-ver", crate::REDIS_VERSION.as_bytes());
    aux("redis-bits", usize::BITS.to_string().as_bytes());
    aux("ctime", (keyspace.now().0 / 1000).to_string().as_bytes());
    aux("used-mem", allocated_bytes().to_string().as_bytes());
    extras.aux.iter().for_each(|(name, value)| aux(name, value));
    functions(output, &extras.functions);
}

/// The greatest [`version_for`] any key. The census gives it, unless there are streams.
fn version_for_all(database: &Database) -> Version {
    let has = |kind| database.size_histogram(kind).next().is_some();
    let is_newest = |entry: &Entry| entry.kind() == Kind::Stream && version_for(entry) == Version::REDIS_8_8;
    if has(Kind::Array) || has(Kind::Stream) && database.keys().iter().any(is_newest) {
        Version::REDIS_8_8
    } else if database.keys_with_part_deadline() > 0 {
        Version::REDIS_7_4
    } else {
        Version::REDIS_7_2
    }
}

pub fn functions(output: &mut Output<impl Write>, sources: &[Vec<u8>]) {
    for source in sources {
        output.byte(opcode::FUNCTION);
        output.string(source);
    }
}

#[inline]
fn key(output: &mut Output<impl Write>, entry: &Entry, usage: &Usage) {
    if let Some(deadline) = entry.deadline() {
        output.byte(opcode::DEADLINE_MILLIS);
        output.time(deadline);
    }
    if usage.evicts_by_last_use() {
        output.byte(opcode::IDLE_SECONDS);
        output.number(usage.idle_time(entry.access()).as_secs());
    } else if usage.measure() == Measure::Frequency {
        output.raw(&[opcode::FREQUENCY, usage.frequency(entry.access())]);
    }
    let tag = tag_for(entry);
    output.byte(tag);
    output.string(entry.key());
    value(output, tag, entry);
}
