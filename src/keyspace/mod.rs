//! The databases: finding keys, expiring them, and journalling every change.
//! Nothing here knows of sockets or replies.
//!
//! Reads borrow an entry. Writes go through a [`Slot`] or an [`Edit`], which record what they do,
//! so a command cannot change a key without its side effects following.

mod database;
mod defrag;
mod disposal;
mod edit;
mod eviction;
mod expiry;
mod fields;
mod journal;
mod loading;
mod slot;
mod usage;

pub use database::Database;
pub use defrag::Pass;
pub use disposal::{Disposal, Freeing, Reason};
pub use edit::{Changes, Edit};
pub use eviction::Eviction;
pub use expiry::Hold;
pub use journal::{Change, Class, Event, FieldNames, Journal, Listener, Touched};
pub use loading::Arrival;
use rand::Rng;
pub use slot::Slot;
use usage::Intent;
pub use usage::{Measure, Usage};

use crate::collections::dict::{Cursor, Place};
use crate::collections::{Hasher, Key};
use crate::config::Config;
use crate::sys::UnixMillis;
use crate::value::{Entry, Typed, WrongType};

/// The number of a database that exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DbIndex(u32);

impl DbIndex {
    pub fn number(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct KeyspaceStats {
    pub hits: u64,
    pub misses: u64,
    pub evicted: u64,
    pub expired: u64,
    /// The part of `expired` that no command had to find.
    pub expired_actively: u64,
    pub expired_fields: u64,
    pub expired_fields_actively: u64,
    /// Keys of which defragmenting has moved some part, and those that it has left alone.
    pub moved_keys: u64,
    pub kept_keys: u64,
}

/// All databases, as seen from the selected one at one instant.
pub struct Keyspace {
    databases: Vec<Database>,
    selected: DbIndex,
    hasher: Hasher,
    now: UnixMillis,
    pub usage: Usage,
    pool: eviction::Pool,
    pub disposal: Disposal,
    expiry: expiry::State,
    /// A hash as a reader must see it while its expired fields cannot be deleted.
    censored: Option<Entry>,
    pub journal: Journal,
    pub stats: KeyspaceStats,
}

impl Keyspace {
    pub fn new(config: &Config, hasher: Hasher, rng: &mut impl Rng) -> Self {
        let mut keyspace = Self {
            databases: (0..config.databases).map(|_| Database::new(hasher)).collect(),
            selected: DbIndex(0),
            hasher,
            now: UnixMillis(0),
            usage: Usage::new(rng.next_u64()),
            pool: eviction::Pool::default(),
            disposal: Disposal::new(),
            expiry: expiry::State::new(),
            censored: None,
            journal: Journal::default(),
            stats: KeyspaceStats::default(),
        };
        keyspace.configure(config);
        keyspace
    }

    pub fn configure(&mut self, config: &Config) {
        self.usage.configure(config);
        self.disposal.configure(config);
        self.pool.clear();
    }

    #[inline]
    pub fn now(&self) -> UnixMillis {
        self.now
    }

    pub fn set_now(&mut self, now: UnixMillis) {
        self.now = now;
        self.usage.set_now(now);
    }

    #[inline]
    pub fn hasher(&self) -> &Hasher {
        &self.hasher
    }

    pub fn index(&self, number: i64) -> Option<DbIndex> {
        u32::try_from(number).ok().map(DbIndex).filter(|index| index.number() < self.databases.len())
    }

    #[inline]
    pub fn selected(&self) -> DbIndex {
        self.selected
    }

    #[inline]
    pub fn select(&mut self, index: DbIndex) {
        self.selected = index;
    }

    /// Runs `work` with another database selected.
    pub fn within<R>(&mut self, index: DbIndex, work: impl FnOnce(&mut Self) -> R) -> R {
        let previous = std::mem::replace(&mut self.selected, index);
        let result = work(self);
        self.selected = previous;
        result
    }

    #[inline]
    pub fn database(&self) -> &Database {
        &self.databases[self.selected.number()]
    }

    #[inline]
    fn database_mut(&mut self) -> &mut Database {
        &mut self.databases[self.selected.number()]
    }

    pub fn databases(&self) -> impl Iterator<Item = (DbIndex, &Database)> {
        (0..).map(DbIndex).zip(&self.databases)
    }

    /// Looks a key up for its value: that counts as a hit or a miss, and as a use of the key.
    #[inline(always)]
    pub fn read<T: Typed>(&mut self, key: Key) -> Result<Option<&T>, WrongType> {
        self.read_any(key).map(Entry::typed).transpose()
    }

    #[inline(always)]
    pub fn read_any(&mut self, key: Key) -> Option<&Entry> {
        let place = self.locate_for_reading(key)?;
        Some(self.touch(place))
    }

    /// Reads several keys at once. A wrong type anywhere fails them all.
    pub fn read_all<T: Typed>(&mut self, keys: &[&[u8]]) -> Result<Vec<Option<&T>>, WrongType> {
        let keys: Vec<Key> = keys.iter().map(|key| self.hasher.hashed(Key::new(key))).collect();
        keys.iter().try_for_each(|&key| self.read::<T>(key).map(drop))?;
        keys.iter().map(|&key| self.peek(key).map(Entry::typed).transpose()).collect()
    }

    /// Looks a key up to describe it: that counts as a hit or a miss, but not as a use.
    pub fn inspect(&mut self, key: Key) -> Option<&Entry> {
        let place = self.locate_for_reading(key)?;
        Some(&self.database().keys[place])
    }

    /// As `inspect`, but a miss is not announced.
    pub fn inspect_quietly(&mut self, key: Key) -> Option<&Entry> {
        let place = self.locate(key, Intent::Read);
        *if place.is_some() { &mut self.stats.hits } else { &mut self.stats.misses } += 1;
        Some(&self.database().keys[place?])
    }

    /// Looks a key up with no effect at all, so that several can be held at once.
    pub fn peek(&self, key: Key) -> Option<&Entry> {
        self.peek_in(self.selected, key)
    }

    pub fn peek_in(&self, index: DbIndex, key: Key) -> Option<&Entry> {
        self.databases[index.number()].keys.get(key).filter(|entry| !self.has_expired(entry))
    }

    /// Looks a key up to replace it, delete it or change its deadline.
    #[inline(always)]
    pub fn slot<'a>(&'a mut self, key: Key<'a>) -> Slot<'a> {
        Slot::new(self, key)
    }

    /// Looks a key up to change its value.
    #[inline(always)]
    pub fn write<'a, T: Typed>(&'a mut self, key: Key<'a>) -> Result<Option<Edit<'a, T>>, WrongType> {
        self.slot(key).edit()
    }

    /// As `write`, but a missing key starts out empty. It stays only if it is changed.
    #[inline(always)]
    pub fn write_or_create<'a, T: Typed>(&'a mut self, key: Key<'a>) -> Result<Edit<'a, T>, WrongType> {
        self.slot(key).edit_or_create()
    }

    /// The live entries of the selected database.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.database().keys.iter().filter(|entry| !self.has_expired(entry))
    }

    /// Visits about `count` entries from `cursor` on, and deletes those that have expired instead.
    pub fn scan(&mut self, cursor: Cursor, count: usize, mut visit: impl FnMut(&Entry)) -> Cursor {
        let mut expired = Vec::new();
        let cursor = self.database().keys.scan(cursor, count, |entry| {
            if self.has_expired(entry) { expired.push(entry.key().to_vec()) } else { visit(entry) }
        });
        for key in expired {
            self.locate(Key::new(&key), Intent::Read);
        }
        cursor
    }

    pub fn random_key(&mut self, rng: &mut impl Rng) -> Option<Vec<u8>> {
        // While expired keys are left in place, there may be nothing else to find.
        let tries = if self.readers_delete() { usize::MAX } else { 100 };
        for _ in 0..tries {
            let key = self.database().keys.random(rng)?.key().to_vec();
            if self.locate(Key::new(&key), Intent::Read).is_some() {
                return Some(key);
            }
        }
        self.entries().next().map(|entry| entry.key().to_vec())
    }

    /// Empties the selected database.
    pub fn flush(&mut self, freeing: Freeing) {
        let emptied = Database::new(self.hasher);
        let old = std::mem::replace(self.database_mut(), emptied);
        self.journal.record_replaced(self.selected, old.keys.len() as u64);
        self.disposal.discard_database(old, freeing);
    }

    pub fn flush_all(&mut self, freeing: Freeing) {
        for index in (0..self.databases.len() as u32).map(DbIndex) {
            self.within(index, |db| db.flush(freeing));
        }
    }

    pub fn swap(&mut self, first: DbIndex, second: DbIndex) {
        if first == second {
            return;
        }
        self.databases.swap(first.number(), second.number());
        self.journal.record_replaced(first, 1);
        self.journal.record_replaced(second, 0);
    }

    /// Trades all keys with a keyspace of the same hasher and number of databases.
    pub fn exchange(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.databases, &mut other.databases);
        self.expiry.expect(UnixMillis(0));
        self.pool.clear();
        self.censored = None;
        for (index, database) in (0..).map(DbIndex).zip(&self.databases) {
            self.journal.record_replaced(index, database.keys.len() as u64);
        }
    }

