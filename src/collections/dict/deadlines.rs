//! Finding the items that are due, without a second table.
//!
//! Each bucket has a lower bound on its items' deadlines, each segment one on its buckets', and
//! the dict one on its segments'. Setting a deadline lowers three numbers. Removing or postponing
//! one does nothing: a bound that is too early costs one visit, which puts it right.

use super::{Dict, Item, Place};
use crate::sys::UnixMillis;

/// What one step of [`Dict::sweep`] came to.
#[derive(Clone, Copy, Debug)]
pub enum Sweep {
    /// This item is due. It will be reported again until it is removed or postponed.
    Due(Place),
    /// A bound was tightened, and there may be more to do.
    Progress,
    /// Nothing is due.
    Done,
}

#[derive(Clone)]
pub struct Sweeper {
    earliest: UnixMillis,
    /// Where the last step stopped. Only a hint: segments may have moved since.
    segment: u32,
    bucket: u32,
}

impl Sweeper {
    pub fn new() -> Self {
        Self { earliest: UnixMillis::NEVER, segment: 0, bucket: 0 }
    }

    #[inline]
    pub fn lower(&mut self, deadline: UnixMillis) {
        self.earliest = self.earliest.min(deadline);
    }
}

impl<T: Item> Dict<T> {
    /// No item is due before this. After a sweep has ended, it is later than the time swept.
    #[inline]
    pub fn deadline_bound(&self) -> UnixMillis {
        self.deadlines.earliest
    }

    /// Takes account of a deadline that was given to the item at `place` since it was inserted.
    #[inline]
    pub fn note_deadline(&mut self, place: Place, deadline: UnixMillis) {
        self.segments[place.segment as usize].lower_bound(place.seat, deadline);
        self.deadlines.lower(deadline);
    }

    /// Looks for an item whose deadline is `time` or earlier, in at most one bucket.
    pub fn sweep(&mut self, time: UnixMillis) -> Sweep {
        if self.deadlines.earliest > time {
            return Sweep::Done;
        }
        let start = (self.deadlines.segment as usize).min(self.segments.len());
        let mut order = (start..self.segments.len()).chain(0..start);
        let Some(index) = order.find(|&index| self.segments[index].earliest <= time) else {
            let bounds = self.segments.iter().map(|segment| segment.earliest);
            self.deadlines.earliest = bounds.fold(UnixMillis::NEVER, Ord::min);
            return Sweep::Done;
        };
        self.deadlines.segment = index as u32;
        self.sweep_segment(index, time)
    }

    fn sweep_segment(&mut self, index: usize, time: UnixMillis) -> Sweep {
        let segment = &mut self.segments[index];
        let mut rest = self.deadlines.bucket as usize..segment.bounds.len();
        let Some(bucket) = rest.find(|&bucket| segment.bounds[bucket] <= time) else {
            segment.tighten();
            self.deadlines.bucket = 0;
            return Sweep::Progress;
        };
        self.deadlines.bucket = bucket as u32;

        segment.buckets[bucket].items().for_each(T::prefetch);
        let is_due = |item: &&T| item.deadline().is_some_and(|deadline| deadline <= time);
        if let Some(item) = self.segments[index].buckets[bucket].items().find(is_due) {
            return Sweep::Due(self.place_of(item));
        }
        self.segments[index].tighten_bucket(bucket);
        Sweep::Progress
    }
}
