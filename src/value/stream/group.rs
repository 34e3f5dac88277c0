//! A consumer group: how far it has read, and which entries await an acknowledgement.
//!
//! The pending entries are kept in three orders: by id, by id for each consumer, and in the order in
//! which they can be claimed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeFrom;

use super::{Id, Log, Name};
use crate::collections::footprint::{Footprint, tree_bytes};
use crate::sys::UnixMillis;

#[derive(Clone, Default)]
pub struct Group {
    /// Entries up to this one have been delivered.
    pub last_id: Id,
    /// How many entries had been added up to `last_id`, if that is known.
    pub entries_read: Option<u64>,
    pending: BTreeMap<Id, Pending>,
    queue: BTreeMap<Turn, Id>,
    next_ticket: u64,
    consumers: BTreeMap<Name, Consumer>,
}

#[derive(Clone)]
pub struct Consumer {
    /// When it last asked for entries.
    pub seen: UnixMillis,
    /// When it last got some.
    pub active: Option<UnixMillis>,
    pending: BTreeSet<Id>,
}

impl Consumer {
    pub fn pending(&self) -> &BTreeSet<Id> {
        &self.pending
    }
}

/// An entry that has been delivered and not acknowledged.
#[derive(Clone)]
pub struct Pending {
    /// `None` once its consumer has handed it back.
    pub owner: Option<Name>,
    pub delivery: Delivery,
    ticket: u64,
}

/// The latest delivery of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delivery {
    /// The start of the epoch, for an entry that has been handed back.
    pub time: UnixMillis,
    /// How many there have been.
    pub count: i64,
}

impl Delivery {
    pub fn first(time: UnixMillis) -> Self {
        Self { time, count: 1 }
    }

    pub fn repeated(self, time: UnixMillis) -> Self {
        Self { time, count: self.count.saturating_add(1) }
    }

    pub fn idle_millis(self, now: UnixMillis) -> i64 {
        now.0.saturating_sub(self.time.0).max(0)
    }
}

/// A place in the order of claiming: entries that were handed back come first, then those that
/// have waited longest. Tickets break ties by arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    delivered: Option<UnixMillis>,
    ticket: u64,
}

impl Pending {
    /// An entry with no owner has always waited long enough.
    pub fn has_idled(&self, millis: i64, now: UnixMillis) -> bool {
        self.owner.is_none() || self.delivery.idle_millis(now) >= millis
    }

    fn turn(&self) -> Turn {
        Turn { delivered: self.owner.is_some().then_some(self.delivery.time), ticket: self.ticket }
    }
}

impl Group {
    /// Moves the group to `last_id`. It cannot have read more entries than were ever added.
    pub fn seek(&mut self, log: &Log, last_id: Id, entries_read: Option<u64>) {
        self.last_id = last_id;
        self.entries_read = entries_read.map(|read| read.min(log.entries_added));
    }

    /// Moves the group on to `id`, which is the next entry after its last.
    pub fn advance(&mut self, log: &Log, id: Id) {
        let is_unbroken = self.last_id >= log.first_id() && !log.has_gap_from(self.last_id);
        match self.entries_read {
            Some(read) if is_unbroken => self.entries_read = Some(read.wrapping_add(1)),
            _ if log.entries_added > 0 => self.entries_read = log.added_up_to(id),
            _ => {}
        }
        self.last_id = id;
    }

    /// How many entries are yet to be delivered, if that can be told without counting them.
    pub fn lag(&self, log: &Log) -> Option<i64> {
        if log.is_empty() || log.entries_added == 0 {
            return Some(0);
        }
        if self.last_id.max(log.max_deleted_id) < log.first_id() {
            return Some(log.len() as i64);
        }
        let counted = self.entries_read.filter(|_| !log.has_gap_from(self.last_id));
        let read = counted.or_else(|| log.added_up_to(self.last_id))?;
        Some(log.entries_added.wrapping_sub(read) as i64)
    }

    pub fn consumers(&self) -> &BTreeMap<Name, Consumer> {
        &self.consumers
    }

    pub fn consumer_mut(&mut self, name: &[u8]) -> Option<&mut Consumer> {
        self.consumers.get_mut(name)
    }

