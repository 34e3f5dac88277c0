//! Up to 64 pointers in order, which can be searched without following them.
//!
//! All keys between a block's two fences start with the bytes that the fences share. Beside each
//! pointer lie the *next* four bytes of its key, as a hint. The narrower a block's range, the deeper
//! into the keys its hints reach: into the name, where scores are equal. Only when hints tie does a
//! search read the keys.
//!
//! ```text
//! fences    0 "user:1200" .. 0 "user:1290"      shared: the score and "user:12"
//! slots     | "03\0\0" pointer | "17\0\0" pointer | ...       ten bytes each
//! ```

use std::ops::Range;

use super::sort_key::{Fence, SortKey, Sorted, Unique};
use crate::collections::footprint::{Footprint, array_bytes, extrapolated};
use crate::sys::prefetch;

pub const CAPACITY: usize = 64;

const CACHE_LINE: usize = 64;

/// With up to this many tied keys, loading all at once beats waiting for each that a search visits.
const PREFETCHED_TIES_MAX: usize = 16;

pub struct Slot<T> {
    /// A `u32` without its alignment.
    hint: [u8; 4],
    pub item: T,
}

const _: () = assert!(size_of::<Slot<Fence>>() == 10);

impl<T: Sorted> Slot<T> {
    #[inline]
    fn hint(&self) -> u32 {
        u32::from_ne_bytes(self.hint)
    }
}

pub struct Block<T> {
    slots: Vec<Slot<T>>,
    /// The length of the start that all keys within the fences share.
    shared_len: usize,
}

impl<T: Sorted> Block<T> {
    /// A block with no fences, which allocates as it grows.
    pub fn new() -> Self {
        Self { slots: Vec::new(), shared_len: 0 }
    }

    /// A block with no fences yet.
    pub fn of(items: impl ExactSizeIterator<Item = T>) -> Self {
        let mut block = Self { slots: Vec::with_capacity(items.len().next_power_of_two()), shared_len: 0 };
        items.for_each(|item| block.insert(block.len(), item));
        block
    }

    /// An empty block to take over part of this one.
    pub fn sibling(&self) -> Self {
        Self { slots: Vec::with_capacity(CAPACITY), shared_len: self.shared_len }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn slots(&self) -> &[Slot<T>] {
        &self.slots
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&T> {
        self.slots.get(index).map(|slot| &slot.item)
    }

    #[inline]
    pub fn key(&self, index: usize) -> SortKey<'_> {
        self.slots[index].item.sort_key()
    }

    /// The index of `key`, or else the index that it would take. It must be within the fences.
    #[inline]
    pub fn search(&self, key: SortKey<'_>) -> Result<usize, usize> {
        let hint = key.hint(self.shared_len);
        let start = self.first_from(hint);
        let ties = match &self.slots[start..] {
            [first, second, ..] if first.hint() == hint && second.hint() == hint => self.ties_from(start),
            [first, ..] if first.hint() == hint => &self.slots[start..=start],
            _ => return Err(start),
        };
        let found = ties.binary_search_by(|slot| slot.item.sort_key().cmp(&key));
        found.map(|index| start + index).map_err(|index| start + index)
    }

    /// The index of `item`, which is in the block. Unlike a search, this reads no other key.
    #[inline]
    pub fn index_of(&self, item: &T) -> usize
    where
        T: Unique,
    {
        let start = self.first_from(item.sort_key().hint(self.shared_len));
        start + self.slots[start..].iter().position(|slot| slot.item.is(item)).expect("the item is there")
    }

    /// The index of the first slot with at least this hint.
    #[inline]
    fn first_from(&self, hint: u32) -> usize {
        // Asking for every line at once turns the search's several cache misses into one wait.
        for line in 0..CAPACITY * size_of::<Slot<T>>() / CACHE_LINE {
            prefetch(self.slots.as_ptr().wrapping_byte_add(line * CACHE_LINE));
        }
        self.slots.partition_point(|slot| slot.hint() < hint)
    }

    fn ties_from(&self, start: usize) -> &[Slot<T>] {
        let rest = &self.slots[start..];
        let ties = &rest[..rest.partition_point(|slot| slot.hint == rest[0].hint)];
        if ties.len() <= PREFETCHED_TIES_MAX {
            prefetch_items(ties);
        }
        ties
    }

    #[inline]
    pub fn insert(&mut self, index: usize, item: T) {
        self.slots.insert(index, Slot { hint: item.sort_key().hint(self.shared_len).to_ne_bytes(), item });
    }

    #[inline]
    pub fn drain(&mut self, indexes: Range<usize>) -> impl Iterator<Item = T> {
        prefetch_items(&self.slots[indexes.clone()]);
        self.slots.drain(indexes).map(|slot| slot.item)
    }

    /// Moves items to or from the `next` block until this one has `len`. Both need [`Self::refit`] after.
    pub fn move_border(&mut self, next: &mut Self, len: usize) {
        let old_len = self.len();
        move_border(&mut self.slots, &mut next.slots, len);
        if self.shared_len != next.shared_len {
            if len < old_len { next.renew_hints(0..old_len - len) } else { self.renew_hints(old_len..len) }
        }
    }

    /// Adapts the hints to new fences, which share `shared_len` bytes.
    pub fn refit(&mut self, shared_len: usize) {
        if shared_len != self.shared_len {
            self.shared_len = shared_len;
            self.renew_hints(0..self.len());
        }
    }

    fn renew_hints(&mut self, indexes: Range<usize>) {
        prefetch_items(&self.slots[indexes.clone()]);
        for slot in &mut self.slots[indexes] {
            slot.hint = slot.item.sort_key().hint(self.shared_len).to_ne_bytes();
        }
    }

    /// Panics unless the keys ascend from `lower` to before `upper`, with the right hints.
    pub fn verify(&self, lower: SortKey<'_>, upper: Option<SortKey<'_>>) {
        assert!(self.slots.capacity() <= CAPACITY);
        assert_eq!(self.shared_len, upper.map_or(0, |upper| lower.shared_len(upper)));
        assert!(self.slots.iter().all(|slot| slot.hint() == slot.item.sort_key().hint(self.shared_len)));
        let keys = || self.slots.iter().map(|slot| slot.item.sort_key()).chain(upper);
        assert!(keys().is_sorted_by(|left, right| left < right) && keys().all(|key| lower <= key));
    }
}

#[inline]
pub fn prefetch_items<T: Sorted>(slots: &[Slot<T>]) {
    slots.iter().for_each(|slot| slot.item.prefetch());
}

/// Moves items between the end of `left` and the start of `right` until `left` has `len`.
pub fn move_border<T>(left: &mut Vec<T>, right: &mut Vec<T>, len: usize) {
    match len.checked_sub(left.len()) {
        Some(missing) => left.extend(right.drain(..missing)),
        None => drop(right.splice(..0, left.drain(len..))),
    }
}

impl<T: Footprint> Footprint for Block<T> {
    fn heap_bytes(&self, samples: usize) -> usize {
        let items = self.slots.iter().map(|slot| slot.item.heap_bytes(samples));
        array_bytes::<Slot<T>>(self.slots.capacity()) + extrapolated(items, samples)
    }
}
