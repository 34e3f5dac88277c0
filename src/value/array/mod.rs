//! Arrays: strings at indexes from 0 to 2^64 - 2, nearly all of which may be vacant.
//!
//! The indexes are cut into slices of equal size, and only those with an element exist. A slice with
//! a few elements lists their offsets, and a fuller one has a cell for each offset in a window.
//!
//! ```text
//! index       | slice number | offset |
//!
//! directory   [ 0  1  2 ] [ 900  70000 ]                     pages of slice numbers
//!                  │              └──► sparse  | 7 cell | 4001 cell |
//!                  └──► dense  from 512  | cell | cell | vacant | cell | ...
//! ```
//!
//! An element costs 8 bytes in a full slice and 10 in a sparse one, and its text too if that does
//! not fit in its [`Cell`]. Work on a range follows the slices in it, however wide it is.

mod cell;
mod directory;
mod ring;
mod slice;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use cell::{Cell, Scratch};
use directory::Directory;
use ref_cast::RefCast;
use slice::Slice;

use super::{Body, BodyMut, Entry, Kind, Tuning, Typed, Value};
use crate::collections::footprint::{Footprint, Progress};
use crate::sys::Mover;

/// One past the highest index that there can be.
pub const INDEX_END: u64 = u64::MAX;

/// The settings that shape an array.
#[derive(Clone, Copy, Debug)]
pub struct Slicing {
    /// A power of two, up to 2^16. An array keeps the size that it started with.
    pub size: usize,
    /// A slice with more elements than this is dense.
    pub sparse_max: usize,
    /// A dense slice that falls to this many becomes sparse.
    pub sparse_min: usize,
}

#[derive(RefCast)]
#[repr(transparent)]
pub struct Array(Entry);

#[derive(Clone, Default)]
struct Sliced {
    directory: Directory,
    count: usize,
    end: u64,
    cursor: u64,
    offset_bits: u32,
}

/// How an array's directory is laid out.
pub struct Layout {
    pub slices: usize,
    pub slice_size: usize,
    pub directory_capacity: usize,
    pub directory_pages: usize,
}

/// Totals over the slices of one form.
#[derive(Default)]
pub struct Usage {
    pub slices: usize,
    pub cells: usize,
    pub elements: usize,
}

impl Array {
    /// The number of elements.
    #[inline]
    pub fn count(&self) -> usize {
        self.sliced().count
    }

    /// One past the highest index that is occupied.
    pub fn end(&self) -> u64 {
        self.sliced().end
    }

    /// Where the next insertion goes. At [`INDEX_END`] there is no room for one.
    pub fn cursor(&self) -> u64 {
        self.sliced().cursor
    }

    pub fn seek(&mut self, cursor: u64) {
        self.sliced_mut().cursor = cursor;
    }

    #[inline]
    pub fn get(&self, index: u64) -> Option<&Cell> {
        let sliced = self.sliced();
        let (number, offset) = sliced.split(index);
        sliced.directory.get(number)?.get(offset)
    }

    /// The elements at `indexes`, each with its own.
    pub fn range(&self, indexes: Range<u64>) -> impl DoubleEndedIterator<Item = (u64, &Cell)> {
        self.sliced().range(indexes)
    }

    /// `index` is below [`INDEX_END`]. Returns whether it was vacant.
    #[inline]
    pub fn set(&mut self, index: u64, text: &[u8], tuning: &Tuning) -> bool {
        self.sliced_mut().set(index, Cell::new(text), tuning.array)
    }

    /// Returns how many elements there were at `indexes`.
    pub fn clear(&mut self, indexes: Range<u64>, tuning: &Tuning) -> usize {
        let sliced = self.sliced_mut();
        let (bits, mut removed) = (sliced.offset_bits, 0);
        sliced.directory.update(indexes.start >> bits..=indexes.end >> bits, |number, slice| {
            removed += slice.clear(offsets_in(number, bits, &indexes), tuning.array);
        });
        sliced.count -= removed;
        if removed > 0 && indexes.end >= sliced.end {
            let last = sliced.range(0..indexes.start).next_back();
            sliced.end = last.map_or(0, |(index, _)| index + 1);
        }
        removed
    }

