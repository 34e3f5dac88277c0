//! Filling a dict whose size is known beforehand, with no splits on the way.

use std::iter;

use super::segment::{BUCKETS_MAX, Prefix, Segment, capacity};
use super::{Dict, Item};
use crate::collections::{Hasher, Key, KeyHash};

/// How many items have their buckets on the way while one is inserted.
const AHEAD: usize = 16;

impl<T: Item> Dict<T> {
    /// An empty dict with the table that `len` items would have grown.
    pub fn with_capacity(hasher: Hasher, len: usize) -> Self {
        let buckets = (2 * len).div_ceil(capacity(2)).next_power_of_two();
        let mut prefixes = vec![Prefix::ALL];
        while prefixes.len() * BUCKETS_MAX < buckets {
            prefixes = prefixes.into_iter().flat_map(Prefix::halves).collect();
        }
        Self {
            directory: (0..prefixes.len() as u32).collect(),
            depth: prefixes[0].depth,
            deepest: prefixes.len(),
            segments: prefixes.iter().map(|&prefix| Segment::new(prefix, buckets.min(BUCKETS_MAX))).collect(),
            ..Self::new(hasher)
        }
    }

    /// `None` if two items have the same key.
    pub fn from_items(hasher: Hasher, items: impl ExactSizeIterator<Item = T>) -> Option<Self> {
        let mut dict = Self::with_capacity(hasher, items.len());
        let mut waiting: [Option<(KeyHash, T)>; AHEAD] = Default::default();
        let arrivals = items.map(|item| Some((hasher.hash(item.key()), item)));
        for (turn, arrival) in arrivals.chain(iter::repeat_with(|| None).take(AHEAD)).enumerate() {
            arrival.iter().for_each(|&(hash, _)| dict.prefetch_bucket(hash));
            if let Some((hash, item)) = std::mem::replace(&mut waiting[turn % AHEAD], arrival) {
                if dict.find(Key::with_hash(item.key(), hash)).is_some() {
                    return None;
                }
                dict.insert_hashed(hash, item);
            }
        }
        Some(dict)
    }
}
