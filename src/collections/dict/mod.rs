//! The hash table under keys, hashes, sets and the index of a sorted set.
//!
//! A table that doubles all at once stalls the server, and one that migrates gradually needs both
//! tables in memory and two probes for a lookup. This one is *extendible*: the top bits of a hash
//! choose a segment through a directory, the next bits choose a bucket in it, and a segment that
//! fills up splits in two while the others stay as they are.
//!
//! ```text
//! hash       | segment | bucket |            ...            | tag |
//!
//! directory    00 ──┬──► segment 0*   [bucket][bucket] ... up to 256
//!              01 ──┘
//!              10 ─────► segment 10*  [bucket][bucket] ...
//!              11 ─────► segment 11*  [bucket][bucket] ...
//!
//! bucket     | 9 tags | passed | 9 items of 6 bytes |      one cache line
//! ```
//!
//! An item whose bucket is full goes on to the next in the same segment, and `passed` tells
//! searches to follow it. A lookup usually costs two cache misses, the bucket and the item, and
//! both can be prefetched. The table takes about 12 bytes per item.
//!
//! A new dict is one segment of one bucket, which doubles until it is full-sized. Sibling segments
//! merge when they run low.

mod bucket;
mod build;
mod deadlines;
mod resize;
mod sample;
mod segment;
mod sift;
#[cfg(test)]
mod tests;
mod traverse;

use std::ops::{Index, IndexMut};

pub use deadlines::Sweep;
pub use sample::{Among, Hand, Spot};
use segment::{Prefix, Seat, Segment, top_bits};
pub use traverse::{Cursor, Iter};

use super::key::same_bytes;
use super::{Blob, Hasher, Key, KeyHash};
use crate::collections::footprint::{Footprint, Progress, array_bytes, extrapolated};
use crate::sys::{Mover, UnixMillis, prefetch};

/// What a dict holds: a pointer to a key and whatever goes with it.
pub trait Item {
    /// Must not change while the item is in a dict.
    fn key(&self) -> &[u8];

    /// Starts loading what `key` will read.
    fn prefetch(&self);

    /// When [`Dict::sweep`] should bring this item up.
    #[inline]
    fn deadline(&self) -> Option<UnixMillis> {
        None
    }
}

impl Item for Blob {
    #[inline]
    fn key(&self) -> &[u8] {
        self
    }

    #[inline]
    fn prefetch(&self) {
        Blob::prefetch(self);
    }
}

/// Where an item was found. Good until the next insertion or removal.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    segment: u32,
    seat: Seat,
}

#[derive(Clone)]
pub struct Dict<T: Item> {
    /// For each value of a hash's top `depth` bits, an index into `segments`.
    directory: Vec<u32>,
    depth: u8,
    /// How many segments use all `depth` bits. At zero the directory can halve.
    deepest: usize,
    segments: Vec<Segment<T>>,
    len: usize,
    hasher: Hasher,
    deadlines: deadlines::Sweeper,
}

impl<T: Item> Dict<T> {
    pub fn new(hasher: Hasher) -> Self {
        Self {
            directory: vec![0],
            depth: 0,
            deepest: 1,
            segments: vec![Segment::new(Prefix::ALL, 1)],
            len: 0,
            hasher,
            deadlines: deadlines::Sweeper::new(),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn hasher(&self) -> &Hasher {
        &self.hasher
    }

    #[inline(always)]
    pub fn find(&self, key: Key) -> Option<(Place, &T)> {
        let hash = self.hasher.hash_of(key);
        let segment = self.segment_of(hash);
        let (seat, item) = self.segments[segment].find(
            hash,
            #[inline(always)]
            |item| same_bytes(item.key(), key.bytes),
        )?;
        Some((Place { segment: segment as u32, seat }, item))
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<&T> {
        self.find(key).map(|(_, item)| item)
    }

    #[inline]
    pub fn get_mut(&mut self, key: Key) -> Option<&mut T> {
        let (place, _) = self.find(key)?;
        Some(&mut self[place])
    }

    /// Adds an item under `key`, which is its own key and is not in the dict.
    ///
    /// After a lookup that missed, a key from [`Hasher::hashed`] saves hashing twice.
    #[inline]
    pub fn insert_new(&mut self, key: Key, item: T) -> Place {
        debug_assert!(item.key() == key.bytes && self.find(key).is_none());
        self.insert_hashed(self.hasher.hash_of(key), item)
    }

    #[inline(always)]
    fn insert_hashed(&mut self, hash: KeyHash, item: T) -> Place {
        while self.segments[self.segment_of(hash)].is_full() {
            self.grow(self.segment_of(hash));
        }
        if let Some(deadline) = item.deadline() {
            self.deadlines.lower(deadline);
        }
        let segment = self.segment_of(hash);
        self.len += 1;
        Place { segment: segment as u32, seat: self.segments[segment].insert(hash, item) }
    }

    #[inline]
    pub fn remove(&mut self, key: Key) -> Option<T> {
        let (place, _) = self.find(key)?;
        Some(self.remove_at(place))
    }

    #[inline]
    pub fn remove_at(&mut self, place: Place) -> T {
        let item = self.segments[place.segment as usize].remove(place.seat).expect("a current place");
        self.len -= 1;
        self.shrink_if_sparse(place.segment as usize);
        item
    }

    /// The memory of the table itself, without what its items point to.
    pub fn table_bytes(&self) -> usize {
        let segments = self.segments.iter().map(Segment::table_bytes).sum::<usize>();
        segments
            + array_bytes::<Segment<T>>(self.segments.capacity())
            + array_bytes::<u32>(self.directory.capacity())
    }

    /// The first step of looking ahead: starts loading the bucket of `hash`.
    #[inline]
    pub fn prefetch_bucket(&self, hash: KeyHash) {
        let segment = &self.segments[self.segment_of(hash)];
        prefetch(segment.buckets.as_ptr().wrapping_add(segment.home(hash)));
    }

    /// The second step, once the bucket has arrived: starts loading the item.
    #[inline]
    pub fn prefetch_item(&self, hash: KeyHash) {
        if let Some(item) = self.guess(hash) {
            item.prefetch();
        }
    }

    /// The item that `hash` most likely belongs to, judging by tags alone.
    #[inline]
    pub fn guess(&self, hash: KeyHash) -> Option<&T> {
        self.segments[self.segment_of(hash)].find(hash, |_| true).map(|(_, item)| item)
    }

    #[inline]
    fn segment_of(&self, hash: KeyHash) -> usize {
        self.directory[top_bits(hash, self.depth)] as usize
    }
}

impl<T: Item> Index<Place> for Dict<T> {
    type Output = T;

    #[inline]
    fn index(&self, place: Place) -> &T {
        self.segments[place.segment as usize].get(place.seat).expect("a current place")
    }
}

/// After bringing an item's deadline forward, call [`Dict::note_deadline`].
impl<T: Item> IndexMut<Place> for Dict<T> {
    #[inline]
    fn index_mut(&mut self, place: Place) -> &mut T {
        self.segments[place.segment as usize].get_mut(place.seat).expect("a current place")
    }
}

impl<T: Item + Footprint> Footprint for Dict<T> {
    fn heap_bytes(&self, samples: usize) -> usize {
        self.table_bytes() + extrapolated(self.iter().map(|item| item.heap_bytes(samples)), samples)
    }

    fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        let mut slot = progress.index();
        self.next_to_compact(&mut slot, mover)?.compact(Progress::default(), mover);
        Some(Progress::after(slot))
    }
}
