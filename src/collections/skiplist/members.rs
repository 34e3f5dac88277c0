//! Who owns the members.
//!
//! The order does, and the dict holds a second pointer to each. Every change to either is made in
//! this file, and keeps one rule: a member's alias leaves the dict before the member is dropped or
//! handed out.

#![allow(unsafe_code)]

use std::mem::{self, ManuallyDrop};
use std::ops::{Deref, Range};
use std::ptr;

use super::order::Order;
use super::sort_key::{SortKey, Sorted, Unique};
use crate::collections::dict::Cursor;
use crate::collections::dict::Item;
use crate::collections::footprint::{Footprint, Progress};
use crate::collections::{Blob, Dict, Hasher, Key};
use crate::sys::Mover;

const SCORE_BYTES: usize = size_of::<f64>();

pub struct SortedSet {
    order: Order<Member>,
    dict: Dict<Alias>,
}

impl SortedSet {
    pub fn new(hasher: Hasher) -> Self {
        Self { order: Order::new(), dict: Dict::new(hasher) }
    }

    /// `None` if two members have the same name.
    pub fn from_members(hasher: Hasher, mut members: Vec<Member>) -> Option<Self> {
        let dict = Dict::from_items(hasher, members.iter().map(Alias::of))?;
        members.sort_unstable_by(|left, right| left.sort_key().cmp(&right.sort_key()));
        Some(Self { order: Order::from_sorted(members), dict })
    }

    /// Adds a member or changes its score, and returns the score that it had. 0 does not replace -0.
    pub fn insert(&mut self, name: Key, score: f64) -> Option<f64> {
        self.update(name, |_| Some(score))
    }

    /// As `insert`, with the score that `decide` makes of the present one. `None` changes nothing.
    #[inline]
    pub fn update(&mut self, name: Key, decide: impl FnOnce(Option<f64>) -> Option<f64>) -> Option<f64> {
        let name = self.dict.hasher().hashed(name);
        let found = self.dict.get(name);
        let old_score = found.map(|alias| alias.score());
        let Some(score) = decide(old_score) else { return old_score };
        assert!(!score.is_nan(), "a score is a number");
        let Some(alias) = found else {
            let member = Member::new(name.bytes, score);
            let alias = Alias::of(&member);
            self.order.insert(member);
            self.dict.insert_new(name, alias);
            return None;
        };
        if Some(score) != old_score {
            let mut member = self.order.remove(alias);
            member.0[..SCORE_BYTES].copy_from_slice(&score.to_ne_bytes());
            self.order.insert(member);
        }
        old_score
    }

    /// Removes a member, and returns the score that it had.
    pub fn remove(&mut self, name: Key) -> Option<f64> {
        let alias = self.dict.remove(name)?;
        Some(self.order.remove(&alias).score())
    }

    /// Hands the members at `ranks` to `take`, lowest first.
    pub(super) fn drain(&mut self, ranks: Range<usize>, mut take: impl FnMut(Member)) {
        self.order.drain(ranks, |member| {
            self.dict.remove(Key::new(member.name())).expect("the dict has every member");
            take(member);
        });
    }

    #[inline]
    pub(super) fn dict(&self) -> &Dict<Alias> {
        &self.dict
    }

    #[inline]
    pub(super) fn order(&self) -> &Order<Member> {
        &self.order
    }
}

/// A name and its score, in one allocation.
#[derive(Debug)]
pub struct Member(Blob);

impl Member {
    #[inline]
    pub fn new(name: &[u8], score: f64) -> Self {
        assert!(!score.is_nan(), "a score is a number");
        Self(Blob::new(&[&score.to_ne_bytes(), name]))
    }

    #[inline]
    pub fn name(&self) -> &[u8] {
        &self.0[SCORE_BYTES..]
    }

    #[inline]
    pub fn score(&self) -> f64 {
        f64::from_ne_bytes(*self.0.first_chunk().expect("a member starts with its score"))
    }
}

impl Sorted for Member {
    #[inline]
    fn sort_key(&self) -> SortKey<'_> {
        SortKey::new(self.score(), self.name())
    }

    #[inline]
    fn prefetch(&self) {
        self.0.prefetch();
    }
}

impl Unique for Member {
    #[inline]
    fn is(&self, other: &Self) -> bool {
        // SAFETY: a member is a six-byte address, which is made of integers and has no padding.
        let address = |member| unsafe { mem::transmute_copy::<Self, [u8; 6]>(member) };
        address(self) == address(other)
    }
}

const _: () = assert!(size_of::<Member>() == 6);

/// The dict's pointer to a member of the order.
pub(super) struct Alias(ManuallyDrop<Member>);

impl Alias {
    #[inline]
    fn of(member: &Member) -> Self {
        // SAFETY: the copy is never dropped or written through, and by the rule of this file it is
        // not read once the member is gone.
        Self(ManuallyDrop::new(unsafe { ptr::read(member) }))
    }
}

impl Deref for Alias {
    type Target = Member;

    #[inline]
    fn deref(&self) -> &Member {
        &self.0
    }
}

impl Item for Alias {
    #[inline]
    fn key(&self) -> &[u8] {
        self.name()
    }

    #[inline]
    fn prefetch(&self) {
        self.0.prefetch();
    }
}

impl Footprint for Member {
    fn heap_bytes(&self, samples: usize) -> usize {
        self.0.heap_bytes(samples)
    }
}

impl Footprint for SortedSet {
    fn heap_bytes(&self, samples: usize) -> usize {
        self.order.heap_bytes(samples) + self.dict.table_bytes()
    }

    /// Both indices point to a member, so it moves by leaving and joining again.
    fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        let mut strays = Vec::new();
        let cursor = self.scan(Cursor(progress.0 as u64), 1, |member| {
            if member.0.is_stray(mover) {
                strays.push((member.name().to_vec(), member.score()));
            }
        });
        for (name, score) in strays {
            self.remove(Key::new(&name));
            self.insert(Key::new(&name), score);
        }
        (cursor != Cursor::START).then_some(Progress(cursor.0.into()))
    }
}
