//! Visiting a dict's items: all at once, a few at a time, or at random.

use rand::{Rng, RngExt};

use super::bucket::{Bucket, SLOTS, Slots};
use super::segment::Segment;
use super::{Dict, Item};
use crate::collections::KeyHash;
use crate::sys::prefetch;

/// Odd, so that it reaches every bucket, and near 256 over the golden ratio, so that it spreads.
pub const BUCKET_STRIDE: usize = 157;

/// How many buckets an iterator has in hand.
const WINDOW: usize = 8;

/// How far a scan has come: the top bits of the least hash that it has not yet covered.
///
/// Segments and buckets divide the hashes into consecutive ranges. A step reports the items whose
/// hashes lie between the cursor and the end of its bucket's range, wherever overflow has put them,
/// and moves the cursor there. Splits and merges move the borders, but never an item's hash. So the
/// steps cover every hash exactly once, and an item present throughout is reported exactly once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor(pub u64);

impl Cursor {
    /// Where a scan starts, and where it is when it has ended.
    pub const START: Self = Self(0);

    /// Enough for the largest directory and a bucket number, and exact in a double.
    const BITS: u32 = 40;
}

impl<T: Item> Dict<T> {
    /// Reports about `count` items from `cursor` on, and returns where to go on.
    pub fn scan<'a>(&'a self, mut cursor: Cursor, count: usize, mut visit: impl FnMut(&'a T)) -> Cursor {
        let mut seen = 0;
        // The number of steps is bounded too, since deletions can leave long stretches empty.
        for _ in 0..count.max(1).saturating_mul(10) {
            cursor = self.scan_bucket(cursor, |item| {
                seen += 1;
                visit(item);
            });
            if cursor == Cursor::START || seen >= count {
                break;
            }
        }
        cursor
    }

    fn scan_bucket<'a>(&'a self, cursor: Cursor, visit: impl FnMut(&'a T)) -> Cursor {
        let first = KeyHash(cursor.0 << (u64::BITS - Cursor::BITS));
        let segment = &self.segments[self.segment_of(first)];
        let last = first.0 | u64::MAX >> segment.home_bits();
        let home = segment.home(first);
        if let Some(ahead) = segment.buckets.get(home + 2) {
            ahead.prefetch_items();
        }
        let in_range = |item: &&T| (first.0..=last).contains(&self.hasher.hash(item.key()).0);
        segment.probe(home).flat_map(|(_, bucket)| bucket.items()).filter(in_range).for_each(visit);
        Cursor(last.wrapping_add(1) >> (u64::BITS - Cursor::BITS))
    }

    /// Any item, each as likely as the next.
    pub fn random(&self, rng: &mut impl Rng) -> Option<&T> {
        if self.is_empty() {
            return None;
        }
        // All segments have as many slots, so drawing slots until one is taken is fair. Shrinking
        // keeps enough of them taken for that to be quick.
        loop {
            let buckets = &self.segments[rng.random_range(0..self.segments.len())].buckets;
            let slot = rng.random_range(0..buckets.len() * SLOTS);
            if let Some(item) = buckets[slot / SLOTS].get(slot % SLOTS) {
                return Some(item);
            }
        }
    }

    pub fn iter(&self) -> Iter<'_, T> {
        Iter::new(&self.segments, self.len)
    }
}

/// Every item of a dict, in no particular order, with the next few prefetched.
pub struct Iter<'a, T: Item> {
    buckets: Tour<'a, T>,
    /// A ring of the current bucket and those that are being loaded. The nearer half have arrived,
    /// and their items are being loaded.
    window: [&'a Bucket<T>; WINDOW],
    current: usize,
    slots: Slots,
    left: usize,
}

impl<'a, T: Item> Iter<'a, T> {
    fn new(segments: &'a [Segment<T>], left: usize) -> Self {
        let mut buckets = Tour { segments, segment: 0, bucket: 0 };
        let window = [(); WINDOW].map(|()| buckets.step());
        window[..=WINDOW / 2].iter().for_each(|bucket| bucket.prefetch_items());
        Self { buckets, window, current: 0, slots: window[0].occupied(), left }
    }

    fn next_bucket(&mut self) {
        self.window[self.current % WINDOW] = self.buckets.step();
        self.current += 1;
        self.window[(self.current + WINDOW / 2) % WINDOW].prefetch_items();
        self.slots = self.window[self.current % WINDOW].occupied();
    }
}

impl<'a, T: Item> Iterator for Iter<'a, T> {
    type Item = &'a T;

    #[inline(always)]
    fn next(&mut self) -> Option<&'a T> {
        self.left = self.left.checked_sub(1)?;
        loop {
            if let Some(slot) = self.slots.next() {
                return self.window[self.current % WINDOW].get(slot);
            }
            self.next_bucket();
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<T: Item> ExactSizeIterator for Iter<'_, T> {}

/// An endless round of all buckets that jumps about the range of hashes.
///
/// Items often go straight from one dict into another. In the order of their hashes, they would
/// all crowd into the same few buckets of the smaller table.
struct Tour<'a, T: Item> {
    segments: &'a [Segment<T>],
    segment: usize,
    bucket: usize,
}

impl<'a, T: Item> Tour<'a, T> {
    /// The next bucket, which starts loading.
    #[inline]
    fn step(&mut self) -> &'a Bucket<T> {
        let buckets = &self.segments[self.segment].buckets;
        let bucket = &buckets[self.bucket];
        prefetch(bucket);
        self.segment += 1;
        if self.segment == self.segments.len() {
            self.segment = 0;
            self.bucket = (self.bucket + BUCKET_STRIDE) & (buckets.len() - 1);
        }
        bucket
    }
}
