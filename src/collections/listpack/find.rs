//! Looking up a field or a member.
//!
//! A walk is slow because each hop needs the byte that the last hop landed on. Two walks, one from
//! each end, do not wait for each other, so the processor runs them side by side. Neither decodes
//! anything: an entry's last eight bytes hold its size and the part of a name that tends to differ,
//! and one comparison of those turns nearly every entry down.

use super::entry::{self, Encoded};
use super::{Listpack, Position};
use crate::collections::Element;

impl<B: AsRef<[u8]>> Listpack<B> {
    /// Finds `needle` among the first elements of the groups of `STRIDE`: a set's members with 1, a
    /// hash's fields with 2. If it is there more than once, any of its positions may come back.
    #[inline]
    pub fn find<const STRIDE: usize>(&self, needle: &[u8]) -> Option<Position> {
        self.view().find_from_both_ends::<STRIDE>(Element::compact(needle))
    }
}

impl Listpack<&[u8]> {
    fn find_from_both_ends<const STRIDE: usize>(self, needle: Element<'_>) -> Option<Position> {
        let ending = Ending::of(&Encoded::new(needle));
        let is_needle =
            |start: Position, end: Position| ending.is_at(self.0, end.0) && self.holds(start, needle);
        let (mut front, mut back) = (self.start(), self.end());
        // With an odd number of groups, both walks visit the middle one.
        while front < back {
            let end = self.after(front, 1);
            if is_needle(front, end) {
                return Some(front);
            }
            front = self.after(end, STRIDE - 1);

            let end = self.before(back, STRIDE - 1);
            back = self.before(end, 1);
            if is_needle(back, end) {
                return Some(back);
            }
        }
        None
    }

    /// Out of line, to leave the registers to the walks.
    #[cold]
    #[inline(never)]
    fn holds(self, position: Position, element: Element<'_>) -> bool {
        self.get(position) == element
    }
}

/// The last eight bytes of an entry, or all of a shorter one.
struct Ending {
    word: u64,
    mask: u64,
}

impl Ending {
    #[inline]
    fn of(encoded: &Encoded<'_>) -> Self {
        let push = |word: u64, byte: u8| word >> 8 | u64::from(byte) << 56;
        let body = match encoded.text.last_chunk() {
            Some(last) => u64::from_le_bytes(*last),
            None => encoded.head().chain(encoded.text.iter().copied()).fold(0, push),
        };
        Self {
            word: entry::trailer(encoded.body_size()).fold(body, push),
            mask: u64::MAX << (8 * 8usize.saturating_sub(encoded.size())),
        }
    }

    /// The header and the shortest entry make eight bytes, so there are always that many before `end`.
    #[inline(always)]
    fn is_at(&self, bytes: &[u8], end: usize) -> bool {
        u64::from_le_bytes(entry::array(bytes, end - 8)) & self.mask == self.word
    }
}
