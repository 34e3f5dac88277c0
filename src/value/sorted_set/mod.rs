//! Sorted sets: a listpack inside the entry while small, and a [`Skiplist`] beyond.
//!
//! Members sort by score, then by name. Whatever picks a run of them, be it scores or names, is
//! first turned into a range of ranks, and only ranks are read or removed.
//!
//! As in Redis, a set that has outgrown its listpack never returns to one.

mod load;
mod member;
mod packed;
#[cfg(test)]
mod tests;

use std::ops::{Bound, Range};

use either::Either;
pub use member::{Score, Scored};
use packed::Packed;
use rand::{Rng, RngExt};
use ref_cast::RefCast;

use super::{Body, BodyMut, Entry, Form, Kind, Prefetch, Tuning, Typed, Value};
use crate::collections::dict::Cursor;
use crate::collections::skiplist::Member;
use crate::collections::{Candidate, Digits, Element, Key, Listpack, SortedSet as Skiplist, listpack};

/// The lower end of a range, and the upper.
pub type Bounds<T> = (Bound<T>, Bound<T>);

#[derive(RefCast)]
#[repr(transparent)]
pub struct SortedSet(Entry);

impl SortedSet {
    /// The set of `members`, which have distinct names and are in order.
    pub fn from_sorted(key: &[u8], members: &[(Element, f64)], tuning: &Tuning) -> Self {
        let mut listpack = Listpack::default();
        for &(name, score) in members {
            let name_len = name.text(&mut Digits::new()).len();
            if !tuning.sorted_set.allows(members.len(), name_len, listpack.as_bytes().len()) {
                return Self(Entry::boxed(key, Self::KIND, skiplist_of(members.iter().copied(), tuning)));
            }
            packed::with_element(score, |score| listpack.append([name, score]));
        }
        Self(Entry::packed(key, None, Self::KIND, Form::new(0), listpack.as_bytes()))
    }

