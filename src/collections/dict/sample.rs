//! Looking at a dict's items a bucket at a time, round and round, as eviction does.
//!
//! A key's bucket is random already, so going round is as fair as drawing lots. It also looks at
//! every item once before it looks at any twice, and knows what to prefetch.

use super::bucket::SLOTS;
use super::traverse::BUCKET_STRIDE;
use super::{Dict, Item, Place};
use crate::sys::{Mover, UnixMillis, prefetch};

const SEGMENTS_PER_STEP_MAX: usize = 128;

/// How far a round has come. Any value is valid for any dict.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hand {
    segment: usize,
    step: usize,
}

/// A slot, which may hold another item or none by the time that it is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    segment: u32,
    bucket: u8,
    slot: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Among {
    All,
    /// Buckets and whole segments that have no deadline are passed over.
    ItemsWithDeadlines,
}

impl<T: Item> Dict<T> {
    /// Visits the items of the next bucket, or of none if that ends a segment.
    #[inline]
    pub fn sample(&mut self, hand: &mut Hand, among: Among, mut visit: impl FnMut(Spot, &T)) {
        if among == Among::ItemsWithDeadlines {
            let rest = self.segments.iter().skip(hand.segment).take(SEGMENTS_PER_STEP_MAX);
            if let skipped @ 1.. = rest.take_while(|segment| segment.earliest == UnixMillis::NEVER).count() {
                *hand = Hand { segment: hand.segment + skipped, step: 0 };
            }
        }
        let Some(segment) = self.segments.get_mut(hand.segment) else { return *hand = Hand::default() };
        let count = segment.buckets.len();
        let bucket_at = |step: usize| step.wrapping_mul(BUCKET_STRIDE) & (count - 1);
        let step = match among {
            Among::All => Some(hand.step).filter(|&step| step < count),
            Among::ItemsWithDeadlines if segment.earliest == UnixMillis::NEVER => None,
            Among::ItemsWithDeadlines => {
                (hand.step..count).find(|&step| segment.bounds[bucket_at(step)] != UnixMillis::NEVER)
            }
        };
        let Some(step) = step else {
            if among == Among::ItemsWithDeadlines && segment.earliest != UnixMillis::NEVER {
                segment.tighten();
            }
            return *hand = Hand { segment: hand.segment + 1, step: 0 };
        };
        hand.step = step + 1;
        prefetch(&segment.buckets[bucket_at(step + 4)]);
        segment.buckets[bucket_at(step + 2)].items().for_each(T::prefetch);

        let (index, bucket) = (bucket_at(step), &segment.buckets[bucket_at(step)]);
        for (slot, item) in bucket.occupied().filter_map(|slot| Some((slot, bucket.get(slot)?))) {
            visit(Spot { segment: hand.segment as u32, bucket: index as u8, slot: slot as u8 }, item);
        }
        if among == Among::ItemsWithDeadlines {
            segment.tighten_bucket(index);
        }
    }

    /// The first item in or after slot number `slot` of the whole table. Moves `slot` to it, and
    /// the stray blocks of the table itself on the way.
    pub fn next_to_compact(&mut self, slot: &mut usize, mover: &mut Mover) -> Option<&mut T> {
        let buckets = self.segments[0].buckets.len();
        if *slot == 0 {
            mover.renew(&mut self.directory);
            mover.renew(&mut self.segments);
        }
        loop {
            let (segment, bucket) =
                (self.segments.get_mut(*slot / SLOTS / buckets)?, *slot / SLOTS % buckets);
            if slot.is_multiple_of(SLOTS * buckets) {
                mover.renew_slice(&mut segment.buckets);
                mover.renew_slice(&mut segment.bounds);
            }
            if let Some(ahead) = segment.buckets.get(bucket + 2).filter(|_| slot.is_multiple_of(SLOTS)) {
                ahead.items().for_each(T::prefetch);
            }
            if segment.buckets[bucket].get(*slot % SLOTS).is_some() {
                return self.segments[*slot / SLOTS / buckets].buckets[bucket].get_mut(*slot % SLOTS);
            }
            *slot += 1;
        }
    }

    #[inline]
    pub fn at_spot(&self, spot: Spot) -> Option<&T> {
        self.segments.get(spot.segment as usize)?.buckets.get(usize::from(spot.bucket))?.get(spot.slot.into())
    }

    /// The place of an item that was borrowed from this dict.
    #[inline]
    pub fn place_of(&self, item: &T) -> Place {
        let hash = self.hasher.hash(item.key());
        let segment = self.segment_of(hash);
        let (seat, _) =
            self.segments[segment].find(hash, |other| std::ptr::eq(other, item)).expect("it is in this dict");
        Place { segment: segment as u32, seat }
    }
}
