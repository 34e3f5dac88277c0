//! The commands that rebuild the data: one stream for the log and for all replicas.
//!
//! A write goes in as it was sent, unless replaying it later would give another result. Its handler
//! then [rewrites](WriteStream::rewrite) it: relative times become absolute, random picks become
//! named ones. A key or a field that expires goes in as a `DEL` or an `HDEL`, so a replay needs no
//! clock. What one request has caused is a *unit*, and a unit of several commands is wrapped in
//! `MULTI` and `EXEC`.

use crate::keyspace::{Change, DbIndex, Event, Journal, Listener};
use crate::resp::{Mark, Reply};

/// The next batch is expected to be like the last, up to this.
const RESERVED_BYTES_MAX: usize = 512 * 1024;

/// A place in the stream: the number of bytes before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offset(pub u64);

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Reader: u8 {
        const LOG = 1;
        const REPLICAS = 1 << 1;
    }
}

#[derive(Default)]
pub struct WriteStream {
    readers: Reader,
    /// Where `commands` starts.
    taken: Offset,
    commands: Reply,
    /// The database that a reader has selected by the end of `commands`.
    selected: Option<DbIndex>,
    unit: Option<Unit>,
    /// What goes in for the running command, if not the command itself.
    rewrite: Reply,
    rewrite_commands: usize,
}

struct Unit {
    start: Mark,
    commands: usize,
}

/// A command being put together.
pub struct Rewrite<'a> {
    encoded: &'a mut Reply,
    args: usize,
}

impl Rewrite<'_> {
    pub fn arg(&mut self, arg: impl AsRef<[u8]>) -> &mut Self {
        self.encoded.bulk(arg);
        self.args += 1;
        self
    }

    pub fn args(&mut self, args: impl IntoIterator<Item: AsRef<[u8]>>) -> &mut Self {
        args.into_iter().fold(self, Self::arg)
    }

    pub fn integer(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.arg(itoa::Buffer::new().format(number))
    }
}

impl WriteStream {
    /// Nothing is recorded while nobody reads.
    pub fn set_reader(&mut self, reader: Reader, is_reading: bool, journal: &mut Journal) {
        self.readers.set(reader, is_reading);
        if !self.is_on() {
            *self = Self { taken: self.taken, ..Self::default() };
        }
        journal.set_listening(Listener::WRITE_STREAM, self.is_on());
    }

    pub fn readers(&self) -> Reader {
        self.readers
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        !self.readers.is_empty()
    }

    /// The end of what has been handed over.
    pub fn taken(&self) -> Offset {
        self.taken
    }

    /// The end of what has been recorded.
    #[inline]
    pub fn end(&self) -> Offset {
        Offset(self.taken.0 + self.commands.copied_len() as u64)
    }

    #[inline]
    pub fn buffered_bytes(&self) -> usize {
        self.commands.capacity()
    }

    /// For a reader that starts here, and so has not seen the last `SELECT`.
    pub fn forget_selection(&mut self) {
        self.selected = None;
    }

    #[inline]
    pub fn has_whole_units(&self) -> bool {
        self.whole_bytes() > 0
    }

    /// Hands over the whole units since the last call. A long script's stays until it has ended.
    pub fn take(&mut self) -> Vec<u8> {
        let (whole_bytes, mut bytes) = (self.whole_bytes(), self.commands.take().into_bytes());
        if let Some(unit) = &mut self.unit {
            unit.start = self.commands.mark();
        }
        self.commands.reserve(bytes.len().min(RESERVED_BYTES_MAX));
        self.commands.raw(&bytes[whole_bytes..]);
        bytes.truncate(whole_bytes);
        self.taken.0 += whole_bytes as u64;
        bytes
    }

    #[inline]
    fn whole_bytes(&self) -> usize {
        self.unit.as_ref().map_or(self.commands.copied_len(), |unit| unit.start.copied_len())
    }

    /// Puts a command in the place of the running one. Each call adds another.
    #[inline]
    pub fn rewrite(&mut self, build: impl for<'a, 'b> FnOnce(&'a mut Rewrite<'b>) -> &'a mut Rewrite<'b>) {
        if self.is_on() {
            let start = self.rewrite.mark();
            let args = build(&mut Rewrite { encoded: &mut self.rewrite, args: 0 }).args;
            self.rewrite.insert_at(start, |header| header.array(args));
            self.rewrite_commands += 1;
        }
    }

    #[inline]
    pub(super) fn has_rewrite(&self) -> bool {
        self.rewrite_commands > 0
    }

    #[inline]
    pub(super) fn unit_is_open(&self) -> bool {
        self.unit.is_some()
    }

    /// Records a change that no command stands for.
    pub(super) fn note(&mut self, change: Change) {
        match change {
            _ if !self.is_on() => {}
            Change::Key { db, key, event: Event::EXPIRED | Event::EVICTED, .. } => {
                self.extend_unit(db, 1).bulks([b"DEL", key])
            }
            Change::Key { db, key, event: Event::FIELDS_EXPIRED, fields } => {
                fields.iter().for_each(|name| self.extend_unit(db, 1).bulks([b"HDEL", key, name]));
            }
            _ => {}
        }
    }

    /// Records the command that has just run: its rewrite, or else `write` if it was one.
    pub(super) fn finish_command(&mut self, db: DbIndex, write: Option<&[&[u8]]>) {
        if self.has_rewrite() {
            let commands = std::mem::take(&mut self.rewrite_commands);
            self.extend_unit(db, commands);
            self.commands.append(&self.rewrite);
            self.rewrite.clear();
        } else if let Some(args) = write
            && self.is_on()
        {
            self.extend_unit(db, 1).bulks(args);
        }
    }

    pub(super) fn finish_unit(&mut self) {
        if let Some(Unit { start, commands: 2.. }) = self.unit.take() {
            self.commands.insert_at(start, |commands| commands.bulks(["MULTI"]));
            self.commands.bulks(["EXEC"]);
        }
    }

    /// Where to write that many more commands for `db`.
    fn extend_unit(&mut self, db: DbIndex, commands: usize) -> &mut Reply {
        self.unit.get_or_insert(Unit { start: self.commands.mark(), commands: 0 }).commands += commands;
        if self.selected.replace(db) != Some(db) {
            self.commands.bulks(["SELECT", itoa::Buffer::new().format(db.number())]);
        }
        &mut self.commands
    }
}