    /// Returns whether the consumer is new.
    pub fn add_consumer(&mut self, name: &[u8], now: UnixMillis) -> bool {
        let is_new = !self.consumers.contains_key(name);
        if is_new {
            self.consumers
                .insert(name.into(), Consumer { seen: now, active: None, pending: BTreeSet::new() });
        }
        is_new
    }

    /// Its pending entries go with it. Returns how many they were.
    pub fn remove_consumer(&mut self, name: &[u8]) -> Option<usize> {
        let consumer = self.consumers.remove(name)?;
        consumer.pending.iter().for_each(|&id| _ = self.acknowledge(id));
        Some(consumer.pending.len())
    }

    pub fn pending(&self) -> &BTreeMap<Id, Pending> {
        &self.pending
    }

    /// The pending entries of one consumer, from an id on.
    pub fn pending_of(&self, consumer: &[u8], ids: RangeFrom<Id>) -> impl Iterator<Item = (Id, &Pending)> {
        let owned = self.consumers.get(consumer).map(|consumer| consumer.pending.range(ids));
        owned.into_iter().flatten().map(|&id| (id, &self.pending[&id]))
    }

    /// The pending entries, in the order in which they can be claimed.
    pub fn queue(&self) -> impl Iterator<Item = (Id, &Pending)> {
        self.queue.values().map(|&id| (id, &self.pending[&id]))
    }

    /// The entries that have been handed back, in that order.
    pub fn handed_back(&self) -> impl Iterator<Item = Id> {
        self.queue.iter().take_while(|(turn, _)| turn.delivered.is_none()).map(|(_, &id)| id)
    }

    /// Whether the entry is yet to be delivered or acknowledged.
    pub(super) fn needs(&self, id: Id) -> bool {
        id > self.last_id || self.pending.contains_key(&id)
    }

    /// Makes an entry pending for a consumer that exists, whoever had it before.
    pub fn assign(&mut self, id: Id, consumer: &[u8], delivery: Delivery) {
        let (name, _) = self.consumers.get_key_value(consumer).expect("the consumer has been added");
        self.enqueue(id, Some(name.clone()), delivery);
    }

    /// Makes an entry pending for nobody, so that anybody can claim it at once.
    pub fn hand_back(&mut self, id: Id, deliveries: i64) {
        self.enqueue(id, None, Delivery { time: UnixMillis(0), count: deliveries });
    }

    /// Returns whether the entry was pending.
    pub fn acknowledge(&mut self, id: Id) -> bool {
        self.pending.remove(&id).map(|old| self.unlist(id, &old)).is_some()
    }

    fn enqueue(&mut self, id: Id, owner: Option<Name>, delivery: Delivery) {
        let pending = Pending { owner, delivery, ticket: self.next_ticket };
        self.next_ticket += 1;
        if let Some(old) = self.pending.insert(id, pending.clone()) {
            self.unlist(id, &old);
        }
        self.queue.insert(pending.turn(), id);
        if let Some(owner) = self.owner_of(&pending) {
            owner.pending.insert(id);
        }
    }

    fn unlist(&mut self, id: Id, pending: &Pending) {
        self.queue.remove(&pending.turn());
        if let Some(owner) = self.owner_of(pending) {
            owner.pending.remove(&id);
        }
    }

    fn owner_of(&mut self, pending: &Pending) -> Option<&mut Consumer> {
        self.consumers.get_mut(pending.owner.as_ref()?)
    }

    pub(super) fn verify(&self) {
        assert_eq!(self.queue.len(), self.pending.len());
        for (id, pending) in &self.pending {
            assert_eq!(self.queue.get(&pending.turn()), Some(id));
            assert!(pending.owner.iter().all(|owner| self.consumers[owner].pending.contains(id)));
        }
        let owned: usize = self.consumers.values().map(|consumer| consumer.pending.len()).sum();
        assert_eq!(owned + self.handed_back().count(), self.pending.len());
    }
}

impl Footprint for Group {
    fn heap_bytes(&self, samples: usize) -> usize {
        let pending =
            tree_bytes::<Id, Pending>(self.pending.len()) + tree_bytes::<Turn, Id>(self.queue.len());
        pending + self.consumers.heap_bytes(samples)
    }
}

impl Footprint for Consumer {
    fn heap_bytes(&self, samples: usize) -> usize {
        self.pending.heap_bytes(samples)
    }
}
