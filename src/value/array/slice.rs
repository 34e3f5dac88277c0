//! The elements of one stretch of an array, by their offsets in it.

use std::mem;
use std::ops::Range;

use either::Either;

use super::{Cell, Slicing};
use crate::collections::footprint::{Footprint, Progress, array_bytes, extrapolated};
use crate::sys::Mover;

const WINDOW_MIN: usize = 8;

#[derive(Clone, Debug)]
pub enum Slice {
    /// A few elements, in the order of their offsets.
    Sparse(Box<[(u16, Cell)]>),
    Dense(Window),
}

/// A cell for each offset from `start` on. Its length is a power of two.
#[derive(Clone, Debug)]
pub struct Window {
    cells: Box<[Cell]>,
    start: u16,
    occupied: u32,
}

const _: () = assert!(size_of::<Slice>() == 24);

impl Default for Slice {
    fn default() -> Self {
        Self::Sparse(Box::default())
    }
}

impl Slice {
    /// `pairs` are in the order of their offsets.
    pub fn of(pairs: Vec<(u16, Cell)>, slicing: Slicing) -> Self {
        if pairs.len() > slicing.sparse_max {
            Self::Dense(Window::around(pairs, slicing.size))
        } else {
            Self::Sparse(pairs.into())
        }
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Sparse(pairs) => pairs.len(),
            Self::Dense(window) => window.occupied as usize,
        }
    }

    #[inline]
    pub fn get(&self, offset: usize) -> Option<&Cell> {
        match self {
            Self::Sparse(pairs) => pairs[within(pairs, offset..offset + 1)].first().map(|(_, cell)| cell),
            Self::Dense(window) => {
                window.cells.get(offset.checked_sub(window.start.into())?).filter(|cell| cell.is_occupied())
            }
        }
    }

    #[inline]
    pub fn range(&self, offsets: Range<usize>) -> impl DoubleEndedIterator<Item = (usize, &Cell)> {
        match self {
            Self::Sparse(pairs) => Either::Left(
                pairs[within(pairs, offsets)].iter().map(|(offset, cell)| ((*offset).into(), cell)),
            ),
            Self::Dense(window) => {
                let indexes = window.within(offsets);
                let offsets =
                    usize::from(window.start) + indexes.start..usize::from(window.start) + indexes.end;
                Either::Right(offsets.zip(&window.cells[indexes]).filter(|(_, cell)| cell.is_occupied()))
            }
        }
    }

    /// Returns whether the position was vacant.
    #[inline]
    pub fn set(&mut self, offset: usize, cell: Cell, slicing: Slicing) -> bool {
        let pairs = match self {
            Self::Dense(window) => return window.set(offset, cell, slicing.size),
            Self::Sparse(pairs) => pairs,
        };
        let found = within(pairs, offset..offset + 1);
        if !found.is_empty() {
            pairs[found.start].1 = cell;
            return false;
        }
        let mut grown = mem::take(pairs).into_vec();
        grown.reserve_exact(1);
        grown.insert(found.start, (offset as u16, cell));
        *self = Self::of(grown, slicing);
        true
    }

    /// Returns how many elements there were at `offsets`.
    pub fn clear(&mut self, offsets: Range<usize>, slicing: Slicing) -> usize {
        let before = self.count();
        match self {
            Self::Sparse(pairs) => {
                let mut kept = mem::take(pairs).into_vec();
                kept.drain(within(&kept, offsets));
                *pairs = kept.into();
            }
            Self::Dense(window) => {
                let indexes = window.within(offsets);
                window.occupied -=
                    window.cells[indexes].iter_mut().map(mem::take).filter(Cell::is_occupied).count() as u32;
                if window.occupied as usize <= slicing.sparse_min.min(slicing.sparse_max) {
                    *self = Self::Sparse(window.take_all().collect());
                }
            }
        }
        before - self.count()
    }

    /// Panics unless every invariant holds.
    pub fn verify(&self, size: usize) {
        assert!(self.count() > 0 && self.range(0..size).count() == self.count());
        match self {
            Self::Sparse(pairs) => assert!(pairs.is_sorted_by(|left, right| left.0 < right.0)),
            Self::Dense(window) => {
                assert!(window.len().is_power_of_two() && usize::from(window.start) + window.len() <= size);
            }
        }
    }
}

