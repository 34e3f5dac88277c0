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
    /// Whether it counts as a change to those who watch the key or have cached it.
    pub modifies: bool,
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
    Evicted,
    Miss,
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
    pub const FIELDS_EXPIRED: Self = Self::new(Class::Hash, "hexpired");
    pub const EVICTED: Self = Self::new(Class::Evicted, "evicted");
    pub const MISS: Self = Self::new(Class::Miss, "keymiss").waking(false).modifying(false);
    pub const NEW: Self = Self::new(Class::New, "new");
    pub const OVERWRITTEN: Self = Self::new(Class::Overwritten, "overwritten");
    pub const TYPE_CHANGED: Self = Self::new(Class::TypeChanged, "type_changed");
    pub const SILENT: Self = Self::new(Class::Silent, "").waking(false).modifying(false);

    pub const fn new(class: Class, name: &'static str) -> Self {
        Self { class, name, wakes: true, modifies: true }
    }

    pub const fn modifying(self, modifies: bool) -> Self {
        Self { modifies, ..self }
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
        fields: FieldNames<'a>,
    },
    /// The database was flushed or swapped, so any of its keys may have changed.
    Database(DbIndex),
}

impl Change<'_> {
    pub fn db(self) -> DbIndex {
        let (Self::Key { db, .. } | Self::Database(db)) = self;
        db
    }
}

/// The fields that an event on a hash touched. Other events have none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldNames<'a> {
    ranges: &'a [Range<usize>],
    names: &'a [u8],
}

impl<'a> FieldNames<'a> {
    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.ranges.iter().map(move |range| &self.names[range.clone()])
    }
}

/// Is told of each field that a change touches.
pub struct Touched<'a> {
    journal: &'a mut Journal,
    count: usize,
}

impl Touched<'_> {
    #[inline(always)]
    pub fn add(&mut self, name: &[u8]) {
        self.count += 1;
        if self.journal.has_listeners() {
            self.journal.push_field(name);
        }
    }
}

bitflags::bitflags! {
    /// The features that are now in use and need to hear of changes.
    #[derive(Clone, Copy, Debug, Default)]
    pub struct Listener: u8 {
        const WRITE_STREAM = 1;
        const BLOCKED_CLIENTS = 1 << 1;
        const WATCHERS = 1 << 2;
        const TRACKERS = 1 << 3;
        const SUBSCRIBERS = 1 << 4;
        const OWN_DEADLINES = 1 << 5;
    }
}

/// While nobody listens, the journal only counts.
#[derive(Default)]
pub struct Journal {
    listeners: Listener,
    dirty: u64,
    /// Whether anything has happened since the last `clear`, even if it has needed no record.
    has_news: bool,
    records: Vec<Record>,
    /// Where the name of each field is in `names`.
    fields: Vec<Range<usize>>,
    /// The keys and fields of all records, end to end.
    names: Vec<u8>,
}

enum Record {
    Key { db: DbIndex, key: Range<usize>, event: Event, fields: Range<usize> },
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

    /// Counts a change to something that is saved but is no key.
    pub fn count_change(&mut self) {
        self.dirty += 1;
    }

    #[inline]
    pub fn has_listeners(&self) -> bool {
        !self.listeners.is_empty()
    }

    #[inline]
    pub fn listeners(&self) -> Listener {
        self.listeners
    }

    pub fn set_listening(&mut self, listener: Listener, listening: bool) {
        self.listeners.set(listener, listening);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        !self.has_news
    }

    /// The changes since the last `clear`, in order.
    pub fn changes(&self) -> impl Iterator<Item = Change<'_>> {
        self.records.iter().map(|record| match *record {
            Record::Key { db, ref key, event, ref fields } => {
                let fields = FieldNames { ranges: &self.fields[fields.clone()], names: &self.names };
                Change::Key { db, key: &self.names[key.clone()], event, fields }
            }
            Record::Database(db) => Change::Database(db),
        })
    }

    pub fn clear(&mut self) {
        self.has_news = false;
        self.records.clear();
        self.records.shrink_to(Self::KEPT_RECORDS_MAX);
        self.fields.clear();
        self.fields.shrink_to(Self::KEPT_RECORDS_MAX);
        self.names.clear();
        self.names.shrink_to(Self::KEPT_BYTES_MAX);
    }

    #[inline(always)]
    pub(super) fn record(&mut self, db: DbIndex, key: &[u8], event: Event, count: u64) {
        self.record_fields(db, key, event, 0..0, count);
    }

    /// Returns the fields that `touch` names, for `record_fields`.
    #[inline(always)]
    pub(super) fn gather(&mut self, touch: impl FnOnce(&mut Touched)) -> Range<usize> {
        let start = self.fields.len();
        let mut touched = Touched { journal: self, count: 0 };
        touch(&mut touched);
        start..start + touched.count
    }

    #[inline(always)]
    pub(super) fn record_fields(
        &mut self,
        db: DbIndex,
        key: &[u8],
        event: Event,
        fields: Range<usize>,
        count: u64,
    ) {
        self.dirty += count;
        if self.has_listeners() {
            self.push(db, key, event, fields);
        }
    }

    pub fn record_replaced(&mut self, db: DbIndex, count: u64) {
        self.dirty += count;
        if self.has_listeners() {
            self.has_news = true;
            self.records.push(Record::Database(db));
        }
    }

    #[inline(never)]
    fn push(&mut self, db: DbIndex, key: &[u8], event: Event, fields: Range<usize>) {
        self.has_news = true;
        // The write stream takes a command as it is, and needs to hear only of what none stands for.
        let is_unprompted =
            matches!(event.class, Class::Expired | Class::Evicted) || event == Event::FIELDS_EXPIRED;
        if is_unprompted || self.listeners.bits() != Listener::WRITE_STREAM.bits() {
            let key = self.keep(key);
            self.records.push(Record::Key { db, key, event, fields });
        }
    }

    #[inline(never)]
    fn push_field(&mut self, name: &[u8]) {
        let name = self.keep(name);
        self.fields.push(name);
    }

    fn keep(&mut self, name: &[u8]) -> Range<usize> {
        self.names.extend_from_slice(name);
        self.names.len() - name.len()..self.names.len()
    }
}