    /// Gives `members` the scores that they would have if they were added in turn to a set that was told
    /// to [expect](Self::expect) so many: while that is a listpack, -0 loses its sign.
    pub fn score_as_if_added<'a, 'b: 'a>(
        members: impl Iterator<Item = &'a mut (Element<'b>, f64)>,
        expected: usize,
        tuning: &Tuning,
    ) {
        for (len, (name, score)) in (1..).zip(members) {
            if !tuning.sorted_set.allows(expected.max(len), name.text(&mut Digits::new()).len(), 0) {
                return;
            }
            *score += 0.0;
        }
    }

    /// Puts names and scores in the order of a set. Runs that are in order already cost little.
    pub fn sort(members: &mut [(Element, f64)]) {
        members.sort_by(|left, right| Scored::new(left.0, left.1).compare(&Scored::new(right.0, right.1)));
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.body().either(Packed::len, Skiplist::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn score(&self, name: Key) -> Option<f64> {
        match self.body() {
            Either::Left(packed) => packed.find(name.bytes).map(|(_, score)| score),
            Either::Right(large) => large.score(name),
        }
    }

    /// Keeps those of a group that `keep` accepts, given their scores here.
    #[inline]
    pub fn sift<E>(&self, group: &mut Vec<Candidate<E>>, mut keep: impl FnMut(&mut E, Option<f64>) -> bool) {
        match self.body() {
            Either::Left(_) => group
                .retain_mut(|(name, extra)| keep(extra, self.score(Key::new(name.text(&mut Digits::new()))))),
            Either::Right(large) => large.sift(group, keep),
        }
    }

    /// How many members sort before `name`, and its score.
    #[inline]
    pub fn rank(&self, name: Key) -> Option<(usize, f64)> {
        self.body().either(|packed| packed.rank(name.bytes), |large| large.rank(name))
    }

    #[inline]
    pub fn ranks_by_score(&self, scores: Bounds<f64>) -> Range<usize> {
        self.body().either(|packed| packed.ranks_by_score(scores), |large| large.ranks_by_score(scores))
    }

    /// Meaningful where names ascend with ranks, as they do when all scores are equal.
    pub fn ranks_by_name(&self, names: Bounds<&[u8]>) -> Range<usize> {
        self.body()
            .either(|packed| packed.ranks_by_name(names), |large| large.ranks_by_name(names.0, names.1))
    }

    /// The members at `ranks`, which must all exist.
    #[inline]
    pub fn range(&self, ranks: Range<usize>) -> impl DoubleEndedIterator<Item = Scored<'_>> {
        match self.body() {
            Either::Left(packed) => Either::Left(packed.range(ranks)),
            Either::Right(large) => Either::Right(large.range(ranks).map(Scored::from)),
        }
    }

    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Scored<'_>> {
        self.range(0..self.len())
    }

    /// Any member of a set that is not empty, each as likely as the next.
    pub fn random(&self, rng: &mut impl Rng) -> Scored<'_> {
        let member = match self.body() {
            Either::Left(packed) => {
                let rank = rng.random_range(0..packed.len());
                packed.range(rank..rank + 1).next()
            }
            Either::Right(large) => large.random(rng).map(Scored::from),
        };
        member.expect("the set is not empty")
    }

    /// Whether [`SortedSet::random`] gets to a member without walking past the others.
    pub fn has_random_access(&self) -> bool {
        self.0.is_boxed()
    }

    /// Reports about `count` members from `cursor` on, or all of a small set, and returns where to go on.
    pub fn scan<'a>(&'a self, cursor: Cursor, count: usize, mut visit: impl FnMut(Scored<'a>)) -> Cursor {
        match self.body() {
            Either::Left(_) => {
                self.iter().for_each(visit);
                Cursor::START
            }
            Either::Right(large) => large.scan(cursor, count, |member| visit(member.into())),
        }
    }

    /// Gives `name` the score that `decide` makes of its present one, adding it if it has none, and
    /// returns the score that it had. If `decide` returns `None`, nothing changes.
    #[inline]
    pub fn update(
        &mut self,
        name: Key,
        tuning: &Tuning,
        decide: impl FnOnce(Option<f64>) -> Option<f64>,
    ) -> Option<f64> {
        let mut packed = match self.body_mut() {
            Either::Left(packed) => packed,
            Either::Right(large) => return large.update(name, decide),
        };
        let found = packed.view().find(name.bytes);
        let old_score = found.map(|(_, score)| score);
        match (found, decide(old_score)) {
            (Some((position, old)), Some(new)) if new != old => packed.rescore(position, name.bytes, new),
            (None, Some(score)) => match self.make_room(name.bytes, tuning) {
                Either::Left(mut packed) => packed.insert(name.bytes, score),
                Either::Right(large) => _ = large.insert(name, score),
            },
            _ => {}
        }
        old_score
    }

    /// Returns whether `name` was a member.
    #[inline]
    pub fn remove(&mut self, name: Key) -> bool {
        self.body_mut().either(|mut packed| packed.remove(name.bytes), |large| large.remove(name).is_some())
    }

    /// Removes the members at `ranks`, which must all exist.
    #[inline]
    pub fn remove_range(&mut self, ranks: Range<usize>) {
        match self.body_mut() {
            Either::Left(mut packed) => packed.remove_range(ranks),
            Either::Right(large) => large.remove_range(ranks),
        }
    }

    /// Leaves the listpack at once if so many members would not fit in it.
    #[inline]
    pub fn expect(&mut self, members: usize, tuning: &Tuning) {
        if members > tuning.sorted_set.entries {
            self.unpack(tuning);
        }
    }

    /// Leaves the listpack, whatever the size.
    pub fn unpack(&mut self, tuning: &Tuning) {
        if !self.0.is_boxed() {
            let large = skiplist_of(self.iter().map(|member| (member.name, member.score.number())), tuning);
            self.0.set_large(large);
        }
    }

    /// Panics unless every invariant holds.
    pub fn verify(&self) {
        self.body().either(Packed::verify, Skiplist::verify);
    }

    /// Takes the form that has room for one more member.
    #[inline]
    fn make_room(&mut self, name: &[u8], tuning: &Tuning) -> Either<packed::Editor<'_>, &mut Skiplist> {
        if !self.can_pack(self.len() + 1, name.len(), tuning) {
            self.unpack(tuning);
        }
        self.body_mut()
    }

    #[inline]
    fn can_pack(&self, members: usize, name_len: usize, tuning: &Tuning) -> bool {
        self.body()
            .left()
            .is_some_and(|packed| tuning.sorted_set.allows(members, name_len, packed.byte_len()))
    }

    #[inline(always)]
    fn body(&self) -> Either<Packed<'_>, &Skiplist> {
        match self.0.body() {
            Body::Packed(bytes) => Either::Left(Packed::new(bytes)),
            Body::Large(large) => Either::Right(large),
        }
    }

    #[inline(always)]
    fn body_mut(&mut self) -> Either<packed::Editor<'_>, &mut Skiplist> {
        match self.0.body_mut() {
            BodyMut::Packed(payload) => Either::Left(packed::Editor::new(payload)),
            BodyMut::Large(large) => Either::Right(large),
        }
    }
}

/// The names must be distinct.
fn skiplist_of<'a>(members: impl Iterator<Item = (Element<'a>, f64)>, tuning: &Tuning) -> Skiplist {
    let members = members.map(|(name, score)| Member::new(name.text(&mut Digits::new()), score));
    Skiplist::from_members(tuning.hasher, members.collect()).expect("the names are distinct")
}

impl Value for SortedSet {
    #[inline]
    fn size(&self) -> usize {
        self.len()
    }

    fn encoding(&self) -> &'static str {
        if self.0.is_boxed() { "skiplist" } else { "listpack" }
    }

    #[inline]
    fn prefetch_member(&self, member: Key, step: Prefetch) {
        let Either::Right(large) = self.body() else { return };
        let hash = large.hasher().hash_of(member);
        match step {
            Prefetch::Bucket => large.prefetch_bucket(hash),
            Prefetch::Item => large.prefetch_item(hash),
        }
    }
}

impl Typed for SortedSet {
    const KIND: Kind = Kind::SortedSet;

    #[inline]
    fn new(key: &[u8]) -> Self {
        Self(Entry::packed(key, None, Self::KIND, Form::new(0), &listpack::EMPTY))
    }
}

impl From<SortedSet> for Entry {
    fn from(set: SortedSet) -> Self {
        set.0
    }
}
