//! Sets, in three encodings.
//!
//! | Encoding | Holds | Lives |
//! |---|---|---|
//! | `intset` | a few hundred integers | in the entry |
//! | `listpack` | a few short members | in the entry |
//! | `hashtable` | anything, one [`Blob`] each | in a box |
//!
//! A set only moves down this table as it changes. It moves up when it is built afresh.

mod algebra;
mod load;
#[cfg(test)]
mod tests;

use std::ops::Range;

use rand::{Rng, RngExt};
use ref_cast::RefCast;

use super::{Body, BodyMut, Entry, Form, Kind, Prefetch, Tuning, Typed, Value};
use crate::collections::dict::{self, Cursor};
use crate::collections::{
    Blob, Candidate, Dict, Digits, Element, Intset, Key, Listpack, intset, listpack, parse_integer,
};

const INTEGERS: Form = Form::new(0);
const LISTPACK: Form = Form::new(1);

/// Keeps an intset within a gigabyte, whatever the setting.
const INTSET_ENTRIES_MAX: usize = 1 << 27;

type Table = Dict<Blob>;

#[derive(RefCast)]
#[repr(transparent)]
pub struct Set(Entry);

enum View<'a> {
    Integers(Intset<&'a [u8]>),
    Listpack(Listpack<&'a [u8]>),
    Table(&'a Table),
}

impl Set {
    #[inline]
    pub fn len(&self) -> usize {
        match self.view() {
            View::Integers(integers) => integers.len(),
            View::Listpack(listpack) => listpack.len(),
            View::Table(table) => table.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn contains(&self, member: Key) -> bool {
        match self.view() {
            View::Integers(integers) => parse_integer(member.bytes).is_some_and(|n| integers.contains(n)),
            View::Listpack(listpack) => listpack.find::<1>(member.bytes).is_some(),
            View::Table(table) => table.find(member).is_some(),
        }
    }

    /// Keeps those of a group that `keep` accepts, given whether they are members.
    #[inline]
    pub fn sift<E>(&self, group: &mut Vec<Candidate<E>>, mut keep: impl FnMut(&mut E, bool) -> bool) {
        match self.view() {
            View::Integers(integers) => group.retain_mut(|(name, extra)| {
                keep(extra, name.integer().is_some_and(|number| integers.contains(number)))
            }),
            View::Listpack(listpack) => group.retain_mut(|(name, extra)| {
                keep(extra, listpack.find::<1>(name.text(&mut Digits::new())).is_some())
            }),
            View::Table(table) => table.sift(group, |extra, member| keep(extra, member.is_some())),
        }
    }

    #[inline]
    pub fn iter(&self) -> Members<'_> {
        Members(match self.view() {
            View::Integers(integers) => Walk::Integers(integers, 0..integers.len()),
            View::Listpack(listpack) => Walk::Listpack(listpack.iter()),
            View::Table(table) => Walk::Table(table.iter()),
        })
    }

    /// Visits about `count` members from `cursor` on, or all of a small set.
    pub fn scan(&self, cursor: Cursor, count: usize, mut visit: impl FnMut(Element)) -> Cursor {
        if let View::Table(table) = self.view() {
            return table.scan(cursor, count, |member| visit(Element::Bytes(member)));
        }
        self.iter().for_each(visit);
        Cursor::START
    }

    /// Any member of a set that is not empty, each as likely as the next.
    pub fn random(&self, rng: &mut impl Rng) -> Element<'_> {
        match self.view() {
            View::Integers(integers) => Element::Integer(integers.get(rng.random_range(0..integers.len()))),
            View::Listpack(listpack) => listpack.get(listpack.seek(rng.random_range(0..listpack.len()))),
            View::Table(table) => Element::Bytes(table.random(rng).expect("the set is not empty")),
        }
    }

    /// Whether [`Set::random`] gets to a member without walking past the others.
    pub fn has_random_access(&self) -> bool {
        !matches!(self.view(), View::Listpack(_))
    }

    /// Returns how many of `members` are new. Their number alone may rule out a small encoding.
    #[inline]
    pub fn insert_all<'a>(
        &mut self,
        members: impl ExactSizeIterator<Item = Key<'a>> + Clone,
        tuning: &Tuning,
    ) -> usize {
        if !self.0.is_boxed() {
            self.prepare_for(members.clone(), tuning);
        }
        members.filter(|&member| self.insert(member, tuning)).count()
    }

    /// Returns whether it was there.
    #[inline]
    pub fn remove(&mut self, member: Key) -> bool {
        match (self.0.form(), self.0.body_mut::<Table>()) {
            (_, BodyMut::Large(table)) => table.remove(member).is_some(),
            (INTEGERS, BodyMut::Packed(payload)) => {
                parse_integer(member.bytes).is_some_and(|number| Intset::new(payload).remove(number))
            }
            (_, BodyMut::Packed(payload)) => {
                let mut listpack = Listpack::new(payload);
                listpack.find::<1>(member.bytes).map(|position| listpack.remove(position, 1)).is_some()
            }
        }
    }

    /// Removes members that were picked at random. A table that loses nearly all is built afresh.
    pub fn remove_picks(&mut self, picks: &[Vec<u8>], tuning: &Tuning) -> usize {
        let removed = picks.iter().filter(|pick| self.remove(Key::new(pick))).count();
        if self.0.is_boxed() && self.len() * 5 <= removed && self.len() <= tuning.set.entries {
            let rest: Vec<_> = self.iter().map(Element::to_vec).collect();
            self.0.set_packed(LISTPACK, &listpack::EMPTY);
            rest.iter().for_each(|member| _ = self.insert(Key::new(member), tuning));
        }
        removed
    }

    /// Returns how many members there were.
    pub fn clear(&mut self) -> usize {
        let len = self.len();
        self.0.set_packed(INTEGERS, &intset::EMPTY);
        len
    }

    #[inline]
    fn view(&self) -> View<'_> {
        match self.0.body() {
            Body::Large(table) => View::Table(table),
            Body::Packed(bytes) if self.0.form() == INTEGERS => View::Integers(Intset::new(bytes)),
            Body::Packed(bytes) => View::Listpack(Listpack::new(bytes)),
        }
    }

    fn prepare_for<'a>(&mut self, mut members: impl ExactSizeIterator<Item = Key<'a>>, tuning: &Tuning) {
        let count = members.len();
        if self.is_empty()
            && (count > tuning.intset_entries
                || members.next().and_then(|m| parse_integer(m.bytes)).is_none())
        {
            self.0.set_packed(LISTPACK, &listpack::EMPTY);
        }
        if count > if self.0.form() == INTEGERS { tuning.intset_entries } else { tuning.set.entries } {
            self.convert_to_table(tuning);
        }
    }

    #[inline]
    fn insert(&mut self, member: Key, tuning: &Tuning) -> bool {
        let BodyMut::Large(table) = self.0.body_mut::<Table>() else {
            return self.insert_packed(member, tuning);
        };
        let member = table.hasher().hashed(member);
        let is_new = table.find(member).is_none();
        if is_new {
            table.insert_new(member, Blob::new(&[member.bytes]));
        }
        is_new
    }

    #[inline(never)]
    fn insert_packed(&mut self, member: Key, tuning: &Tuning) -> bool {
        if self.0.form() == LISTPACK {
            let mut listpack = Listpack::new(self.0.payload_mut());
            if listpack.find::<1>(member.bytes).is_some() {
                return false;
            }
            if tuning.set.allows(listpack.len() + 1, member.bytes.len(), listpack.as_bytes().len()) {
                listpack.append([Element::Bytes(member.bytes)]);
                return true;
            }
            self.convert_to_table(tuning);
        } else if let Some(number) = parse_integer(member.bytes) {
            let is_new = Intset::new(self.0.payload_mut()).insert(number);
            if is_new && self.len() > tuning.intset_entries.min(INTSET_ENTRIES_MAX) {
                self.convert_to_table(tuning);
            }
            return is_new;
        } else {
            self.admit_text(tuning);
        }
        self.insert(member, tuning)
    }

    /// Turns an intset into the smallest encoding that takes text.
    fn admit_text(&mut self, tuning: &Tuning) {
        let longest = self.iter().map(|member| member.text(&mut Digits::new()).len()).max().unwrap_or(0);
        if !tuning.set.allows(self.len(), longest, self.len() * (longest + 2)) {
            return self.convert_to_table(tuning);
        }
        let mut listpack = Listpack::default();
        self.iter().for_each(|member| listpack.append([member]));
        self.0.set_packed(LISTPACK, listpack.as_bytes());
    }

    #[cold]
    fn convert_to_table(&mut self, tuning: &Tuning) {
        let (mut table, mut digits) = (Table::new(tuning.hasher), Digits::new());
        for member in self.iter() {
            let member = member.text(&mut digits);
            table.insert_new(Key::new(member), Blob::new(&[member]));
        }
        self.0.set_large(table);
    }
}