    pub fn layout(&self) -> Layout {
        let Sliced { directory, offset_bits, .. } = self.sliced();
        Layout {
            slices: directory.slice_count(),
            slice_size: 1 << offset_bits,
            directory_capacity: directory.capacity(),
            directory_pages: directory.page_count(),
        }
    }

    /// Of the dense slices, and of the sparse.
    pub fn usage(&self) -> (Usage, Usage) {
        let (mut dense, mut sparse) = (Usage::default(), Usage::default());
        for (_, slice) in self.sliced().directory.range(0..=u64::MAX) {
            let (usage, cells) = match slice {
                Slice::Dense(window) => (&mut dense, window.len()),
                Slice::Sparse(pairs) => (&mut sparse, pairs.len()),
            };
            usage.slices += 1;
            usage.cells += cells;
            usage.elements += slice.count();
        }
        (dense, sparse)
    }

    /// Panics unless every invariant holds.
    pub fn verify(&self) {
        self.sliced().directory.verify(self.layout().slice_size);
        assert_eq!(self.range(0..INDEX_END).count(), self.count());
        assert_eq!(self.range(0..INDEX_END).next_back().map_or(0, |(index, _)| index + 1), self.end());
    }

    #[inline]
    fn sliced(&self) -> &Sliced {
        let Body::Large(sliced) = self.0.body() else { unreachable!("an array is always boxed") };
        sliced
    }

    #[inline]
    fn sliced_mut(&mut self) -> &mut Sliced {
        let BodyMut::Large(sliced) = self.0.body_mut() else { unreachable!("an array is always boxed") };
        sliced
    }
}

impl Sliced {
    /// With `cells` from index 0 on, and the cursor after them.
    fn of(mut cells: impl ExactSizeIterator<Item = Cell>, slicing: Slicing) -> Self {
        let (count, mut directory) = (cells.len(), Directory::default());
        for number in 0..count.div_ceil(slicing.size) {
            let pairs = (0..=u16::MAX).take(slicing.size).zip(&mut cells);
            *directory.get_or_insert(number as u64) = Slice::of(pairs.collect(), slicing);
        }
        Self { directory, count, end: count as u64, cursor: count as u64, offset_bits: slicing.size.ilog2() }
    }

    /// The number of an index's slice, and its offset there.
    #[inline]
    fn split(&self, index: u64) -> (u64, usize) {
        (index >> self.offset_bits, index as usize & ((1 << self.offset_bits) - 1))
    }

    fn range(&self, indexes: Range<u64>) -> impl DoubleEndedIterator<Item = (u64, &Cell)> {
        let bits = self.offset_bits;
        self.directory.range(indexes.start >> bits..=indexes.end >> bits).flat_map(
            move |&(number, ref slice)| {
                let cells = slice.range(offsets_in(number, bits, &indexes));
                cells.map(move |(offset, cell)| (number << bits | offset as u64, cell))
            },
        )
    }

    #[inline]
    fn set(&mut self, index: u64, cell: Cell, slicing: Slicing) -> bool {
        if self.count == 0 {
            self.offset_bits = slicing.size.ilog2();
        }
        let (number, offset) = self.split(index);
        let slicing = Slicing { size: 1 << self.offset_bits, ..slicing };
        let was_vacant = self.directory.get_or_insert(number).set(offset, cell, slicing);
        self.count += usize::from(was_vacant);
        self.end = self.end.max(index + 1);
        was_vacant
    }
}

impl Footprint for Sliced {
    fn heap_bytes(&self, samples: usize) -> usize {
        self.directory.heap_bytes(samples)
    }

    fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        self.directory.compact(progress, mover)
    }
}

/// The part of `indexes` that lies in one slice.
fn offsets_in(number: u64, offset_bits: u32, indexes: &Range<u64>) -> Range<usize> {
    let offset = |index: u64| index.saturating_sub(number << offset_bits).min(1 << offset_bits) as usize;
    offset(indexes.start)..offset(indexes.end)
}

impl Value for Array {
    #[inline]
    fn size(&self) -> usize {
        self.count()
    }

    fn encoding(&self) -> &'static str {
        "sliced-array"
    }
}

impl Typed for Array {
    const KIND: Kind = Kind::Array;

    fn new(key: &[u8]) -> Self {
        Self(Entry::boxed(key, Self::KIND, Sliced::default()))
    }
}

impl From<Array> for Entry {
    fn from(array: Array) -> Self {
        array.0
    }
}
