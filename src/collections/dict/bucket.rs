//! One cache line of a dict.

use super::Item;
use crate::collections::KeyHash;

pub const SLOTS: usize = 9;

/// Eight bits of an item's hash, from the end that does not choose its bucket. Never `EMPTY`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tag(u8);

impl Tag {
    const EMPTY: Self = Self(0);

    #[inline]
    pub fn of(hash: KeyHash) -> Self {
        Self((hash.0 as u8).max(1))
    }
}

#[derive(Clone)]
#[repr(C, align(64))]
pub struct Bucket<T> {
    tags: [u8; SLOTS],
    /// How many items found this bucket full and went on to a later one. A search stops at zero.
    /// At its maximum the count is no longer exact, and stays there until the segment is rebuilt.
    passed: u8,
    items: [Option<T>; SLOTS],
}

const _: () = assert!(size_of::<Bucket<crate::collections::Blob>>() == 64);

impl<T> Bucket<T> {
    pub const fn new() -> Self {
        Self { tags: [Tag::EMPTY.0; SLOTS], passed: 0, items: [const { None }; SLOTS] }
    }

    #[inline]
    pub fn matching(&self, tag: Tag) -> Slots {
        Slots(match_tags(&self.tags, tag.0))
    }

    #[inline]
    pub fn vacancy(&self) -> Option<usize> {
        self.matching(Tag::EMPTY).next()
    }

    #[inline]
    pub fn occupied(&self) -> Slots {
        Slots(!self.matching(Tag::EMPTY).0 & Slots::ALL)
    }

    #[inline]
    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.occupied().filter_map(|slot| self.get(slot))
    }

    #[inline]
    pub fn prefetch_items(&self)
    where
        T: Item,
    {
        self.items().for_each(T::prefetch);
    }

    #[inline]
    pub fn get(&self, slot: usize) -> Option<&T> {
        self.items.get(slot)?.as_ref()
    }

    #[inline]
    pub fn get_mut(&mut self, slot: usize) -> Option<&mut T> {
        self.items.get_mut(slot)?.as_mut()
    }

    #[inline]
    pub fn put(&mut self, slot: usize, tag: Tag, item: T) {
        self.tags[slot] = tag.0;
        self.items[slot] = Some(item);
    }

    #[inline]
    pub fn take(&mut self, slot: usize) -> Option<T> {
        self.tags[slot] = Tag::EMPTY.0;
        self.items[slot].take()
    }

    #[inline]
    pub fn was_passed(&self) -> bool {
        self.passed != 0
    }

    #[inline]
    pub fn count_passing(&mut self) {
        self.passed = self.passed.saturating_add(1);
    }

    #[inline]
    pub fn forget_passing(&mut self) {
        if self.passed != u8::MAX {
            self.passed -= 1;
        }
    }
}

/// A set of slot numbers, one bit each.
#[derive(Clone, Copy, Default)]
pub struct Slots(u32);

impl Slots {
    const ALL: u32 = (1 << SLOTS) - 1;
}

impl Iterator for Slots {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let slot = std::num::NonZeroU32::new(self.0)?.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(slot as usize)
    }
}

#[cfg(all(target_arch = "x86_64", not(miri)))]
#[allow(unsafe_code)]
#[inline]
fn match_tags(tags: &[u8; SLOTS], wanted: u8) -> u32 {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_movemask_epi8, _mm_set_epi64x, _mm_set1_epi8};

    let [first @ .., last] = *tags;
    // SAFETY: SSE2 is part of x86-64, and these instructions touch no memory.
    let mask = unsafe {
        let tags = _mm_set_epi64x(last.into(), i64::from_le_bytes(first));
        _mm_movemask_epi8(_mm_cmpeq_epi8(tags, _mm_set1_epi8(wanted.cast_signed())))
    };
    mask.cast_unsigned() & Slots::ALL
}

#[cfg(not(all(target_arch = "x86_64", not(miri))))]
use match_tags_portably as match_tags;

/// Compares eight tags at once in an ordinary register, and the ninth by itself.
#[cfg(any(test, miri, not(target_arch = "x86_64")))]
#[inline]
fn match_tags_portably(tags: &[u8; SLOTS], wanted: u8) -> u32 {
    const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
    const GATHER: u64 = 0x0002_0408_1020_4081;

    let [first @ .., last] = *tags;
    let differences = u64::from_le_bytes(first) ^ u64::from_le_bytes([wanted; 8]);
    let top_bit_where_equal = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
    (top_bit_where_equal.wrapping_mul(GATHER) >> 56) as u32 | u32::from(last == wanted) << 8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_matchers_find_every_set_of_slots() {
        for slots in 0..=Slots::ALL {
            for (wanted, other) in [(0, 1), (1, 0), (0x80, 0), (0xff, 0x7f)] {
                let tags = std::array::from_fn(|slot| if slots >> slot & 1 == 1 { wanted } else { other });
                assert_eq!(match_tags(&tags, wanted), slots);
                assert_eq!(match_tags_portably(&tags, wanted), slots);
            }
        }
    }
}