/// Every member of a set, in no promised order.
pub struct Members<'a>(Walk<'a>);

enum Walk<'a> {
    Integers(Intset<&'a [u8]>, Range<usize>),
    Listpack(listpack::Iter<'a>),
    Table(dict::Iter<'a, Blob>),
}

impl<'a> Iterator for Members<'a> {
    type Item = Element<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Element<'a>> {
        match &mut self.0 {
            Walk::Integers(integers, indexes) => indexes.next().map(|at| Element::Integer(integers.get(at))),
            Walk::Listpack(members) => members.next(),
            Walk::Table(members) => members.next().map(|member| Element::Bytes(member)),
        }
    }
}

impl Value for Set {
    #[inline]
    fn size(&self) -> usize {
        self.len()
    }

    fn encoding(&self) -> &'static str {
        match self.view() {
            View::Integers(_) => "intset",
            View::Listpack(_) => "listpack",
            View::Table(_) => "hashtable",
        }
    }

    #[inline]
    fn prefetch_member(&self, member: Key, step: Prefetch) {
        if let View::Table(table) = self.view() {
            step.take(table, member);
        }
    }
}

impl Typed for Set {
    const KIND: Kind = Kind::Set;

    fn new(key: &[u8]) -> Self {
        Self(Entry::packed(key, None, Kind::Set, INTEGERS, &intset::EMPTY))
    }
}

impl From<Set> for Entry {
    fn from(set: Set) -> Self {
        set.0
    }
}
