//! Which writes the data is the result of.
//!
//! An id names one sequence of writes, and an offset a point in it. Two servers that agree on both
//! hold the same data. Whoever starts to add writes of its own takes a new id, and remembers the
//! former one, so that the replicas of its old primary can carry on.

use std::fmt;

use rand::{Rng, RngExt};

use super::Backlog;
use crate::collections::parse_integer;
use crate::engine::Offset;
use crate::keyspace::{DbIndex, Keyspace};
use crate::persistence::Fields;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HistoryId([u8; 40]);

impl HistoryId {
    /// What is shown for none.
    pub const BLANK: Self = Self([b'0'; 40]);

    pub fn random(rng: &mut impl Rng) -> Self {
        Self(std::array::from_fn(|_| b"0123456789abcdef"[rng.random_range(0..16usize)]))
    }

    pub fn parse(text: &[u8]) -> Option<Self> {
        let digits = <[u8; 40]>::try_from(text).ok().filter(|text| text.iter().all(u8::is_ascii_hexdigit))?;
        Some(Self(digits.map(|digit| digit.to_ascii_lowercase())))
    }
}

impl fmt::Display for HistoryId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.escape_ascii().fmt(formatter)
    }
}

/// A point in a history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub id: HistoryId,
    pub offset: Offset,
}

pub struct History {
    pub id: HistoryId,
    /// Where this history has branched off another.
    pub former: Option<Point>,
    pub backlog: Backlog,
    /// Until there is a replica, writes are not kept, and only those that are logged are counted.
    pub is_recorded: bool,
    /// On a replica, the database that the stream has selected at its end.
    pub db: DbIndex,
}

impl History {
    pub fn unrecorded(offset: Offset, rng: &mut impl Rng) -> Self {
        Self {
            is_recorded: false,
            ..Self::starting_at(Point { id: HistoryId::random(rng), offset }, DbIndex::default())
        }
    }

    pub fn starting_at(Point { id, offset }: Point, db: DbIndex) -> Self {
        Self { id, former: None, backlog: Backlog::starting_at(offset), is_recorded: true, db }
    }

    pub fn offset(&self) -> Offset {
        self.backlog.end()
    }

    pub fn end(&self) -> Point {
        Point { id: self.id, offset: self.offset() }
    }

    pub fn extend(&mut self, writes: Vec<u8>) {
        if self.is_recorded {
            self.backlog.push(writes);
        } else {
            self.backlog = Backlog::starting_at(Offset(self.offset().0 + writes.len() as u64));
        }
    }

    /// From here on, the history goes by another name.
    pub fn branch(&mut self, id: HistoryId) {
        (self.former, self.id) = (Some(self.end()), id);
    }

    /// Whether the backlog holds all that a replica at `point` has missed.
    pub fn can_resume(&self, point: Point) -> bool {
        let is_shared = point.id == self.id
            || self.former.is_some_and(|former| point.id == former.id && point.offset <= former.offset);
        self.is_recorded && is_shared && (self.backlog.start()..=self.offset()).contains(&point.offset)
    }

    /// What a snapshot says of its place in the history, where the stream has selected `db`.
    pub fn fields(&self, db: DbIndex) -> Fields {
        let values = [db.number().to_string(), self.id.to_string(), self.offset().0.to_string()];
        FIELDS.into_iter().map(String::from).zip(values.map(String::into_bytes)).collect()
    }

    /// The history of a snapshot that has just been loaded.
    pub fn from_fields(fields: &Fields, keyspace: &Keyspace) -> Option<Self> {
        let [_, id, offset] = FIELDS.map(|name| field(fields, name));
        let point = Point { id: HistoryId::parse(id?)?, offset: parse_offset(offset?)? };
        Some(Self::starting_at(point, selected_in(fields, keyspace)?))
    }
}

const FIELDS: [&str; 3] = ["repl-stream-db", "repl-id", "repl-offset"];

fn field<'a>(fields: &'a Fields, wanted: &str) -> Option<&'a [u8]> {
    fields.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_slice())
}

/// The database in which the stream after a snapshot goes on. `None` if there is no such database.
pub fn selected_in(fields: &Fields, keyspace: &Keyspace) -> Option<DbIndex> {
    keyspace.index(field(fields, FIELDS[0]).and_then(parse_integer).map_or(0, |number| number.max(0)))
}

pub fn parse_offset(text: &[u8]) -> Option<Offset> {
    parse_integer(text)?.try_into().ok().map(Offset)
}
