//! The slices that are not empty, in the order of their numbers.
//!
//! One sorted vector would be as small as can be, but would take quadratic time to fill with
//! scattered slices, so it is cut into pages. A `BTreeMap` would cost a tiny array 400 bytes.

use std::ops::{Range, RangeInclusive};

use super::slice::Slice;
use crate::collections::footprint::{Footprint, Progress, array_bytes, extrapolated};
use crate::sys::Mover;

const PAGE_SLICES_MAX: usize = 256;

/// Never empty.
type Page = Vec<(u64, Slice)>;

#[derive(Clone, Debug, Default)]
pub struct Directory {
    pages: Vec<Page>,
}

impl Directory {
    pub fn page_count(&self) -> usize {
        self.pages.len()
    }

    /// How many slices the pages have room for.
    pub fn capacity(&self) -> usize {
        self.pages.iter().map(Vec::capacity).sum()
    }

    pub fn slice_count(&self) -> usize {
        self.pages.iter().map(Vec::len).sum()
    }

    #[inline]
    pub fn get(&self, number: u64) -> Option<&Slice> {
        let page = self.pages.get(self.page_for(number))?;
        search(page, number).ok().map(|index| &page[index].1)
    }

    /// A slice that is new is empty, and must be given an element.
    #[inline]
    pub fn get_or_insert(&mut self, number: u64) -> &mut Slice {
        let mut at = self.page_for(number);
        let index = match self.pages.get(at).map(|page| search(page, number)) {
            Some(Ok(index)) => index,
            _ => {
                let index;
                (at, index) = self.insert(at, number);
                index
            }
        };
        &mut self.pages[at][index].1
    }

    pub fn range(&self, numbers: RangeInclusive<u64>) -> impl DoubleEndedIterator<Item = &(u64, Slice)> {
        self.pages[self.pages_for(&numbers)].iter().flat_map(move |page| &page[within(page, &numbers)])
    }

    /// Lets `change` at the slices with these `numbers`, and drops those that it empties.
    pub fn update(&mut self, numbers: RangeInclusive<u64>, mut change: impl FnMut(u64, &mut Slice)) {
        let mut empties = |(number, slice): &mut (u64, Slice)| {
            change(*number, slice);
            slice.count() == 0
        };
        let emptied = self.pages.extract_if(self.pages_for(&numbers), |page| {
            page.extract_if(within(page, &numbers), &mut empties).for_each(drop);
            if page.len() < page.capacity() / 4 {
                page.shrink_to_fit();
            }
            page.is_empty()
        });
        emptied.for_each(drop);
    }

    /// Panics unless every invariant holds.
    pub fn verify(&self, slice_size: usize) {
        assert!(self.pages.iter().all(|page| (1..=PAGE_SLICES_MAX).contains(&page.len())));
        assert!(self.pages.iter().flatten().is_sorted_by(|left, right| left.0 < right.0));
        self.pages.iter().flatten().for_each(|(_, slice)| slice.verify(slice_size));
    }

    /// Returns the page and the index of the new slice.
    #[cold]
    fn insert(&mut self, mut at: usize, number: u64) -> (usize, usize) {
        if self.pages.is_empty() {
            self.pages = vec![Vec::with_capacity(1)];
        } else if self.pages[at].len() == PAGE_SLICES_MAX {
            let upper = self.pages[at].split_off(PAGE_SLICES_MAX / 2);
            self.pages[at].shrink_to_fit();
            self.pages.insert(at + 1, upper);
            at = self.page_for(number);
        }
        let index = search(&self.pages[at], number).expect_err("the slice is new");
        self.pages[at].insert(index, (number, Slice::default()));
        (at, index)
    }

    /// The last page that starts at or before `number`, or else the first.
    #[inline]
    fn page_for(&self, number: u64) -> usize {
        self.pages.partition_point(|page| page[0].0 <= number).saturating_sub(1)
    }

    fn pages_for(&self, numbers: &RangeInclusive<u64>) -> Range<usize> {
        self.page_for(*numbers.start())..self.pages.len().min(self.page_for(*numbers.end()) + 1)
    }
}

impl Footprint for Directory {
    fn heap_bytes(&self, samples: usize) -> usize {
        let page_bytes = |page: &Page| {
            let slices = page.iter().map(|(_, slice)| slice.heap_bytes(samples));
            array_bytes::<(u64, Slice)>(page.capacity()) + extrapolated(slices, samples)
        };
        array_bytes::<Page>(self.pages.capacity()) + extrapolated(self.pages.iter().map(page_bytes), samples)
    }

    /// The upper half of `progress` is a slice's number, and the lower is the progress within it.
    fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        let (number, _) = self.range((progress.0 >> 64) as u64..=u64::MAX).next()?;
        let (number, within) = (*number, Progress((progress.0 as u64).into()));
        Some(Progress(match self.get_or_insert(number).compact(within, mover) {
            Some(within) => u128::from(number) << 64 | within.0,
            None => u128::from(number.checked_add(1)?) << 64,
        }))
    }
}

#[inline]
fn search(page: &Page, number: u64) -> Result<usize, usize> {
    // In an array without large gaps, the numbers of a page follow one another.
    let guess = page.first().map_or(0, |first| number.wrapping_sub(first.0)) as usize;
    if page.get(guess).is_some_and(|found| found.0 == number) {
        return Ok(guess);
    }
    page.binary_search_by_key(&number, |&(number, _)| number)
}

fn within(page: &Page, numbers: &RangeInclusive<u64>) -> Range<usize> {
    let start = search(page, *numbers.start()).unwrap_or_else(|index| index);
    start..search(page, *numbers.end()).map_or_else(|index| index, |index| index + 1)
}
