//! Hashes, whose fields may each have a deadline, in three encodings.
//!
//! | Encoding | Holds | Lives |
//! |---|---|---|
//! | `listpack` | a few hundred short fields | in the entry |
//! | `listpackex` | the same, with deadlines | in the entry |
//! | `hashtable` | anything | in a box |
//!
//! A hash only moves down this table. It knows no clock: a field stays until it is removed.

mod load;
mod packed;
mod table;
#[cfg(test)]
mod tests;

pub use packed::Layout;
use packed::Packed;
use rand::Rng;
use ref_cast::RefCast;
pub use table::Record;
use table::Table;

use super::{Body, BodyMut, Entry, Form, Kind, Payload, Prefetch, Tuning, Typed, Value};
use crate::collections::dict::{self, Cursor};
use crate::collections::{Digits, Element, Key, Listpack, listpack};
use crate::sys::UnixMillis;

const PAIRS: Form = Form::new(0);
const TRIPLES: Form = Form::new(1);

#[derive(RefCast)]
#[repr(transparent)]
pub struct Hash(Entry);

#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    pub name: Element<'a>,
    pub value: Element<'a>,
    pub deadline: Option<UnixMillis>,
}

impl Field<'_> {
    /// Whether it has not expired by `time`. It lives through the millisecond of its deadline.
    #[inline]
    pub fn outlives(self, time: UnixMillis) -> bool {
        self.deadline.is_none_or(|deadline| deadline >= time)
    }
}

/// What setting a field does to its deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Endless,
    Unchanged,
    /// After the epoch, and at most [`Hash::DEADLINE_MAX`].
    Until(UnixMillis),
}

impl Lifetime {
    fn until(deadline: Option<UnixMillis>) -> Self {
        deadline.map_or(Self::Endless, Self::Until)
    }

    #[inline]
    fn deadline(self, old: Option<UnixMillis>) -> Option<UnixMillis> {
        match self {
            Self::Endless => None,
            Self::Unchanged => old,
            Self::Until(deadline) => Some(deadline),
        }
    }
}

enum Encoded<P, T> {
    Packed(P),
    Table(T),
}

impl Hash {
    /// Redis's limit, in the year 4199.
    pub const DEADLINE_MAX: UnixMillis = UnixMillis((1 << 46) - 1);

    #[inline]
    pub fn len(&self) -> usize {
        match self.view() {
            Encoded::Packed(packed) => packed.len(),
            Encoded::Table(table) => table.records().len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn get(&self, name: Key) -> Option<Field<'_>> {
        match self.view() {
            Encoded::Packed(packed) => packed.get(name.bytes),
            Encoded::Table(table) => table.records().get(name).map(Record::field),
        }
    }

    #[inline]
    pub fn iter(&self) -> Fields<'_> {
        Fields(match self.view() {
            Encoded::Packed(packed) => Encoded::Packed(packed.iter()),
            Encoded::Table(table) => Encoded::Table(table.records().iter()),
        })
    }

    /// Visits about `count` fields from `cursor` on, or all of a small hash.
    pub fn scan(&self, cursor: Cursor, count: usize, mut visit: impl FnMut(Field)) -> Cursor {
        if let Encoded::Table(table) = self.view() {
            return table.records().scan(cursor, count, |record| visit(record.field()));
        }
        self.iter().for_each(visit);
        Cursor::START
    }

