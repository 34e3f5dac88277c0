//! The entries of a stream: [nodes](super::node) in an ordered map, each under its first id.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, RangeInclusive};

use super::Id;
use super::node::{Node, Pairs, Record};
use crate::collections::Listpack;
use crate::sys::UnixMillis;

/// The most text in one entry, and the size at which a node is closed whatever the settings say.
const NODE_BYTES_MAX: usize = 1 << 30;

/// A new node is expected to grow as large as the last one, up to this.
const RESERVED_BYTES_MAX: usize = 4096;

#[derive(Clone, Default)]
pub struct Log {
    pub(super) nodes: BTreeMap<Id, Node>,
    pub(super) len: usize,
    first_id: Id,
    /// No entry has a higher id, and each new one must.
    pub last_id: Id,
    /// The highest id that was deleted by name rather than trimmed, or zero.
    pub max_deleted_id: Id,
    /// How many entries there have ever been.
    pub entries_added: u64,
}

/// When a node takes no more entries.
#[derive(Clone, Copy, Debug)]
pub struct NodeLimit {
    bytes: usize,
    entries: usize,
}

impl NodeLimit {
    /// Zero is no limit.
    pub fn from_settings(bytes: usize, entries: usize) -> Self {
        let at_most = |setting: usize, most: usize| if setting == 0 { most } else { setting.min(most) };
        Self { bytes: at_most(bytes, NODE_BYTES_MAX), entries: at_most(entries, usize::MAX) }
    }

    #[inline]
    fn admits(self, node: &Node, text_bytes: usize) -> bool {
        let [live, dead] = node.counts();
        node.bytes().len() + text_bytes < self.bytes && live + dead < self.entries
    }
}

/// How much of a new entry's id its producer chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NewId {
    Generated,
    Within { millis: u64 },
    Exactly(Id),
}

/// Why an entry cannot be added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    IdsExhausted,
    IdTooLow,
    TooLarge,
}

impl Log {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The id of the first entry, or zero.
    pub fn first_id(&self) -> Id {
        self.first_id
    }

