//! Growing and shrinking, one segment at a time.

use super::segment::{BUCKETS_MAX, Prefix, Segment, capacity};
use super::{Dict, Item};

impl<T: Item> Dict<T> {
    #[cold]
    pub(super) fn grow(&mut self, index: usize) {
        match self.segments[index].buckets.len() {
            BUCKETS_MAX => self.split(index),
            buckets => self.resize_only_segment(buckets * 2),
        }
    }

    /// A segment shrinks at a sixth of its capacity, so that it does not grow again at once.
    #[inline]
    pub(super) fn shrink_if_sparse(&mut self, index: usize) {
        let segment = &self.segments[index];
        if segment.len * 6 <= capacity(segment.buckets.len()) && segment.buckets.len() > 1 {
            self.shrink(index);
        }
    }

    #[cold]
    fn shrink(&mut self, mut index: usize) {
        while let Some(prefix) = self.segments[index].prefix.sibling() {
            let other = self.directory[prefix.rows(self.depth).start] as usize;
            let together = self.segments[index].len + self.segments[other].len;
            if self.segments[other].prefix != prefix || together * 2 > capacity(BUCKETS_MAX) {
                return;
            }
            index = self.merge(index.min(other), index.max(other));
        }
        let buckets = (self.len * 2 / capacity(1) + 1).next_power_of_two();
        if buckets < self.segments[0].buckets.len() {
            self.resize_only_segment(buckets);
        }
    }

    fn resize_only_segment(&mut self, buckets: usize) {
        let mut resized = Segment::new(Prefix::ALL, buckets);
        self.segments[0].drain(&self.hasher, |hash, item| _ = resized.insert(hash, item));
        self.segments[0] = resized;
    }

    fn split(&mut self, index: usize) {
        let prefix = self.segments[index].prefix;
        if prefix.depth == self.depth {
            self.set_directory(self.directory.iter().flat_map(|&row| [row, row]).collect());
        }
        let mut halves = prefix.halves().map(|prefix| Segment::new(prefix, BUCKETS_MAX));
        let upper_prefix = halves[1].prefix;
        self.segments[index].drain(&self.hasher, |hash, item| {
            halves[usize::from(upper_prefix.covers(hash))].insert(hash, item);
        });
        let [lower, upper] = halves;
        self.segments[index] = lower;
        if self.segments.len() == self.segments.capacity() {
            // Under `maxmemory`, all that a large table takes at one time is evicted at one time.
            self.segments.reserve_exact(self.segments.len().div_ceil(8));
        }
        self.segments.push(upper);
        self.point_to(self.segments.len() - 1);
        if upper_prefix.depth == self.depth {
            self.deepest += 2;
        }
    }

    /// Joins two siblings in the place of the first, which it returns.
    fn merge(&mut self, first: usize, second: usize) -> usize {
        let prefix = self.segments[first].prefix;
        let mut merged = Segment::new(prefix.parent(), BUCKETS_MAX);
        for index in [first, second] {
            self.segments[index].drain(&self.hasher, |hash, item| _ = merged.insert(hash, item));
        }
        self.segments[first] = merged;
        self.segments.swap_remove(second);
        self.point_to(first);
        if second < self.segments.len() {
            self.point_to(second);
        }
        if prefix.depth == self.depth {
            self.deepest -= 2;
        }
        if self.deepest == 0 {
            self.set_directory(self.directory.iter().copied().step_by(2).collect());
        }
        if self.segments.len() <= self.segments.capacity() / 2 {
            self.segments.shrink_to_fit();
        }
        first
    }

    fn point_to(&mut self, index: usize) {
        self.directory[self.segments[index].prefix.rows(self.depth)].fill(index as u32);
    }

    fn set_directory(&mut self, directory: Vec<u32>) {
        self.depth = directory.len().ilog2() as u8;
        self.deepest = self.segments.iter().filter(|segment| segment.prefix.depth == self.depth).count();
        self.directory = directory;
    }
}
