//! The record of what a command changed, from which all its side effects follow.

use std::ops::Range;

use super::DbIndex;

/// What happened to a key, under the name that keyspace notifications give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub class: Class,
    pub name: &'static str,
    /// Whether the requests that are blocked on the key run again.
    pub wakes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Generic,
    String,
    List,
    Set,
    SortedSet,
    Hash,
    Stream,
    Array,
    Expired,
    New,
    Overwritten,
    TypeChanged,
    /// A change that is stored and replicated, but that no client is told of.
    Silent,
}

impl Event {
    pub const DEL: Self = Self::new(Class::Generic, "del");
    pub const EXPIRE: Self = Self::new(Class::Generic, "expire");
    pub const PERSIST: Self = Self::new(Class::Generic, "persist");
    pub const EXPIRED: Self = Self::new(Class::Expired, "expired");
    pub const NEW: Self = Self::new(Class::New, "new");
    pub const OVERWRITTEN: Self = Self::new(Class::Overwritten, "overwritten");
    pub const TYPE_CHANGED: Self = Self::new(Class::TypeChanged, "type_changed");
    pub const SILENT: Self = Self::new(Class::Silent, "").waking(false);

    pub const fn new(class: Class, name: &'static str) -> Self {
        Self { class, name, wakes: true }
    }

    pub const fn waking(self, wakes: bool) -> Self {
        Self { wakes, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change<'a> {
    Key {
        db: DbIndex,
        key: &'a [u8],
        event: Event,
    },
    /// The database was flushed or swapped, so any of its keys may have changed.
    Database(DbIndex),
}

bitflags::bitflags! {
    /// The features that are now in use and need to hear of changes.
    #[derive(Clone, Copy, Debug, Default)]
    pub struct Listener: u8 {
        const WRITE_STREAM = 1;
        const BLOCKED_CLIENTS = 1 << 1;
    }
}

/// While nobody listens, the journal only counts.
#[derive(Default)]
pub struct Journal {
    listeners: Listener,
    dirty: u64,
    records: Vec<Record>,
    /// The keys of all records, end to end.
    keys: Vec<u8>,
}

enum Record {
    Key { db: DbIndex, key: Range<usize>, event: Event },
    Database(DbIndex),
}

impl Journal {
    /// What an unusually large command may leave allocated.
    const KEPT_RECORDS_MAX: usize = 1024;
    const KEPT_BYTES_MAX: usize = 64 * 1024;

    /// How many changes commands have made since the start. Expiry is not counted.
    #[inline]
    pub fn dirty(&self) -> u64 {
        self.dirty
    }

    #[inline]
    pub fn has_listeners(&self) -> bool {
        !self.listeners.is_empty()
    }

    pub fn set_listening(&mut self, listener: Listener, listening: bool) {
        self.listeners.set(listener, listening);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The changes since the last `clear`, in order.
    pub fn changes(&self) -> impl Iterator<Item = Change<'_>> {
        self.records.iter().map(|record| match *record {
            Record::Key { db, ref key, event } => Change::Key { db, key: &self.keys[key.clone()], event },
            Record::Database(db) => Change::Database(db),
        })
    }

    pub fn clear(&mut self) {
        self.records.clear();
        self.records.shrink_to(Self::KEPT_RECORDS_MAX);
        self.keys.clear();
        self.keys.shrink_to(Self::KEPT_BYTES_MAX);
    }

    #[inline(always)]
    pub(super) fn record(&mut self, db: DbIndex, key: &[u8], event: Event, count: u64) {
        self.dirty += count;
        if self.has_listeners() {
            self.push(db, key, event);
        }
    }

    pub(super) fn record_replaced(&mut self, db: DbIndex, count: u64) {
        self.dirty += count;
        if self.has_listeners() {
            self.records.push(Record::Database(db));
        }
    }

    #[inline(never)]
    fn push(&mut self, db: DbIndex, key: &[u8], event: Event) {
        let start = self.keys.len();
        self.keys.extend_from_slice(key);
        self.records.push(Record::Key { db, key: start..self.keys.len(), event });
    }
}