    /// Each node's first id and its listpack.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = (Id, &[u8])> {
        self.nodes.iter().map(|(&base, node)| (base, node.bytes()))
    }

    /// As `nodes`, without those whose records are all dead.
    pub fn live_nodes(&self) -> impl Iterator<Item = (Id, &[u8])> {
        self.nodes.iter().filter(|(_, node)| node.counts()[0] > 0).map(|(&base, node)| (base, node.bytes()))
    }

    /// Adds a node from a snapshot, unless it is malformed or does not follow the entries so far.
    pub fn adopt_node(&mut self, base: Id, listpack: Listpack) -> bool {
        let Some(node) = Node::validate(base, listpack) else { return false };
        if !self.is_empty() && base <= self.last_id {
            return false;
        }
        let (len_before, mut lowest) = (self.len, Some(base));
        for Record { id, .. } in node.records(base).filter(Record::is_live) {
            if lowest.is_none_or(|lowest| id < lowest) {
                return false;
            }
            if self.is_empty() {
                self.first_id = id;
            }
            (self.len, self.last_id, lowest) = (self.len + 1, id, id.next());
        }
        if self.len > len_before {
            self.nodes.insert(base, node);
        }
        true
    }

    #[inline]
    pub fn add(&mut self, id: NewId, pairs: Pairs, now: UnixMillis, limit: NodeLimit) -> Result<Id, Refusal> {
        let id = self.choose_id(id, now)?;
        let text_bytes = pairs.as_flattened().iter().map(|text| text.len()).sum();
        if text_bytes > NODE_BYTES_MAX {
            return Err(Refusal::TooLarge);
        }
        match self.nodes.iter_mut().next_back() {
            Some((&base, node)) if base < id && limit.admits(node, text_bytes) => node.push(base, id, pairs),
            _ => self.start_node(id, pairs),
        }
        if self.is_empty() {
            self.first_id = id;
        }
        self.len += 1;
        self.last_id = id;
        self.entries_added = self.entries_added.wrapping_add(1);
        Ok(id)
    }

    #[inline]
    fn choose_id(&self, wanted: NewId, now: UnixMillis) -> Result<Id, Refusal> {
        let lowest = self.last_id.next().ok_or(Refusal::IdsExhausted)?;
        let id = match wanted {
            NewId::Generated => lowest.max(Id::new(now.0.max(0) as u64, 0)),
            NewId::Within { millis } if millis == lowest.millis => lowest,
            NewId::Within { millis } => Id::new(millis, 0),
            NewId::Exactly(id) => id,
        };
        if id < lowest { Err(Refusal::IdTooLow) } else { Ok(id) }
    }

    fn start_node(&mut self, id: Id, pairs: Pairs) {
        // Once the last id has been set back, a node of dead records may lie beyond it.
        while self.nodes.last_key_value().is_some_and(|(&base, _)| base >= id) {
            self.nodes.pop_last();
        }
        let mut capacity = 0;
        if let Some(last) = self.nodes.values_mut().next_back() {
            last.seal();
            capacity = last.bytes().len().next_power_of_two().min(RESERVED_BYTES_MAX);
        }
        self.nodes.entry(id).or_insert(Node::new(pairs, capacity)).push(id, id, pairs);
    }

    pub fn get(&self, id: Id) -> Option<Record<'_>> {
        let (&base, node) = self.nodes.range(..=id).next_back()?;
        node.records(base)
            .filter(Record::is_live)
            .find(|record| record.id >= id)
            .filter(|found| found.id == id)
    }

    pub fn contains(&self, id: Id) -> bool {
        self.get(id).is_some()
    }

    pub fn first(&self) -> Option<Record<'_>> {
        self.range(Id::ZERO..=Id::MAX).next()
    }

    pub fn last(&self) -> Option<Record<'_>> {
        self.range_backwards(Id::ZERO..=Id::MAX).next()
    }

    pub fn range(&self, ids: RangeInclusive<Id>) -> impl Iterator<Item = Record<'_>> {
        let (start, end) = ids.into_inner();
        let first_base = self.nodes.range(..=start).next_back().map_or(start, |(&base, _)| base);
        let records = self.nodes.range(first_base..).flat_map(|(&base, node)| node.records(base));
        records
            .filter(move |record| record.is_live() && record.id >= start)
            .take_while(move |record| record.id <= end)
    }

    pub fn range_backwards(&self, ids: RangeInclusive<Id>) -> impl Iterator<Item = Record<'_>> {
        let (start, end) = ids.into_inner();
        let records = self.nodes.range(..=end).rev().flat_map(|(&base, node)| node.records(base).rev());
        records
            .filter(move |record| record.is_live() && record.id <= end)
            .take_while(move |record| record.id >= start)
    }

    /// The entries whose ids are above `id`.
    pub fn after(&self, id: Id) -> impl Iterator<Item = Record<'_>> {
        let start = id.next().filter(|_| id < self.last_id);
        start.into_iter().flat_map(|start| self.range(start..=Id::MAX))
    }

    pub(super) fn delete(&mut self, id: Id) -> bool {
        let Some((&base, node)) = self.nodes.range_mut(..=id).next_back() else { return false };
        let judge = |record: &Record| match record.is_live() && record.id > id {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(record.id == id),
        };
        if node.kill(base, judge) == 0 {
            return false;
        }
        if let [0, _] = node.counts() {
            self.nodes.remove(&base);
        }
        self.len -= 1;
        self.max_deleted_id = self.max_deleted_id.max(id);
        if id == self.first_id {
            self.find_first_id();
        }
        true
    }

    pub(super) fn find_first_id(&mut self) {
        self.first_id = self.first().map_or(Id::ZERO, |record| record.id);
    }

    /// Whether deletions may have left a gap at `id` or after it.
    pub(super) fn has_gap_from(&self, id: Id) -> bool {
        !self.is_empty() && self.max_deleted_id != Id::ZERO && id <= self.max_deleted_id
    }

    /// How many entries had been added up to and including `id`. That is known only at the two ends
    /// of the stream, and only if no deletion is in the way.
    pub fn added_up_to(&self, id: Id) -> Option<u64> {
        if self.entries_added == 0 || self.is_empty() && id <= self.last_id {
            Some(self.entries_added)
        } else if id != Id::ZERO && id < self.max_deleted_id {
            None
        } else if id >= self.last_id {
            (id == self.last_id).then_some(self.entries_added)
        } else {
            let trimmed = self.entries_added.wrapping_sub(self.len as u64);
            let is_known = id <= self.first_id && self.max_deleted_id < self.first_id;
            is_known.then(|| trimmed.wrapping_add((id == self.first_id).into()))
        }
    }

    pub(super) fn verify(&self) {
        self.nodes.iter().for_each(|(&base, node)| node.verify(base));
        let ids: Vec<Id> = self.range(Id::ZERO..=Id::MAX).map(|record| record.id).collect();
        assert!(ids.is_sorted_by(|earlier, later| earlier < later));
        assert_eq!((self.len, self.first_id), (ids.len(), ids.first().copied().unwrap_or_default()));
        assert!(ids.iter().all(|&id| id <= self.last_id && self.contains(id)));
    }
}
