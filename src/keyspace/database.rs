//! One numbered database: its keys, and the figures that `INFO` gives about them.

use std::time::Duration;

use crate::collections::dict::{Hand, Place};
use crate::collections::{Dict, Hasher, Key};
use crate::sys::UnixMillis;
use crate::value::{Entry, Kind, Str, Value};

pub struct Database {
    pub(super) keys: Dict<Entry>,
    pub(super) census: Census,
    /// How far eviction has come in its round of the keys.
    pub(super) hand: Hand,
}

impl Database {
    pub(super) fn new(hasher: Hasher) -> Self {
        Self { keys: Dict::new(hasher), census: Census::default(), hand: Hand::default() }
    }

    /// Every key, those that have expired but are not yet deleted included.
    #[inline]
    pub fn keys(&self) -> &Dict<Entry> {
        &self.keys
    }

    pub fn keys_with_deadline(&self) -> usize {
        self.census.with_deadline
    }

    pub fn keys_with_part_deadline(&self) -> usize {
        self.census.with_part_deadline
    }

    pub fn average_ttl(&self, now: UnixMillis) -> Duration {
        let average = self.census.deadline_sum.checked_div(self.census.with_deadline as i128);
        average.map_or(Duration::ZERO, |deadline| UnixMillis(deadline as i64).since(now))
    }

    /// For each class of sizes that occurs, the least size in it and how many values it has.
    pub fn size_histogram(&self, kind: Kind) -> impl Iterator<Item = (u64, u64)> {
        let counts = self.census.sizes.iter().map(move |counts| counts[kind as usize]);
        counts.enumerate().map(|(class, count)| (1 << class >> 1, count)).filter(|&(_, count)| count > 0)
    }

    #[inline]
    pub(super) fn insert(&mut self, key: Key, entry: Entry) -> Place {
        self.census.add(Profile::of(&entry));
        self.keys.insert_new(key, entry)
    }

    #[inline]
    pub(super) fn remove(&mut self, place: Place) -> Entry {
        let entry = self.keys.remove_at(place);
        self.census.subtract(Profile::of(&entry));
        entry
    }
}

/// All that a database tracks about an entry, taken before and after each change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Profile {
    kind: Kind,
    /// The number of bits in the value's size.
    size_class: u8,
    deadline: Option<UnixMillis>,
    part_deadline: Option<UnixMillis>,
}

impl Profile {
    #[inline(always)]
    pub fn of(entry: &Entry) -> Self {
        match entry.typed::<Str>() {
            Ok(string) => Self::of_value(entry, Kind::String, string),
            Err(_) => Self::of_collection(entry),
        }
    }

    /// Out of line, so that writing a string does not carry the code of every other type.
    #[inline(never)]
    fn of_collection(entry: &Entry) -> Self {
        Self::of_value(entry, entry.kind(), entry)
    }

    /// For callers that know the type, which saves asking the entry for it.
    #[inline(always)]
    pub fn of_value(entry: &Entry, kind: Kind, value: &impl Value) -> Self {
        Self {
            kind,
            size_class: (usize::BITS - value.size().leading_zeros()) as u8,
            deadline: entry.deadline(),
            part_deadline: value.part_deadline(),
        }
    }

    pub fn kind(self) -> Kind {
        self.kind
    }

    /// A stream's part deadline is for its idempotent adds, which are not reported as expiring parts.
    #[inline]
    fn has_field_deadline(self) -> bool {
        self.part_deadline.is_some() && self.kind == Kind::Hash
    }

    #[inline]
    pub fn earliest_deadline(self) -> Option<UnixMillis> {
        self.deadline.into_iter().chain(self.part_deadline).min()
    }
}

#[derive(Default)]
pub(super) struct Census {
    /// Counts by size class, then by kind.
    sizes: Vec<[u64; Kind::ALL.len()]>,
    with_deadline: usize,
    with_part_deadline: usize,
    deadline_sum: i128,
}

impl Census {
    #[inline]
    pub fn add(&mut self, profile: Profile) {
        let class = usize::from(profile.size_class);
        if class >= self.sizes.len() {
            self.sizes.resize(class + 1, Default::default());
        }
        self.sizes[class][profile.kind as usize] += 1;
        self.with_part_deadline += usize::from(profile.has_field_deadline());
        if let Some(deadline) = profile.deadline {
            self.with_deadline += 1;
            self.deadline_sum += i128::from(deadline.0);
        }
    }

    #[inline]
    pub fn subtract(&mut self, profile: Profile) {
        self.sizes[usize::from(profile.size_class)][profile.kind as usize] -= 1;
        self.with_part_deadline -= usize::from(profile.has_field_deadline());
        if let Some(deadline) = profile.deadline {
            self.with_deadline -= 1;
            self.deadline_sum -= i128::from(deadline.0);
        }
    }
}
