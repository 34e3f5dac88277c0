//! Walking a range of ranks, a leaf at a time.
//!
//! Leaves are not linked. Finding the next from the top is cheap beside reading its members,
//! and spares every split and merge the upkeep.

use std::ops::Range;
use std::slice;

use super::block::{Slot, prefetch_items};
use super::order::Order;
use super::sort_key::Unique;

pub struct Iter<'a, T> {
    order: &'a Order<T>,
    front: slice::Iter<'a, Slot<T>>,
    /// The ranks between `front` and `back`.
    middle: Range<usize>,
    back: slice::Iter<'a, Slot<T>>,
}

impl<'a, T: Unique> Iter<'a, T> {
    #[inline]
    pub fn new(order: &'a Order<T>, ranks: Range<usize>) -> Self {
        Self { order, front: [].iter(), middle: ranks, back: [].iter() }
    }

    fn load_front(&mut self) {
        let (leaf, index) = self.order.leaf_at(self.middle.start);
        let slots = &leaf[index..leaf.len().min(index + self.middle.len())];
        prefetch_items(slots);
        self.middle.start += slots.len();
        self.front = slots.iter();
    }

    fn load_back(&mut self) {
        let (leaf, index) = self.order.leaf_at(self.middle.end - 1);
        let slots = &leaf[(index + 1).saturating_sub(self.middle.len())..=index];
        prefetch_items(slots);
        self.middle.end -= slots.len();
        self.back = slots.iter();
    }
}

impl<'a, T: Unique> Iterator for Iter<'a, T> {
    type Item = &'a T;

    #[inline]
    fn next(&mut self) -> Option<&'a T> {
        if self.front.len() == 0 && !self.middle.is_empty() {
            self.load_front();
        }
        self.front.next().or_else(|| self.back.next()).map(|slot| &slot.item)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.front.len() + self.middle.len() + self.back.len();
        (len, Some(len))
    }
}

impl<T: Unique> DoubleEndedIterator for Iter<'_, T> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        if self.back.len() == 0 && !self.middle.is_empty() {
            self.load_back();
        }
        self.back.next_back().or_else(|| self.front.next_back()).map(|slot| &slot.item)
    }
}

impl<T: Unique> ExactSizeIterator for Iter<'_, T> {}
