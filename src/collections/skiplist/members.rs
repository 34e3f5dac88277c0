//! Who owns the members.
//!
//! The dict does, and the order holds a second pointer to each. Every change to either is made in
//! this file, and keeps one rule: a member is in the order only while it is in the dict, and its
//! bytes change only while it is out of the order.

#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ops::{Deref, Range};
use std::ptr;

use super::order::Order;
use super::sort_key::{SortKey, Sorted};
use crate::collections::dict::Item;
use crate::collections::{Blob, Dict, Hasher, Key};

const SCORE_BYTES: usize = size_of::<f64>();

pub struct SortedSet {
    order: Order<Alias>,
    dict: Dict<Member>,
}

impl SortedSet {
    pub fn new(hasher: Hasher) -> Self {
        Self { order: Order::new(), dict: Dict::new(hasher) }
    }

    /// Adds a member or changes its score, and returns the score that it had. 0 does not replace -0.
    pub fn insert(&mut self, name: Key, score: f64) -> Option<f64> {
        assert!(!score.is_nan(), "a score is a number");
        let name = self.dict.hasher().hashed(name);
        let (place, old_score) = match self.dict.find(name) {
            Some((_, member)) if member.score() == score => return Some(member.score()),
            Some((place, member)) => {
                let old_score = member.score();
                self.order.remove(member.sort_key());
                self.dict[place].0[..SCORE_BYTES].copy_from_slice(&score.to_ne_bytes());
                (place, Some(old_score))
            }
            None => {
                (self.dict.insert_new(name, Member(Blob::new(&[&score.to_ne_bytes(), name.bytes]))), None)
            }
        };
        // SAFETY: the copy is never dropped or written through, and by the rule of this file it
        // leaves the order before the member that it points to is changed or freed.
        self.order.insert(Alias(ManuallyDrop::new(unsafe { ptr::read(&self.dict[place]) })));
        old_score
    }

    /// Removes a member, and returns the score that it had.
    pub fn remove(&mut self, name: Key) -> Option<f64> {
        let (place, member) = self.dict.find(name)?;
        self.order.remove(member.sort_key());
        Some(self.dict.remove_at(place).score())
    }

    /// Hands the members at `ranks` to `take`, lowest first.
    pub(super) fn drain(&mut self, ranks: Range<usize>, mut take: impl FnMut(Member)) {
        self.order.drain(ranks, |alias| {
            take(self.dict.remove(Key::new(alias.name())).expect("the dict has every member"));
        });
    }

    #[inline]
    pub(super) fn dict(&self) -> &Dict<Member> {
        &self.dict
    }

    #[inline]
    pub(super) fn order(&self) -> &Order<Alias> {
        &self.order
    }
}

/// A name and its score, in one allocation.
#[derive(Debug)]
pub struct Member(Blob);

impl Member {
    #[inline]
    pub fn name(&self) -> &[u8] {
        &self.0[SCORE_BYTES..]
    }

    #[inline]
    pub fn score(&self) -> f64 {
        f64::from_ne_bytes(*self.0.first_chunk().expect("a member starts with its score"))
    }

    #[inline]
    pub(super) fn sort_key(&self) -> SortKey<'_> {
        SortKey::new(self.score(), self.name())
    }
}

impl Item for Member {
    #[inline]
    fn key(&self) -> &[u8] {
        self.name()
    }

    #[inline]
    fn prefetch(&self) {
        self.0.prefetch();
    }
}

/// The order's pointer to a member of the dict.
pub(super) struct Alias(ManuallyDrop<Member>);

impl Deref for Alias {
    type Target = Member;

    #[inline]
    fn deref(&self) -> &Member {
        &self.0
    }
}

impl Sorted for Alias {
    #[inline]
    fn sort_key(&self) -> SortKey<'_> {
        self.0.sort_key()
    }

    #[inline]
    fn prefetch(&self) {
        self.0.prefetch();
    }
}