    /// Any field of a hash that is not empty, each as likely as the next.
    pub fn random(&self, rng: &mut impl Rng) -> Field<'_> {
        match self.view() {
            Encoded::Packed(packed) => packed.random(rng),
            Encoded::Table(table) => table.records().random(rng).expect("the hash is not empty").field(),
        }
    }

    /// Whether [`Hash::random`] gets to a field without walking past the others.
    pub fn has_random_access(&self) -> bool {
        self.0.is_boxed()
    }

    /// Becomes a table at once if these names and values, taken alone, are too much for a listpack.
    #[inline]
    pub fn make_room(&mut self, names_and_values: &[&[u8]], tuning: &Tuning) {
        let count = names_and_values.len() / 2;
        if !self.0.is_boxed() && !names_and_values.iter().all(|text| tuning.hash.allows(count, text.len(), 0))
        {
            self.convert_to_table(tuning);
        }
    }

    /// Whether it is a listpack with no place for deadlines.
    pub fn is_pairs(&self) -> bool {
        !self.0.is_boxed() && self.0.form() == PAIRS
    }

    /// Takes on an encoding that has a place for deadlines.
    pub fn allow_deadlines(&mut self) {
        if self.is_pairs() {
            let mut triples = Listpack::default();
            self.iter().for_each(|field| triples.append(field.as_triple()));
            self.0.set_packed(TRIPLES, triples.as_bytes());
        }
    }

    /// Returns whether the field is new.
    #[inline]
    pub fn set(&mut self, name: Key, value: &[u8], lifetime: Lifetime, tuning: &Tuning) -> bool {
        match self.0.body_mut::<Table>() {
            BodyMut::Large(table) => table.set(name, value, lifetime),
            BodyMut::Packed(_) => self.set_packed(name, value, lifetime, tuning),
        }
    }

    /// Changes the deadline of a field, if there is one by that name.
    pub fn set_deadline(&mut self, name: Key, deadline: Option<UnixMillis>) {
        self.allow_deadlines();
        match self.edit() {
            Encoded::Packed(mut packed) => packed.set_deadline(name.bytes, deadline),
            Encoded::Table(table) => table.set_deadline(name, deadline),
        }
    }

    /// Returns whether it was there.
    #[inline]
    pub fn remove(&mut self, name: Key) -> bool {
        match self.edit() {
            Encoded::Packed(mut packed) => packed.remove(name.bytes),
            Encoded::Table(table) => table.remove(name),
        }
    }

    /// Takes at most `steps` short steps towards removing the fields whose deadline is `time` or
    /// earlier, and tells `visit` their names. When none is left, the part deadline is after `time`.
    pub fn sweep(&mut self, time: UnixMillis, steps: usize, visit: impl FnMut(&[u8])) {
        match self.edit() {
            Encoded::Packed(mut packed) => packed.sweep(time, steps, visit),
            Encoded::Table(table) => table.sweep(time, steps, visit),
        }
    }

    #[inline]
    fn layout(&self) -> Layout {
        if self.0.form() == PAIRS { Layout::Pairs } else { Layout::Triples }
    }

    #[inline(always)]
    fn view(&self) -> Encoded<Packed<&[u8]>, &Table> {
        match self.0.body() {
            Body::Packed(bytes) => Encoded::Packed(Packed::new(bytes, self.layout())),
            Body::Large(table) => Encoded::Table(table),
        }
    }

    #[inline(always)]
    fn edit(&mut self) -> Encoded<Packed<Payload<'_>>, &mut Table> {
        let layout = self.layout();
        match self.0.body_mut() {
            BodyMut::Packed(payload) => Encoded::Packed(Packed::new(payload, layout)),
            BodyMut::Large(table) => Encoded::Table(table),
        }
    }

    #[inline(never)]
    fn set_packed(&mut self, name: Key, value: &[u8], lifetime: Lifetime, tuning: &Tuning) -> bool {
        if !tuning.hash.allows(0, name.bytes.len().max(value.len()), self.0.payload_mut().as_ref().len()) {
            self.convert_to_table(tuning);
            return self.set(name, value, lifetime, tuning);
        }
        if let Lifetime::Until(_) = lifetime {
            self.allow_deadlines();
        }
        let layout = self.layout();
        let is_new = Packed::new(self.0.payload_mut(), layout).set(name.bytes, value, lifetime);
        if self.len() > tuning.hash.entries {
            self.convert_to_table(tuning);
        }
        is_new
    }

    #[cold]
    fn convert_to_table(&mut self, tuning: &Tuning) {
        let (mut table, mut name, mut value) = (Table::new(tuning.hasher), Digits::new(), Digits::new());
        for field in self.iter() {
            let lifetime = Lifetime::until(field.deadline);
            table.set(Key::new(field.name.text(&mut name)), field.value.text(&mut value), lifetime);
        }
        self.0.set_large(table);
    }
}

/// Every field of a hash, in no promised order.
pub struct Fields<'a>(Encoded<packed::Iter<'a>, dict::Iter<'a, Record>>);

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Field<'a>> {
        match &mut self.0 {
            Encoded::Packed(fields) => fields.next(),
            Encoded::Table(records) => records.next().map(Record::field),
        }
    }
}

impl Value for Hash {
    #[inline]
    fn size(&self) -> usize {
        self.len()
    }

    fn encoding(&self) -> &'static str {
        match (self.view(), self.layout()) {
            (Encoded::Packed(_), Layout::Pairs) => "listpack",
            (Encoded::Packed(_), Layout::Triples) => "listpackex",
            (Encoded::Table(_), _) => "hashtable",
        }
    }

    #[inline]
    fn part_deadline(&self) -> Option<UnixMillis> {
        match self.view() {
            Encoded::Packed(packed) => packed.earliest_deadline(),
            Encoded::Table(table) => table.deadline_bound(),
        }
    }

    #[inline]
    fn prefetch_member(&self, member: Key, step: Prefetch) {
        if let Encoded::Table(table) = self.view() {
            step.take(table.records(), member);
        }
    }
}

impl Typed for Hash {
    const KIND: Kind = Kind::Hash;

    fn new(key: &[u8]) -> Self {
        Self(Entry::packed(key, None, Kind::Hash, PAIRS, &listpack::EMPTY))
    }
}

impl From<Hash> for Entry {
    fn from(hash: Hash) -> Self {
        hash.0
    }
}
