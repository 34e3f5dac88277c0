//! Walking a listpack from either end.

use std::array;
use std::ops::Range;

use super::{Position, entry};
use crate::collections::Element;

#[derive(Clone, Debug)]
pub struct Iter<'a> {
    bytes: &'a [u8],
    front: usize,
    back: usize,
}

impl<'a> Iter<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8], positions: Range<Position>) -> Self {
        Self { bytes, front: positions.start.0, back: positions.end.0 }
    }

    /// The positions around the elements that are yet to come.
    #[inline]
    pub fn remaining(&self) -> Range<Position> {
        Position(self.front)..Position(self.back)
    }

    /// Takes the elements `N` at a time, as in a field and its value. Their number must be a multiple of `N`.
    #[inline]
    pub fn groups<const N: usize>(self) -> Groups<'a, N> {
        Groups(self)
    }

    #[inline]
    pub fn with_positions(self) -> impl DoubleEndedIterator<Item = (Position, Element<'a>)> + Clone {
        self.groups().map(|(position, [element])| (position, element))
    }

    #[inline(always)]
    fn take_front(&mut self) -> Element<'a> {
        let element;
        (element, self.front) = entry::decode(self.bytes, self.front);
        element
    }

    #[inline(always)]
    fn take_back(&mut self) -> Element<'a> {
        self.back = entry::skip_back(self.bytes, self.back);
        entry::decode(self.bytes, self.back).0
    }
}

impl<'a> Iterator for Iter<'a> {
    type Item = Element<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Element<'a>> {
        if self.front < self.back { Some(self.take_front()) } else { None }
    }

    #[inline]
    fn count(mut self) -> usize {
        let mut count = 0;
        while self.front < self.back {
            self.front = entry::skip(self.bytes, self.front);
            count += 1;
        }
        count
    }
}

impl DoubleEndedIterator for Iter<'_> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Self::Item> {
        if self.front < self.back { Some(self.take_back()) } else { None }
    }
}

/// Runs of `N` elements, each with the position of its first.
#[derive(Clone, Debug)]
pub struct Groups<'a, const N: usize>(Iter<'a>);

impl<'a, const N: usize> Iterator for Groups<'a, N> {
    type Item = (Position, [Element<'a>; N]);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let Range { start, end } = self.0.remaining();
        (start < end).then(|| (start, array::from_fn(|_| self.0.take_front())))
    }
}

impl<const N: usize> DoubleEndedIterator for Groups<'_, N> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Self::Item> {
        (self.0.front < self.0.back).then(|| {
            let mut group = array::from_fn(|_| self.0.take_back());
            group.reverse();
            (Position(self.0.back), group)
        })
    }
}
