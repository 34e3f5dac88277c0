//! What each producer has added lately, so that a message that is sent twice is added once.
//!
//! A record lasts for a set time from its entry's id, and a producer has a set number at most.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::ops::RangeInclusive;

use xxhash_rust::xxh3::Xxh3Default;

use super::node::Pairs;
use super::{Id, Name};
use crate::collections::footprint::{Footprint, array_bytes, extrapolated, tree_bytes};
use crate::sys::UnixMillis;

#[derive(Clone, Default)]
pub struct Producers {
    retention: Retention,
    /// The retention is no longer the one that the stream started with.
    is_retuned: bool,
    by_name: BTreeMap<Name, Producer>,
    /// Each producer once, at a time when its oldest record may expire.
    deadlines: BinaryHeap<Reverse<(UnixMillis, Name)>>,
    /// How many records there have ever been.
    pub records_added: u64,
    /// How many messages were sent again.
    pub duplicates: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    pub seconds: u64,
    pub records_per_producer: usize,
}

impl Retention {
    /// What a server gives its streams unless it is told otherwise.
    const STANDARD: Self = Self { seconds: 100, records_per_producer: 100 };

    pub const SECONDS: RangeInclusive<i64> = 1..=86_400;
    pub const RECORDS: RangeInclusive<i64> = 1..=10_000;

    pub fn is_allowed(self) -> bool {
        Self::SECONDS.contains(&(self.seconds as i64))
            && Self::RECORDS.contains(&(self.records_per_producer as i64))
    }

    /// The last millisecond in which the record of this entry is kept.
    fn deadline(self, id: Id) -> UnixMillis {
        let end = id.millis.saturating_add(self.seconds.saturating_mul(1000));
        UnixMillis(i64::try_from(end).unwrap_or(i64::MAX) - 1)
    }
}

#[derive(Clone, Default)]
struct Producer {
    entries: BTreeMap<Name, Id>,
    /// The keys of `entries`, oldest first.
    messages: VecDeque<Name>,
}

impl Producer {
    fn oldest(&self) -> Option<Id> {
        self.messages.front().map(|message| self.entries[message])
    }

    fn forget_oldest(&mut self) {
        if let Some(message) = self.messages.pop_front() {
            self.entries.remove(&message);
        }
    }
}

impl Producers {
    pub fn retention(&self) -> Retention {
        self.retention
    }

    /// Whether a snapshot loses nothing by leaving all this out.
    pub fn is_untouched(&self) -> bool {
        let is_unused = self.by_name.is_empty() && self.records_added == 0 && self.duplicates == 0;
        is_unused && !self.is_retuned && self.retention == Retention::STANDARD
    }

    /// A change forgets every record. Returns whether it was one.
    pub fn set_retention(&mut self, retention: Retention) -> bool {
        let is_change = retention != self.retention;
        if is_change {
            let Self { records_added, duplicates, .. } = *self;
            let is_retuned = self.retention != Retention::default();
            *self = Self { retention, is_retuned, records_added, duplicates, ..Self::default() };
        }
        is_change
    }

    /// Each producer, with its messages and their entries from the oldest on.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], impl ExactSizeIterator<Item = (&[u8], Id)>)> {
        self.by_name.iter().map(|(name, Producer { entries, messages })| {
            (&**name, messages.iter().map(|message| (&**message, entries[message])))
        })
    }

    /// The entry that a message became.
    pub fn find(&self, producer: &[u8], message: &[u8]) -> Option<Id> {
        self.by_name.get(producer)?.entries.get(message).copied()
    }

    pub fn record(&mut self, name: &[u8], message: &[u8], id: Id) {
        let producer = match self.by_name.get_mut(name) {
            Some(producer) => producer,
            None => {
                let name = Name::from(name);
                self.deadlines.push(Reverse((self.retention.deadline(id), name.clone())));
                self.by_name.entry(name).or_default()
            }
        };
        // Only a replay records a message twice: where it was written, the first had expired.
        while producer.entries.contains_key(message) {
            producer.forget_oldest();
        }
        let message = Name::from(message);
        producer.entries.insert(message.clone(), id);
        producer.messages.push_back(message);
        if producer.messages.len() > self.retention.records_per_producer.max(1) {
            producer.forget_oldest();
        }
        self.records_added = self.records_added.wrapping_add(1);
    }

    /// No record expires before this has passed.
    #[inline]
    pub fn deadline(&self) -> Option<UnixMillis> {
        self.deadlines.peek().map(|Reverse((deadline, _))| *deadline)
    }

    /// For a replica, which does not sweep. Called for each record, it keeps up with them.
    pub fn expire_a_few(&mut self, now: UnixMillis) {
        for _ in 0..2 {
            if self.deadline().is_some_and(|deadline| deadline < now) {
                self.expire_some(now);
            }
        }
    }

    /// Forgets the expired records of the one producer that [`Producers::deadline`] stands for.
    pub fn expire_some(&mut self, now: UnixMillis) {
        let Some(Reverse((_, name))) = self.deadlines.pop() else { return };
        let producer = self.by_name.get_mut(&name).expect("each deadline has its producer");
        while let Some(deadline) = producer.oldest().map(|id| self.retention.deadline(id)) {
            if deadline >= now {
                return self.deadlines.push(Reverse((deadline, name)));
            }
            producer.forget_oldest();
        }
        self.by_name.remove(&name);
        if self.deadlines.len() <= self.deadlines.capacity() / 4 {
            self.deadlines.shrink_to_fit();
        }
    }

    pub(super) fn verify(&self) {
        assert_eq!(self.deadlines.len(), self.by_name.len());
        for Reverse((_, name)) in &self.deadlines {
            let Producer { entries, messages } = &self.by_name[name];
            assert!((1..=self.retention.records_per_producer).contains(&entries.len()));
            assert!(messages.len() == entries.len() && messages.iter().all(|key| entries.contains_key(key)));
        }
    }
}

/// Names a message by its fields, in any order. Snapshots hold these names, so they are Redis's.
pub fn fingerprint(pairs: Pairs) -> [u8; 16] {
    let (mut sums, mut parity) = ([0u64; 2], 0u128);
    for [name, value] in pairs {
        let mut hasher = Xxh3Default::new();
        [name, &(name.len() as u64).to_le_bytes()[..], value].iter().for_each(|part| hasher.update(part));
        let hash = hasher.digest128();
        sums = [sums[0].wrapping_add(hash as u64), sums[1].wrapping_add((hash >> 64) as u64)];
        parity ^= hash;
    }
    let low = sums[0] ^ ((parity >> 64) as u64).rotate_left(1);
    let high = sums[1] ^ (parity as u64).rotate_left(1);
    (u128::from(high) << 64 | u128::from(low)).to_le_bytes()
}

impl Footprint for Producers {
    fn heap_bytes(&self, samples: usize) -> usize {
        self.by_name.heap_bytes(samples) + array_bytes::<(UnixMillis, Name)>(self.deadlines.capacity())
    }
}

impl Footprint for Producer {
    fn heap_bytes(&self, samples: usize) -> usize {
        let names = self.messages.iter().map(|name| array_bytes::<u8>(2 * size_of::<usize>() + name.len()));
        let indices =
            tree_bytes::<Name, Id>(self.entries.len()) + array_bytes::<Name>(self.messages.capacity());
        indices + extrapolated(names, samples)
    }
}
