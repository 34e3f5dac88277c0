//! A small sorted set: its members in order, in one listpack.
//!
//! ```text
//! | name | score | name | score | ...
//! ```
//!
//! A score is held as the text that a reply gives for it, which the listpack turns into an integer
//! where it can. That is Redis's layout, down to -0 becoming 0.

use std::ops::{Bound, Range, RangeBounds};

use super::{Bounds, Score, Scored};
use crate::collections::listpack::Position;
use crate::collections::{Element, Listpack};
use crate::resp::FloatText;
use crate::value::Payload;

/// Hopping over a member is far cheaper than parsing its score, so a search reads only every so
/// many until it has gone too far.
const STRIDES: [usize; 2] = [8, 1];

#[derive(Clone, Copy)]
pub struct Packed<'a>(Listpack<&'a [u8]>);

/// The place before a member, or after the last.
#[derive(Clone, Copy)]
struct Gap {
    rank: usize,
    position: Position,
}

impl<'a> Packed<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Listpack::new(bytes))
    }

    #[inline]
    pub fn len(self) -> usize {
        self.0.len() / 2
    }

    #[inline]
    pub fn byte_len(self) -> usize {
        self.0.as_bytes().len()
    }

    /// Where a member starts, and its score.
    #[inline]
    pub fn find(self, name: &[u8]) -> Option<(Position, f64)> {
        let position = self.0.find::<2>(name)?;
        Some((position, self.member_at(position).score.number()))
    }

    pub fn rank(self, name: &[u8]) -> Option<(usize, f64)> {
        let (position, score) = self.find(name)?;
        Some((self.0.range(self.0.start()..position).count() / 2, score))
    }

    pub fn ranks_by_score(self, (low, high): Bounds<f64>) -> Range<usize> {
        self.ranks_within((low, high), |member| member.score.number())
    }

    pub fn ranks_by_name(self, (low, high): Bounds<&'a [u8]>) -> Range<usize> {
        self.ranks_within((low.map(Element::Bytes), high.map(Element::Bytes)), |member| member.name)
    }

    #[inline]
    pub fn range(self, ranks: Range<usize>) -> impl DoubleEndedIterator<Item = Scored<'a>> {
        let pairs = self.0.range(self.span(ranks)).groups();
        pairs.map(|(_, [name, score])| Scored { name, score: Score::Printed(score) })
    }

    pub fn verify(self) {
        self.0.verify();
        assert!(self.0.len().is_multiple_of(2));
        assert!(self.range(0..self.len()).is_sorted_by(|left, right| left.compare(right).is_lt()));
    }

    #[inline]
    fn span(self, ranks: Range<usize>) -> Range<Position> {
        self.0.span(2 * ranks.start..2 * ranks.end)
    }

    #[inline(always)]
    fn member_at(self, position: Position) -> Scored<'a> {
        Scored { name: self.0.get(position), score: Score::Printed(self.0.get(self.0.after(position, 1))) }
    }

    #[inline]
    fn first_gap(self) -> Gap {
        Gap { rank: 0, position: self.0.start() }
    }

    fn ranks_within<T: PartialOrd + Copy>(
        self,
        (low, high): Bounds<T>,
        of: fn(Scored<'a>) -> T,
    ) -> Range<usize> {
        let start =
            self.skip_while(self.first_gap(), |member| !(low, Bound::Unbounded).contains(&of(member)));
        start.rank..self.skip_while(start, |member| (Bound::Unbounded, high).contains(&of(member))).rank
    }

    /// Where a member belongs.
    #[inline]
    fn position_for(self, name: &[u8], score: f64) -> Position {
        let new = Scored::new(Element::Bytes(name), score);
        self.skip_while(self.first_gap(), |member| member.compare(&new).is_lt()).position
    }

    /// The first gap from `gap` on that is not followed by a member that `is_before` it.
    #[inline]
    fn skip_while(self, mut gap: Gap, is_before: impl Fn(Scored<'a>) -> bool) -> Gap {
        let (len, end) = (self.len(), self.0.end());
        // Scores that only rise, as times do, and ranges without an upper end need no walk at all.
        if gap.rank == len || is_before(self.member_at(self.0.before(end, 2))) {
            return Gap { rank: len, position: end };
        }
        for stride in STRIDES {
            while gap.rank + stride < len {
                let probe = self.0.after(gap.position, 2 * (stride - 1));
                if !is_before(self.member_at(probe)) {
                    break;
                }
                gap = Gap { rank: gap.rank + stride, position: self.0.after(probe, 2) };
            }
        }
        gap
    }
}

pub struct Editor<'a>(Listpack<Payload<'a>>);

impl<'a> Editor<'a> {
    #[inline]
    pub fn new(payload: Payload<'a>) -> Self {
        Self(Listpack::new(payload))
    }

    #[inline]
    pub fn view(&self) -> Packed<'_> {
        Packed(self.0.view())
    }

    /// Adds a member whose name is new.
    #[inline]
    pub fn insert(&mut self, name: &[u8], score: f64) {
        let position = self.view().position_for(name, score);
        with_element(score, |score| self.0.insert(position, [Element::compact(name), score]));
    }

    /// Gives the member at `position` another score. Sliding it along spares the entry two resizes.
    pub fn rescore(&mut self, position: Position, name: &[u8], score: f64) {
        let target = self.view().position_for(name, score);
        let position = self.0.relocate(position..self.0.after(position, 2), target);
        with_element(score, |score| self.0.replace(self.0.after(position, 1), score));
    }

    #[inline]
    pub fn remove(&mut self, name: &[u8]) -> bool {
        self.0.find::<2>(name).map(|position| self.0.remove(position, 2)).is_some()
    }

    #[inline]
    pub fn remove_range(&mut self, ranks: Range<usize>) {
        self.0.remove_range(self.view().span(ranks));
    }
}

/// Lends `store` the element that stands for `score`.
#[inline]
pub fn with_element(score: f64, store: impl FnOnce(Element)) {
    let whole = score as i64;
    if whole as f64 == score && whole.unsigned_abs() <= FloatText::EXACT_INTEGER_MAX {
        store(Element::Integer(whole));
    } else {
        store(Element::Bytes(&FloatText::new(score)));
    }
}