impl Footprint for Slice {
    fn heap_bytes(&self, samples: usize) -> usize {
        let own = match self {
            Self::Sparse(pairs) => array_bytes::<(u16, Cell)>(pairs.len()),
            Self::Dense(window) => array_bytes::<Cell>(window.len()),
        };
        let mut texts = self.range(0..usize::MAX).map(|(_, cell)| cell.heap_bytes(samples));
        own + extrapolated((0..self.count()).map(|_| texts.next().unwrap_or(0)), samples)
    }

    fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        match (self, progress.index().checked_sub(1)) {
            (Self::Sparse(pairs), None) => mover.renew_slice(pairs),
            (Self::Dense(window), None) => mover.renew_slice(&mut window.cells),
            (Self::Sparse(pairs), Some(index)) => _ = pairs.get_mut(index)?.1.compact(progress, mover),
            (Self::Dense(window), Some(index)) => _ = window.cells.get_mut(index)?.compact(progress, mover),
        }
        Some(Progress::after(progress.index()))
    }
}

/// The indexes of the pairs that are at `offsets`.
#[inline]
fn within(pairs: &[(u16, Cell)], offsets: Range<usize>) -> Range<usize> {
    let first_from = |bound: usize| pairs.partition_point(|&(offset, _)| usize::from(offset) < bound);
    first_from(offsets.start)..first_from(offsets.end)
}

impl Window {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// The smallest window that holds `pairs`, which are in order.
    fn around(pairs: Vec<(u16, Cell)>, slice_size: usize) -> Self {
        let (first, last) = (usize::from(pairs[0].0), usize::from(pairs[pairs.len() - 1].0));
        let len = (last + 1 - first).next_power_of_two().max(WINDOW_MIN);
        Self::filled(first.min(slice_size - len), len, pairs.into_iter())
    }

    fn filled(start: usize, len: usize, pairs: impl Iterator<Item = (u16, Cell)>) -> Self {
        let mut window = Self { cells: vec![Cell::default(); len].into(), start: start as u16, occupied: 0 };
        for (offset, cell) in pairs {
            window.cells[usize::from(offset) - start] = cell;
            window.occupied += 1;
        }
        window
    }

    /// The indexes of the cells that are at `offsets`.
    #[inline]
    fn within(&self, offsets: Range<usize>) -> Range<usize> {
        let index = |offset: usize| offset.saturating_sub(self.start.into()).min(self.len());
        index(offsets.start)..index(offsets.end)
    }

    #[inline]
    fn set(&mut self, offset: usize, cell: Cell, slice_size: usize) -> bool {
        if offset.wrapping_sub(self.start.into()) >= self.len() {
            self.extend_to(offset, slice_size);
        }
        let was_vacant = !mem::replace(&mut self.cells[offset - usize::from(self.start)], cell).is_occupied();
        self.occupied += u32::from(was_vacant);
        was_vacant
    }

    /// At least doubles, with the new room on the side of `offset`.
    #[cold]
    fn extend_to(&mut self, offset: usize, slice_size: usize) {
        let (start, end) = (usize::from(self.start), usize::from(self.start) + self.len());
        let len = (end.max(offset + 1) - start.min(offset)).next_power_of_two();
        let start = if offset < start { end.saturating_sub(len) } else { start.min(slice_size - len) };
        *self = Self::filled(start, len, self.take_all());
    }

    fn take_all(&mut self) -> impl Iterator<Item = (u16, Cell)> + use<> {
        (self.start..=u16::MAX).zip(mem::take(&mut self.cells)).filter(|(_, cell)| cell.is_occupied())
    }
}
