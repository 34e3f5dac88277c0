//! The buckets for one range of hashes: a small open-addressed table.

use std::ops::Range;

use super::Item;
use super::bucket::{Bucket, Tag};
use crate::collections::{Hasher, KeyHash};
use crate::sys::UnixMillis;

/// A full-sized segment is 16 KB, and rebuilding one takes a few tens of microseconds.
pub const BUCKETS_MAX: usize = 256;

/// How many items `buckets` may hold: five sixths of their slots, beyond which searches grow long.
pub const fn capacity(buckets: usize) -> usize {
    buckets * 15 / 2
}

/// A bound of `NEVER` means that there is no deadline at all, so the latest deadline is not one.
#[inline]
fn as_bound(deadline: UnixMillis) -> UnixMillis {
    deadline.min(UnixMillis::NEVER.plus_millis(-1))
}

/// The hashes whose top `depth` bits are `bits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefix {
    bits: u32,
    pub depth: u8,
}

impl Prefix {
    pub const ALL: Self = Self { bits: 0, depth: 0 };

    pub fn halves(self) -> [Self; 2] {
        [0, 1].map(|bit| Self { bits: self.bits << 1 | bit, depth: self.depth + 1 })
    }

    pub fn parent(self) -> Self {
        Self { bits: self.bits >> 1, depth: self.depth - 1 }
    }

    pub fn sibling(self) -> Option<Self> {
        (self.depth > 0).then_some(Self { bits: self.bits ^ 1, ..self })
    }

    pub fn covers(self, hash: KeyHash) -> bool {
        top_bits(hash, self.depth) == self.bits as usize
    }

    /// The rows that this prefix owns in a directory of `depth` bits.
    pub fn rows(self, depth: u8) -> Range<usize> {
        let (bits, spare) = (self.bits as usize, depth - self.depth);
        bits << spare..(bits + 1) << spare
    }
}

/// The top `count` bits of `hash`, where `count` is at most 32.
#[inline]
pub fn top_bits(hash: KeyHash, count: u8) -> usize {
    (hash.0 >> 32 << count >> 32) as usize
}

/// Where an item sits in its segment, and where its search starts.
#[derive(Clone, Copy, Debug)]
pub struct Seat {
    home: u8,
    bucket: u8,
    slot: u8,
}

pub struct Segment<T: Item> {
    /// A power of two of them.
    pub buckets: Box<[Bucket<T>]>,
    /// No item in a bucket is due before its bound. Empty while `earliest` is `NEVER`.
    pub bounds: Box<[UnixMillis]>,
    /// At most the least of `bounds`.
    pub earliest: UnixMillis,
    pub prefix: Prefix,
    pub len: usize,
}

impl<T: Item> Segment<T> {
    pub fn new(prefix: Prefix, buckets: usize) -> Self {
        Self {
            buckets: (0..buckets).map(|_| Bucket::new()).collect(),
            bounds: Box::default(),
            earliest: UnixMillis::NEVER,
            prefix,
            len: 0,
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len >= capacity(self.buckets.len())
    }

    /// The bucket where the search for `hash` starts: the bits that follow the prefix choose it.
    #[inline]
    pub fn home(&self, hash: KeyHash) -> usize {
        (((hash.0 << self.prefix.depth >> 32) * self.buckets.len() as u64) >> 32) as usize
    }

    /// How many top bits of a hash decide its home.
    pub fn home_bits(&self) -> u32 {
        u32::from(self.prefix.depth) + self.buckets.len().ilog2()
    }

    #[inline]
    fn after(&self, bucket: usize) -> usize {
        (bucket + 1) & (self.buckets.len() - 1)
    }

    /// The buckets that can hold an item from `home`, with their numbers.
    #[inline(always)]
    pub fn probe(&self, home: usize) -> Probe<'_, T> {
        Probe { buckets: &self.buckets, home, next: home }
    }

    /// The first item with the tag of `hash` that `is_wanted` accepts.
    #[inline(always)]
    pub fn find(&self, hash: KeyHash, is_wanted: impl Fn(&T) -> bool) -> Option<(Seat, &T)> {
        let home = self.home(hash);
        for (index, bucket) in self.probe(home) {
            for slot in bucket.matching(Tag::of(hash)) {
                if let Some(item) = bucket.get(slot)
                    && is_wanted(item)
                {
                    return Some((Seat { home: home as u8, bucket: index as u8, slot: slot as u8 }, item));
                }
            }
        }
        None
    }

    #[inline]
    pub fn get(&self, seat: Seat) -> Option<&T> {
        self.buckets[usize::from(seat.bucket)].get(seat.slot.into())
    }

