//! A sequence of short strings and integers in one run of bytes.
//!
//! Small collections spend more on pointers than on data, so a listpack has none: each entry says
//! how long it is at both of its ends, and a reader hops from one to the next in either direction.
//! An entry costs two bytes more than its text, and an integer less than its text.
//!
//! ```text
//! | size: u32 | count: u16 | entry | entry | ... | 255 |
//! ```
//!
//! A count of 65,535 means that many or more. [`entry`] draws the entries. The layout is the one in
//! RDB files, so saving is a copy.
//!
//! Every element is held in its shortest form, which makes equal elements equal bytes. The search
//! relies on that, and [`Listpack::validate`] establishes it for bytes from elsewhere.

mod edit;
mod entry;
mod find;
mod iter;
#[cfg(test)]
pub(super) mod tests;
mod validate;

use std::ops::Range;

use either::Either;
pub use iter::{Groups, Iter};

use super::Element;
use crate::collections::footprint::{Footprint, Progress};
use crate::sys::Mover;

/// The bytes of a listpack with no elements.
pub const EMPTY: [u8; 7] = [7, 0, 0, 0, 0, 0, TERMINATOR];

/// The most bytes that a listpack can have. Writing past it panics, so callers check first.
pub const BYTES_MAX: usize = u32::MAX as usize;

const HEADER: usize = 6;
const TERMINATOR: u8 = 255;
const MANY: u16 = u16::MAX;

/// Where an entry starts, or where the last one ends. An edit invalidates the positions after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(usize);

/// One end of a sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Front,
    Back,
}

impl End {
    /// `items`, starting from this end.
    #[inline]
    pub fn walk<I: DoubleEndedIterator>(self, items: I) -> impl DoubleEndedIterator<Item = I::Item> {
        match self {
            Self::Front => Either::Left(items),
            Self::Back => Either::Right(items.rev()),
        }
    }
}

/// A listpack kept in `B`. Elements are read through its [`view`](Self::view).
#[derive(Clone, Copy, Debug)]
pub struct Listpack<B = Vec<u8>>(B);

/// The bytes that `element` adds to a listpack.
#[inline]
pub fn encoded_size(element: Element<'_>) -> usize {
    entry::Encoded::new(element).size()
}

impl Default for Listpack {
    fn default() -> Self {
        Self(EMPTY.to_vec())
    }
}

impl<B: AsRef<[u8]>> Listpack<B> {
    /// Takes up bytes that are [`EMPTY`] or that a `Listpack` left. Any others need [`Listpack::validate`].
    #[inline]
    pub fn new(bytes: B) -> Self {
        Self(bytes)
    }

    #[inline]
    pub fn into_inner(self) -> B {
        self.0
    }

    pub fn buffer(&self) -> &B {
        &self.0
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_ref()
    }

    #[inline]
    pub fn view(&self) -> Listpack<&[u8]> {
        Listpack(self.as_bytes())
    }

    /// The number of elements. From 65,535 on, it takes a walk to count them.
    #[inline]
    pub fn len(&self) -> usize {
        match self.stored_count() {
            MANY => self.view().iter().count(),
            count => usize::from(count),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.start() == self.end()
    }

    #[inline]
    pub fn start(&self) -> Position {
        Position(HEADER)
    }

    /// The position after the last element.
    #[inline]
    pub fn end(&self) -> Position {
        Position(self.as_bytes().len() - 1)
    }

    /// The position `count` elements after `from`. There must be that many.
    #[inline]
    pub fn after(&self, from: Position, count: usize) -> Position {
        let bytes = self.as_bytes();
        Position((0..count).fold(from.0, |at, _| entry::skip(bytes, at)))
    }

    /// The position `count` elements before `from`. There must be that many.
    #[inline]
    pub fn before(&self, from: Position, count: usize) -> Position {
        let bytes = self.as_bytes();
        Position((0..count).fold(from.0, |at, _| entry::skip_back(bytes, at)))
    }

    /// The position of the element at `index`, or the end if `index` is the length.
    #[inline]
    pub fn seek(&self, index: usize) -> Position {
        let count = self.stored_count();
        if count == MANY || index <= usize::from(count / 2) {
            self.after(self.start(), index)
        } else {
            self.before(self.end(), usize::from(count) - index)
        }
    }

    /// The positions around the elements at `indexes`, which must all exist.
    #[inline]
    pub fn span(&self, indexes: Range<usize>) -> Range<Position> {
        let start = self.seek(indexes.start);
        if indexes.end + indexes.len() <= usize::from(self.stored_count()) {
            start..self.after(start, indexes.len())
        } else {
            start..self.seek(indexes.end)
        }
    }

    /// Panics unless the bytes are a listpack in its shortest form.
    pub fn verify(&self) {
        let valid = Listpack::validate(self.as_bytes().to_vec()).expect("a listpack is well formed");
        assert_eq!(valid.as_bytes(), self.as_bytes());
    }

    #[inline]
    fn stored_count(&self) -> u16 {
        u16::from_le_bytes(entry::array(self.as_bytes(), 4))
    }
}

impl<'a> Listpack<&'a [u8]> {
    /// The element at `position`, which must not be the end.
    #[inline]
    pub fn get(self, position: Position) -> Element<'a> {
        entry::decode(self.0, position.0).0
    }

    #[inline]
    pub fn iter(self) -> Iter<'a> {
        self.range(self.start()..self.end())
    }

    #[inline]
    pub fn range(self, positions: Range<Position>) -> Iter<'a> {
        Iter::new(self.0, positions)
    }
}

impl<B: Footprint> Footprint for Listpack<B> {
    fn heap_bytes(&self, samples: usize) -> usize {
        self.0.heap_bytes(samples)
    }

    fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        self.0.compact(progress, mover)
    }
}
