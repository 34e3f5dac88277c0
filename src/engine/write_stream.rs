//! The commands that rebuild the data: one stream for the log and for all replicas.
//!
//! A write goes in as it was sent, unless replaying it later would give another result. Its handler
//! then [rewrites](WriteStream::rewrite) it: relative times become absolute, random picks become
//! named ones. A key or a field that expires goes in as a `DEL` or an `HDEL`, so a replay needs no
//! clock. What one request has caused is a *unit*, and a unit of several commands is wrapped in
//! `MULTI` and `EXEC`.
//!
//! A few commands are for one kind of reader only, such as `PUBLISH`. They lie among the others,
//! and a list of *asides* says where.

use std::borrow::Cow;
use std::ops::Range;

use crate::keyspace::{Change, DbIndex, Event, Journal, Listener};
use crate::resp::{Mark, Reply};

/// The next batch is expected to be like the last, up to this.
const RESERVED_BYTES_MAX: usize = 512 * 1024;

/// A place in the stream: the number of bytes before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offset(pub u64);

/// A place in the stream as each kind of reader counts it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    pub log: Offset,
    pub replicas: Offset,
}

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
    taken: Position,
    commands: Reply,
    asides: Vec<Aside>,
    /// How much of `commands` is hidden from each kind of reader.
    hidden: Position,
    /// Who is not to get what the running script writes.
    excluded: Reader,
    /// The database that a reader has selected by the end of `commands`.
    selected: Option<DbIndex>,
    unit: Option<Unit>,
    /// What goes in for the running command, if not the command itself.
    rewrite: Reply,
    rewrite_commands: usize,
    /// Who is not to get that.
    rewrite_excluded: Reader,
}

struct Aside {
    bytes: Range<usize>,
    hidden_from: Reader,
}

/// Whole units, on their way to the readers.
pub struct Writes {
    bytes: Vec<u8>,
    asides: Vec<Aside>,
}

impl Writes {
    pub fn for_log(&self) -> Cow<'_, [u8]> {
        self.without_hidden(Reader::LOG).map_or(Cow::Borrowed(&self.bytes), Cow::Owned)
    }

    pub fn for_replicas(self) -> Vec<u8> {
        self.without_hidden(Reader::REPLICAS).unwrap_or(self.bytes)
    }

    /// `None` if nothing is hidden from `reader`.
    fn without_hidden(&self, reader: Reader) -> Option<Vec<u8>> {
        let (mut kept, mut start) = (Vec::new(), 0);
        for aside in self.asides.iter().filter(|aside| aside.hidden_from == reader) {
            kept.extend_from_slice(&self.bytes[start..aside.bytes.start]);
            start = aside.bytes.end;
        }
        (start > 0).then(|| [&kept, &self.bytes[start..]].concat())
    }
}

impl Position {
    fn of(&mut self, reader: Reader) -> &mut u64 {
        if reader == Reader::LOG { &mut self.log.0 } else { &mut self.replicas.0 }
    }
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

    /// The end of what has been handed over for the log.
    pub fn taken(&self) -> Offset {
        self.taken.log
    }

    /// The same for the replicas.
    pub fn replicated(&self) -> Offset {
        self.taken.replicas
    }

    /// The database that a reader has selected by the end of the stream, unless a `SELECT` is to come.
    pub fn selected(&self) -> Option<DbIndex> {
        self.selected
    }

    /// Whether all that has happened to the data has been handed over.
    pub fn is_settled(&self) -> bool {
        self.commands.is_empty() && !self.has_rewrite()
    }

    /// Keeps the commands from now on from these readers.
    #[inline]
    pub fn exclude(&mut self, readers: Reader) {
        self.excluded = readers;
    }

    /// The end of what has been recorded.
    #[inline]
    pub fn end(&self) -> Position {
        let end =
            |taken: Offset, hidden: Offset| Offset(taken.0 + self.commands.copied_len() as u64 - hidden.0);
        Position {
            log: end(self.taken.log, self.hidden.log),
            replicas: end(self.taken.replicas, self.hidden.replicas),
        }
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
    pub fn take(&mut self) -> Writes {
        let (whole_bytes, mut bytes) = (self.whole_bytes(), self.commands.take().into_bytes());
        if let Some(unit) = &mut self.unit {
            unit.start = self.commands.mark();
        }
        self.commands.reserve(bytes.len().min(RESERVED_BYTES_MAX));
        self.commands.raw(&bytes[whole_bytes..]);
        bytes.truncate(whole_bytes);
        Reader::all().iter().for_each(|reader| *self.taken.of(reader) += whole_bytes as u64);
        let asides: Vec<_> = self.asides.extract_if(.., |aside| aside.bytes.end <= whole_bytes).collect();
        for Aside { bytes, hidden_from } in &asides {
            *self.taken.of(*hidden_from) -= bytes.len() as u64;
            *self.hidden.of(*hidden_from) -= bytes.len() as u64;
        }
        for Aside { bytes, .. } in &mut self.asides {
            *bytes = bytes.start - whole_bytes..bytes.end - whole_bytes;
        }
        Writes { bytes, asides }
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

    /// Passes the running command, which changes no data, on to the replicas.
    #[inline]
    pub fn repeat_to_replicas(&mut self, args: &[&[u8]]) {
        if self.readers.contains(Reader::REPLICAS) {
            self.rewrite(|command| command.args(args));
            self.rewrite_excluded = Reader::LOG;
        }
    }

    /// Adds a command of the server's own for the replicas, unless a unit is open. Says whether it has.
    pub fn tell_replicas(&mut self, words: &[&str]) -> bool {
        let (start, is_possible) =
            (self.commands.copied_len(), self.unit.is_none() && self.readers.contains(Reader::REPLICAS));
        if is_possible {
            self.commands.bulks(words);
            self.hide(start, Reader::LOG & self.readers);
        }
        is_possible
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
            let excluded = self.excluded | std::mem::take(&mut self.rewrite_excluded);
            self.record(db, commands, excluded, |stream| stream.commands.append(&stream.rewrite));
            self.rewrite.clear();
        } else if let Some(args) = write {
            self.record(db, 1, self.excluded, |stream| stream.commands.bulks(args));
        }
    }

    #[inline(always)]
    fn record(&mut self, db: DbIndex, commands: usize, excluded: Reader, write: impl FnOnce(&mut Self)) {
        if !excluded.contains(self.readers) {
            let start = self.extend_unit(db, commands).copied_len();
            write(self);
            self.hide(start, excluded & self.readers);
        }
    }

    /// Makes all from `start` on an aside, if it is to be hidden from anyone.
    #[inline(always)]
    fn hide(&mut self, start: usize, hidden_from: Reader) {
        if !hidden_from.is_empty() {
            let bytes = start..self.commands.copied_len();
            *self.hidden.of(hidden_from) += bytes.len() as u64;
            self.asides.push(Aside { bytes, hidden_from });
        }
    }

    pub fn finish_unit(&mut self) {
        const MULTI: &[u8] = b"*1\r\n$5\r\nMULTI\r\n";
        if let Some(Unit { start, commands: 2.. }) = self.unit.take() {
            self.commands.insert_at(start, |commands| commands.raw(MULTI));
            let moved =
                self.asides.iter_mut().rev().take_while(|aside| aside.bytes.start >= start.copied_len());
            moved.for_each(|Aside { bytes, .. }| *bytes = bytes.start + MULTI.len()..bytes.end + MULTI.len());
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
