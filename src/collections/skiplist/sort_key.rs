//! A place in the order.
//!
//! A score's bits can be rearranged to compare as an unsigned number does. With those bytes first,
//! highest first, and the name after them, the whole order is that of byte strings. Scores that
//! are spread out, crowded together or all equal then need no separate treatment.

use crate::collections::Blob;
use crate::collections::footprint::Footprint;
use crate::collections::lzf::common_len;

const SCORE_BYTES: usize = size_of::<u64>();

/// What a block can hold.
pub trait Sorted {
    fn sort_key(&self) -> SortKey<'_>;

    /// Starts loading what `sort_key` will read.
    fn prefetch(&self);
}

/// What a leaf can hold.
pub trait Unique: Sorted {
    /// Whether both point to the same bytes, told without reading those.
    fn is(&self, other: &Self) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SortKey<'a> {
    score: u64,
    name: &'a [u8],
}

impl<'a> SortKey<'a> {
    /// Before every member.
    pub const LOWEST: Self = Self { score: 0, name: &[] };

    #[inline]
    pub fn new(score: f64, name: &'a [u8]) -> Self {
        // Adding 0 turns -0 into 0. Negative scores have all their bits flipped, and others their sign.
        let bits = (score + 0.0).to_bits();
        Self { score: bits ^ ((bits as i64 >> 63) as u64 | 1 << 63), name }
    }

    /// The first place after all those with this score.
    #[inline]
    pub fn next_score(self) -> Self {
        Self { score: self.score.saturating_add(1), name: &[] }
    }

    /// The four bytes from `offset` on, padded with zeros.
    #[inline]
    pub fn hint(self, offset: usize) -> u32 {
        let name_from = |offset: usize| {
            let rest = self.name.get(offset..).unwrap_or_default();
            u32::from_be_bytes(match *rest {
                [] => [0; 4],
                [a] => [a, 0, 0, 0],
                [a, b] => [a, b, 0, 0],
                [a, b, c] => [a, b, c, 0],
                [a, b, c, d, ..] => [a, b, c, d],
            })
        };
        match offset {
            0..=4 => (self.score >> (8 * (4 - offset))) as u32,
            5..SCORE_BYTES => {
                ((self.score << 32 | u64::from(name_from(0))) >> (8 * (SCORE_BYTES - offset))) as u32
            }
            _ => name_from(offset - SCORE_BYTES),
        }
    }

    /// How many bytes both keys start with, as does every key between them.
    pub fn shared_len(self, other: Self) -> usize {
        match self.score ^ other.score {
            0 => SCORE_BYTES + common_len(self.name, other.name),
            difference => difference.leading_zeros() as usize / 8,
        }
    }

    /// This key, cut as short as it can be and still sort after `lower`.
    pub fn shortest_after(self, lower: Self) -> Self {
        Self { name: &self.name[..(self.shared_len(lower) + 1).saturating_sub(SCORE_BYTES)], ..self }
    }
}

/// The border between two blocks. It is a copy, so that it can outlive the member it was cut from.
pub struct Fence(Blob);

impl Fence {
    pub fn new(key: SortKey<'_>) -> Self {
        Self(Blob::new(&[&key.score.to_ne_bytes(), key.name]))
    }
}

impl Sorted for Fence {
    #[inline]
    fn sort_key(&self) -> SortKey<'_> {
        let (score, name) = self.0.split_first_chunk().expect("a fence starts with its score");
        SortKey { score: u64::from_ne_bytes(*score), name }
    }

    #[inline]
    fn prefetch(&self) {
        self.0.prefetch();
    }
}

impl Footprint for Fence {
    fn heap_bytes(&self, samples: usize) -> usize {
        self.0.heap_bytes(samples)
    }
}
