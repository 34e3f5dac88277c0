//! A large hash: a dict with one allocation for each field.
//!
//! ```text
//! short name   | tag | name | value | deadline: 6? |
//! long name    | tag | name len: u32 | name | value | deadline: 6? |
//!
//! tag          | has deadline | name len: 7 bits, all ones if it is long |
//! ```
//!
//! With the [`Blob`]'s own length, a field costs two bytes more than its text, and its slot in the
//! dict. The dict finds the fields that are due, so a deadline costs little more than its six bytes.

use super::{Field, Lifetime};
use crate::collections::dict::{Item, Place, Sweep};
use crate::collections::footprint::{Footprint, Progress};
use crate::collections::{Blob, Dict, Element, Hasher, Key};
use crate::sys::{Mover, UnixMillis};

const HAS_DEADLINE: u8 = 0x80;
const LONG_NAME: u8 = 0x7f;
const DEADLINE_SIZE: usize = 6;

#[derive(Clone)]
pub struct Table {
    records: Dict<Record>,
    with_deadline: usize,
}

impl Table {
    pub fn new(hasher: Hasher) -> Self {
        Self { records: Dict::new(hasher), with_deadline: 0 }
    }

    /// `None` if two have the same name.
    pub fn from_records(hasher: Hasher, records: Vec<Record>) -> Option<Self> {
        let with_deadline = records.iter().filter_map(Record::deadline).count();
        Some(Self { records: Dict::from_items(hasher, records.into_iter())?, with_deadline })
    }

    #[inline]
    pub fn records(&self) -> &Dict<Record> {
        &self.records
    }

    /// No field is due before this.
    #[inline]
    pub fn deadline_bound(&self) -> Option<UnixMillis> {
        (self.with_deadline > 0).then(|| self.records.deadline_bound())
    }

    /// Returns whether the field is new.
    #[inline]
    pub fn set(&mut self, name: Key, value: &[u8], lifetime: Lifetime) -> bool {
        let name = self.records.hasher().hashed(name);
        let Some((place, record)) = self.records.find(name) else {
            let deadline = lifetime.deadline(None);
            self.records.insert_new(name, Record::new(name.bytes, value, deadline));
            self.with_deadline += usize::from(deadline.is_some());
            return true;
        };
        let old = record.deadline();
        self.update(place, Some(value), old, lifetime.deadline(old));
        false
    }

    pub fn set_deadline(&mut self, name: Key, deadline: Option<UnixMillis>) {
        if let Some((place, record)) = self.records.find(name) {
            self.update(place, None, record.deadline(), deadline);
        }
    }

    #[inline]
    pub fn remove(&mut self, name: Key) -> bool {
        let removed = self.records.remove(name);
        removed.map(|record| self.with_deadline -= usize::from(record.deadline().is_some())).is_some()
    }

    pub fn sweep(&mut self, time: UnixMillis, steps: usize, mut visit: impl FnMut(&[u8])) {
        for _ in 0..steps {
            match self.records.sweep(time) {
                Sweep::Due(place) => {
                    visit(self.records.remove_at(place).key());
                    self.with_deadline -= 1;
                }
                Sweep::Progress => {}
                Sweep::Done => return,
            }
        }
    }

    #[inline]
    fn update(
        &mut self,
        place: Place,
        value: Option<&[u8]>,
        old: Option<UnixMillis>,
        new: Option<UnixMillis>,
    ) {
        self.records[place].update(value, new);
        self.with_deadline = self.with_deadline + usize::from(new.is_some()) - usize::from(old.is_some());
        if let Some(deadline) = new {
            self.records.note_deadline(place, deadline);
        }
    }
}

#[derive(Clone)]
pub struct Record(Blob);

impl Record {
    #[inline]
    pub fn new(name: &[u8], value: &[u8], deadline: Option<UnixMillis>) -> Self {
        let name_len = u32::try_from(name.len()).expect("requests are under 4 GiB");
        let short_len = name_len.min(LONG_NAME.into()) as u8;
        let [a, b, c, d] = name_len.to_le_bytes();
        let header = [short_len | if deadline.is_some() { HAS_DEADLINE } else { 0 }, a, b, c, d];
        let header = if short_len == LONG_NAME { &header[..] } else { &header[..1] };
        Self(match deadline {
            None => Blob::new(&[header, name, value]),
            Some(deadline) => Blob::new(&[header, name, value, &deadline.0.to_le_bytes()[..DEADLINE_SIZE]]),
        })
    }

    #[inline]
    pub fn field(&self) -> Field<'_> {
        let [name, value, _] = self.parts();
        Field { name: Element::Bytes(name), value: Element::Bytes(value), deadline: self.deadline() }
    }

    /// Sets the deadline, and the value if there is one, in place if they take the same room as before.
    #[inline]
    fn update(&mut self, new_value: Option<&[u8]>, deadline: Option<UnixMillis>) {
        let [name, value, trailer] = self.parts();
        if new_value.is_some_and(|new| new.len() != value.len()) || deadline.is_some() == trailer.is_empty() {
            *self = Self::new(name, new_value.unwrap_or(value), deadline);
            return;
        }
        let (value_len, trailer_at) = (value.len(), self.0.len() - trailer.len());
        let (body, trailer) = self.0.split_at_mut(trailer_at);
        if let Some(value) = new_value {
            body[trailer_at - value_len..].copy_from_slice(value);
        }
        if let Some(deadline) = deadline {
            trailer.copy_from_slice(&deadline.0.to_le_bytes()[..DEADLINE_SIZE]);
        }
    }

    /// The name, the value, and the bytes of the deadline if there is one.
    #[inline(always)]
    fn parts(&self) -> [&[u8]; 3] {
        let (name, rest) = self.name_and_rest();
        let trailer_size = if self.0[0] & HAS_DEADLINE == 0 { 0 } else { DEADLINE_SIZE };
        let (value, trailer) = rest.split_at(rest.len() - trailer_size);
        [name, value, trailer]
    }

    #[inline(always)]
    fn name_and_rest(&self) -> (&[u8], &[u8]) {
        match *self.0 {
            [tag, a, b, c, d, ref rest @ ..] if tag & LONG_NAME == LONG_NAME => {
                rest.split_at(u32::from_le_bytes([a, b, c, d]) as usize)
            }
            [tag, ref rest @ ..] => rest.split_at((tag & LONG_NAME).into()),
            [] => unreachable!("a record starts with its tag"),
        }
    }
}

impl Item for Record {
    #[inline(always)]
    fn key(&self) -> &[u8] {
        self.name_and_rest().0
    }

    #[inline]
    fn prefetch(&self) {
        self.0.prefetch();
    }

    #[inline]
    fn deadline(&self) -> Option<UnixMillis> {
        let &[a, b, c, d, e, f] = self.0.last_chunk().filter(|_| self.0[0] & HAS_DEADLINE != 0)?;
        Some(UnixMillis(i64::from_le_bytes([a, b, c, d, e, f, 0, 0])))
    }
}

impl Footprint for Table {
    fn heap_bytes(&self, samples: usize) -> usize {
        self.records.heap_bytes(samples)
    }

    fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        self.records.compact(progress, mover)
    }
}

impl Footprint for Record {
    fn heap_bytes(&self, samples: usize) -> usize {
        self.0.heap_bytes(samples)
    }

    fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        self.0.compact(progress, mover)
    }
}
