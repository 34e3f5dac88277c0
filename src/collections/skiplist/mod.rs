//! A large sorted set: a blocked skiplist for the order, and a dict for the names.
//!
//! A classic skiplist spends a node, several pointers and a cache miss on each member that a search
//! passes. Here each level is cut into blocks of up to 64 entries, and a block gets an entry in the
//! level above when it splits, not by the toss of a coin. That gives the shape of a B+ tree: four
//! blocks lead to one member in a million. Entries count the members below them, which gives ranks.
//!
//! ```text
//! branch    fences  | lowest | 2.5 | 7 "m" |       no member below an entry sorts before its fence
//!           counts  |     52 |  61 |    48 |
//!                       ┌┘      │      └┐
//! leaves             [ ... ] [ ... ] [ hint, pointer | hint, pointer | ... ]
//!                                              │
//! member                                       └──► | len | score | name | ◄── dict
//! ```
//!
//! A member is stored once, and the order adds about 13 bytes to it. The hints ([`block`]) let a
//! search choose among members without visiting them.
//!
//! Members sort by score, then by name. A score is never NaN, and -0 sorts as 0.

mod block;
mod iter;
mod members;
mod order;
mod sort_key;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::ops::{Bound, Range, RangeBounds};

pub use members::{Member, SortedSet};
use rand::Rng;
use sort_key::SortKey;

use super::dict::Cursor;
use super::{Candidate, End, Hasher, Key, KeyHash};

impl SortedSet {
    #[inline]
    pub fn len(&self) -> usize {
        self.dict().len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.dict().is_empty()
    }

    #[inline]
    pub fn hasher(&self) -> &Hasher {
        self.dict().hasher()
    }

    #[inline]
    pub fn score(&self, name: Key) -> Option<f64> {
        self.dict().get(name).map(|member| member.score())
    }

    /// Keeps those of a group that `keep` accepts, given their scores here.
    #[inline]
    pub fn sift<E>(&self, group: &mut Vec<Candidate<E>>, mut keep: impl FnMut(&mut E, Option<f64>) -> bool) {
        self.dict().sift(group, |extra, member| keep(extra, member.map(|member| member.score())));
    }

    /// How many members sort before `name`, and its score.
    pub fn rank(&self, name: Key) -> Option<(usize, f64)> {
        let member = self.dict().get(name)?;
        Some((self.order().rank_of(member), member.score()))
    }

    /// The ranks of the members whose scores are within `scores`.
    pub fn ranks_by_score(&self, scores: impl RangeBounds<f64>) -> Range<usize> {
        let rank = |key| self.order().ranks_of(key).start;
        let first = |score| rank(SortKey::new(score, b""));
        let past = |score| rank(SortKey::new(score, b"").next_score());
        self.ranks_within(scores.start_bound().cloned(), scores.end_bound().cloned(), first, past)
    }

    /// The ranks of the members whose names are between two bounds. The names must ascend with the
    /// ranks, as they do when all scores are equal; if they do not, this is some range or other.
    pub fn ranks_by_name(&self, start: Bound<&[u8]>, end: Bound<&[u8]>) -> Range<usize> {
        let score_at = |rank| self.get(rank).map(Member::score);
        let shared_score = score_at(0).filter(|&lowest| Some(lowest) == score_at(self.len() - 1));
        let ranks = |name| match shared_score {
            Some(score) => self.order().ranks_of(SortKey::new(score, name)),
            None => self.bisect_names(name),
        };
        self.ranks_within(start, end, |name| ranks(name).start, |name| ranks(name).end)
    }

    /// The members at `ranks`, which must all exist. The next few are prefetched.
    #[inline]
    pub fn range(&self, ranks: Range<usize>) -> impl DoubleEndedIterator<Item = &Member> + ExactSizeIterator {
        self.order().range(ranks)
    }

    pub fn get(&self, rank: usize) -> Option<&Member> {
        if rank < self.len() { self.range(rank..rank + 1).next() } else { None }
    }

    /// Any member, each as likely as the next.
    pub fn random(&self, rng: &mut impl Rng) -> Option<&Member> {
        self.dict().random(rng).map(|alias| &**alias)
    }

    /// Reports about `count` members from `cursor` on, and returns where to go on.
    pub fn scan<'a>(&'a self, cursor: Cursor, count: usize, mut visit: impl FnMut(&'a Member)) -> Cursor {
        self.dict().scan(cursor, count, |alias| visit(alias))
    }

    /// Takes out the lowest member or the highest.
    pub fn pop(&mut self, end: End) -> Option<Member> {
        let last = self.len().checked_sub(1)?;
        let mut popped = None;
        self.drain(if end == End::Front { 0..1 } else { last..last + 1 }, |member| popped = Some(member));
        popped
    }

    /// Removes the members at `ranks`, which must all exist.
    pub fn remove_range(&mut self, ranks: Range<usize>) {
        self.drain(ranks, drop);
    }

    /// The first step of looking ahead: starts loading the bucket of `hash`.
    #[inline]
    pub fn prefetch_bucket(&self, hash: KeyHash) {
        self.dict().prefetch_bucket(hash);
    }

    /// The second step, once the bucket has arrived: starts loading the member.
    #[inline]
    pub fn prefetch_item(&self, hash: KeyHash) {
        self.dict().prefetch_item(hash);
    }

    /// Panics unless every invariant holds.
    pub fn verify(&self) {
        assert_eq!(self.order().verify(), self.len());
        for member in self.range(0..self.len()) {
            let alias = self.dict().get(Key::new(member.name())).expect("the dict has every member");
            assert_eq!(alias.name().as_ptr(), member.name().as_ptr());
        }
    }

    /// The rank of `name`, or else an empty range where it would be, found without the help of scores.
    fn bisect_names(&self, name: &[u8]) -> Range<usize> {
        let mut ranks = 0..self.len();
        while !ranks.is_empty() {
            let middle = ranks.start.midpoint(ranks.end);
            match self.get(middle).map(Member::name).cmp(&Some(name)) {
                Ordering::Less => ranks.start = middle + 1,
                Ordering::Equal => return middle..middle + 1,
                Ordering::Greater => ranks.end = middle,
            }
        }
        ranks
    }

    /// Turns bounds into ranks, given the `first` rank at a value and the first one `past` it.
    fn ranks_within<T>(
        &self,
        start: Bound<T>,
        end: Bound<T>,
        first: impl Fn(T) -> usize,
        past: impl Fn(T) -> usize,
    ) -> Range<usize> {
        let start = match start {
            Bound::Included(value) => first(value),
            Bound::Excluded(value) => past(value),
            Bound::Unbounded => 0,
        };
        let end = match end {
            Bound::Included(value) => past(value),
            Bound::Excluded(value) => first(value),
            Bound::Unbounded => self.len(),
        };
        start..end.max(start)
    }
}

impl Clone for SortedSet {
    fn clone(&self) -> Self {
        let members = self.range(0..self.len()).map(|member| Member::new(member.name(), member.score()));
        Self::from_members(*self.hasher(), members.collect()).expect("the names are distinct")
    }
}