    pub fn key_count(&self) -> usize {
        self.databases.iter().map(|database| database.keys.len()).sum()
    }

    /// Finds a key that is alive. One that has expired is deleted on the way.
    #[inline(always)]
    fn locate(&mut self, key: Key, intent: Intent) -> Option<Place> {
        let (place, entry) = self.database().keys.find(key)?;
        if self.has_expired(entry) {
            if intent == Intent::Write || self.readers_delete() {
                self.expire(place);
            }
            return None;
        }
        Some(place)
    }

    #[inline(always)]
    fn locate_for_reading(&mut self, key: Key) -> Option<Place> {
        let place = self.locate(key, Intent::Read);
        self.count_read(key, place.is_some());
        place
    }

    #[inline(always)]
    fn count_read(&mut self, key: Key, is_hit: bool) {
        if is_hit {
            self.stats.hits += 1;
        } else {
            self.stats.misses += 1;
            if self.journal.listeners().contains(Listener::SUBSCRIBERS) {
                self.record(key.bytes, Event::MISS, 0);
            }
        }
    }

    #[inline(always)]
    fn touch(&mut self, place: Place) -> &mut Entry {
        let entry = &mut self.databases[self.selected.number()].keys[place];
        let stamp = self.usage.after_lookup(entry.access());
        // Writing only on a change keeps a hot key's cache line, and a forked child's page, clean.
        if entry.access() != stamp {
            entry.set_access(stamp);
        }
        entry
    }

    #[inline]
    fn record(&mut self, key: &[u8], event: Event, count: u64) {
        self.journal.record(self.selected, key, event, count);
    }
}
