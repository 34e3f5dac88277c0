//! A consumer group: how far it has read, and which entries await an acknowledgement.
//!
//! The pending entries are kept by id. Each is also listed by its consumer, or else among those that were
//! handed back. Only `XREADGROUP … CLAIM` needs them by their time of delivery, so a group pays for that
//! order from the first such read on.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeFrom;
use std::sync::OnceLock;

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
    handed_back: BTreeMap<Ticket, Id>,
    /// The entries that have an owner.
    by_delivery: OnceLock<BTreeMap<Turn, Id>>,
    next_ticket: Ticket,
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
    ticket: Ticket,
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

/// Counts deliveries and returns, to keep them in the order in which they came.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket(u64);

/// A place in the order of claiming, where those that have waited longest come first.
type Turn = (UnixMillis, Ticket);

impl Pending {
    /// An entry with no owner has always waited long enough.
    pub fn has_idled(&self, millis: i64, now: UnixMillis) -> bool {
        self.owner.is_none() || self.delivery.idle_millis(now) >= millis
    }

    fn turn(&self) -> Turn {
        (self.delivery.time, self.ticket)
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
        let delivered = self.by_delivery.get_or_init(|| self.sort_by_delivery()).values().copied();
        self.handed_back().chain(delivered).map(|id| (id, &self.pending[&id]))
    }

    /// The entries that have been handed back, in that order.
    pub fn handed_back(&self) -> impl ExactSizeIterator<Item = Id> {
        self.handed_back.values().copied()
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
        self.next_ticket.0 += 1;
        if let Some(old) = self.pending.insert(id, pending.clone()) {
            self.unlist(id, &old);
        }
        let Some(owner) = &pending.owner else {
            self.handed_back.insert(pending.ticket, id);
            return;
        };
        self.consumers.get_mut(owner).expect("the consumer has been added").pending.insert(id);
        if let Some(by_delivery) = self.by_delivery.get_mut() {
            by_delivery.insert(pending.turn(), id);
        }
    }

    fn unlist(&mut self, id: Id, pending: &Pending) {
        let Some(owner) = &pending.owner else {
            self.handed_back.remove(&pending.ticket);
            return;
        };
        if let Some(owner) = self.consumers.get_mut(owner) {
            owner.pending.remove(&id);
        }
        if let Some(by_delivery) = self.by_delivery.get_mut() {
            by_delivery.remove(&pending.turn());
        }
    }

    fn sort_by_delivery(&self) -> BTreeMap<Turn, Id> {
        let owned = self.pending.iter().filter(|(_, pending)| pending.owner.is_some());
        owned.map(|(&id, pending)| (pending.turn(), id)).collect()
    }

    pub(super) fn verify(&self) {
        assert!(self.by_delivery.get().is_none_or(|by_delivery| *by_delivery == self.sort_by_delivery()));
        for (id, pending) in &self.pending {
            match &pending.owner {
                Some(owner) => assert!(self.consumers[owner].pending.contains(id)),
                None => assert_eq!(self.handed_back.get(&pending.ticket), Some(id)),
            }
        }
        let owned: usize = self.consumers.values().map(|consumer| consumer.pending.len()).sum();
        assert_eq!(owned + self.handed_back.len(), self.pending.len());
    }
}

impl Footprint for Group {
    fn heap_bytes(&self, samples: usize) -> usize {
        tree_bytes::<Id, Pending>(self.pending.len())
            + tree_bytes::<Ticket, Id>(self.handed_back.len())
            + tree_bytes::<Turn, Id>(self.by_delivery.get().map_or(0, BTreeMap::len))
            + self.consumers.heap_bytes(samples)
    }
}

impl Footprint for Consumer {
    fn heap_bytes(&self, samples: usize) -> usize {
        self.pending.heap_bytes(samples)
    }
}