    #[inline]
    pub fn get_mut(&mut self, seat: Seat) -> Option<&mut T> {
        self.buckets[usize::from(seat.bucket)].get_mut(seat.slot.into())
    }

    /// The segment must not be full.
    #[inline]
    pub fn insert(&mut self, hash: KeyHash, item: T) -> Seat {
        let home = self.home(hash);
        let mut index = home;
        let slot = loop {
            match self.buckets[index].vacancy() {
                Some(slot) => break slot,
                None => self.buckets[index].count_passing(),
            }
            index = self.after(index);
        };
        let seat = Seat { home: home as u8, bucket: index as u8, slot: slot as u8 };
        if let Some(deadline) = item.deadline() {
            self.lower_bound(seat, deadline);
        }
        self.buckets[index].put(slot, Tag::of(hash), item);
        self.len += 1;
        seat
    }

    #[inline]
    pub fn remove(&mut self, seat: Seat) -> Option<T> {
        let item = self.buckets[usize::from(seat.bucket)].take(seat.slot.into())?;
        let mut index = usize::from(seat.home);
        while index != usize::from(seat.bucket) {
            self.buckets[index].forget_passing();
            index = self.after(index);
        }
        self.len -= 1;
        Some(item)
    }

    #[inline]
    pub fn lower_bound(&mut self, seat: Seat, deadline: UnixMillis) {
        if self.bounds.is_empty() {
            self.bounds = vec![UnixMillis::NEVER; self.buckets.len()].into();
        }
        let (bound, deadline) = (&mut self.bounds[usize::from(seat.bucket)], as_bound(deadline));
        *bound = deadline.min(*bound);
        self.earliest = deadline.min(self.earliest);
    }

    /// Raises a bucket's bound to its earliest deadline.
    pub fn tighten_bucket(&mut self, bucket: usize) {
        self.bounds[bucket] = self.buckets[bucket]
            .items()
            .filter_map(T::deadline)
            .map(as_bound)
            .fold(UnixMillis::NEVER, Ord::min);
    }

    /// Raises the segment's bound to the least of its buckets'.
    pub fn tighten(&mut self) {
        self.earliest = self.bounds.iter().copied().fold(UnixMillis::NEVER, Ord::min);
        if self.earliest == UnixMillis::NEVER {
            self.bounds = Box::default();
        }
    }

    pub fn table_bytes(&self) -> usize {
        size_of_val(&*self.buckets) + size_of_val(&*self.bounds)
    }

    /// Hands every item with its hash to `receive`, and leaves the segment without buckets.
    pub fn drain(&mut self, hasher: &Hasher, mut receive: impl FnMut(KeyHash, T)) {
        self.take_all(|item| receive(hasher.hash(item.key()), item));
    }

    #[inline]
    fn take_all(&mut self, mut receive: impl FnMut(T)) {
        let mut buckets = std::mem::take(&mut self.buckets);
        for index in 0..buckets.len() {
            look_ahead(&buckets, index);
            let bucket = &mut buckets[index];
            bucket.occupied().filter_map(|slot| bucket.take(slot)).for_each(&mut receive);
        }
    }
}

impl<T: Item + Clone> Clone for Segment<T> {
    fn clone(&self) -> Self {
        let buckets = self.buckets.iter().enumerate().map(|(index, bucket)| {
            look_ahead(&self.buckets, index);
            bucket.clone()
        });
        Self { buckets: buckets.collect(), bounds: self.bounds.clone(), ..*self }
    }
}

/// Freeing an item reads its size from it.
impl<T: Item> Drop for Segment<T> {
    fn drop(&mut self) {
        if std::mem::needs_drop::<T>() {
            self.take_all(drop);
        }
    }
}

/// For a walk through `buckets` that has come to `index`, and reads every item.
#[inline]
fn look_ahead<T: Item>(buckets: &[Bucket<T>], index: usize) {
    const BUCKETS_AHEAD: usize = 4;
    if let Some(ahead) = buckets.get(index + BUCKETS_AHEAD) {
        ahead.prefetch_items();
    }
}

pub struct Probe<'a, T> {
    buckets: &'a [Bucket<T>],
    home: usize,
    /// Past the end once the search is over.
    next: usize,
}

impl<'a, T> Iterator for Probe<'a, T> {
    type Item = (usize, &'a Bucket<T>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (index, bucket) = (self.next, self.buckets.get(self.next)?);
        let after = (index + 1) & (self.buckets.len() - 1);
        self.next = if bucket.was_passed() && after != self.home { after } else { usize::MAX };
        Some((index, bucket))
    }
}
