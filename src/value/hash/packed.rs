//! A small hash as one listpack, laid out as in RDB files.
//!
//! ```text
//! pairs     | name | value | name | value | ...                 in the order of arrival
//! triples   | name | value | deadline | name | value | 0 | ...   earliest first; 0, for none, last
//! ```

use rand::{Rng, RngExt};

use super::{Field, Lifetime};
use crate::collections::listpack::{self, Position};
use crate::collections::{Buffer, Digits, Element, Listpack};
use crate::sys::UnixMillis;

const NO_DEADLINE: i64 = 0;

/// The number is that of the elements in a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Pairs = 2,
    Triples = 3,
}

#[derive(Clone, Copy)]
pub struct Packed<B> {
    listpack: Listpack<B>,
    layout: Layout,
}

impl<B: AsRef<[u8]>> Packed<B> {
    #[inline]
    pub fn new(bytes: B, layout: Layout) -> Self {
        Self { listpack: Listpack::new(bytes), layout }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self.layout {
            Layout::Pairs => self.listpack.len() / 2,
            Layout::Triples => self.listpack.len() / 3,
        }
    }

    #[inline]
    pub fn earliest_deadline(&self) -> Option<UnixMillis> {
        if self.layout == Layout::Pairs { None } else { self.view().first_deadline() }
    }

    #[inline]
    fn view(&self) -> Packed<&[u8]> {
        Packed { listpack: self.listpack.view(), layout: self.layout }
    }

    #[inline]
    fn find(&self, name: &[u8]) -> Option<Position> {
        match self.layout {
            Layout::Pairs => self.listpack.find::<2>(name),
            Layout::Triples => self.listpack.find::<3>(name),
        }
    }
}

impl<'a> Packed<&'a [u8]> {
    #[inline(always)]
    pub fn get(self, name: &[u8]) -> Option<Field<'a>> {
        self.iter_from(self.find(name)?).next()
    }

    #[inline]
    pub fn iter(self) -> Iter<'a> {
        self.iter_from(self.listpack.start())
    }

    pub fn random(self, rng: &mut impl Rng) -> Field<'a> {
        let position = self.listpack.seek(rng.random_range(0..self.len()) * self.layout as usize);
        self.iter_from(position).next().expect("a field starts there")
    }

    #[inline(never)]
    fn first_deadline(self) -> Option<UnixMillis> {
        self.iter().next()?.deadline
    }

    #[inline(always)]
    fn iter_from(self, position: Position) -> Iter<'a> {
        Iter { elements: self.listpack.range(position..self.listpack.end()), layout: self.layout }
    }
}

impl<B: Buffer> Packed<B> {
    /// Returns whether the field is new. Only triples can be given a deadline.
    #[inline]
    pub fn set(&mut self, name: &[u8], value: &[u8], lifetime: Lifetime) -> bool {
        let found = self.find(name);
        if let Some(position) = found {
            let old = || self.view().iter_from(position).next().and_then(|field| field.deadline);
            if lifetime == Lifetime::Unchanged || lifetime == Lifetime::Endless && old().is_none() {
                self.listpack.replace(self.listpack.after(position, 1), Element::Bytes(value));
                return false;
            }
            self.listpack.remove(position, self.layout as usize);
        }
        let (name, value) = (Element::Bytes(name), Element::Bytes(value));
        self.insert(Field { name, value, deadline: lifetime.deadline(None) });
        found.is_none()
    }

    pub fn set_deadline(&mut self, name: &[u8], deadline: Option<UnixMillis>) {
        if let Some(value) = self.view().get(name).map(|field| field.value.to_vec()) {
            self.set(name, &value, Lifetime::until(deadline));
        }
    }

    pub fn remove(&mut self, name: &[u8]) -> bool {
        self.find(name).map(|position| self.listpack.remove(position, self.layout as usize)).is_some()
    }

    pub fn sweep(&mut self, time: UnixMillis, steps: usize, mut visit: impl FnMut(&[u8])) {
        let due =
            self.view().iter().take(steps).take_while(|field| field.deadline.is_some_and(|at| at <= time));
        let count = due.inspect(|field| visit(field.name.text(&mut Digits::new()))).count();
        self.listpack.remove(self.listpack.start(), count * self.layout as usize);
    }

    #[inline]
    fn insert(&mut self, field: Field) {
        let mut position = self.listpack.end();
        if let Some(deadline) = field.deadline {
            assert!(self.layout == Layout::Triples, "pairs have no place for a deadline");
            let mut triples = self.listpack.view().iter().groups();
            let later =
                triples.find(|(_, [_, _, other])| read_deadline(*other).is_none_or(|at| at >= deadline));
            position = later.map_or(position, |(position, _)| position);
        }
        self.listpack.insert(position, field.as_triple().into_iter().take(self.layout as usize));
    }
}

impl<'a> Field<'a> {
    pub(super) fn as_triple(self) -> [Element<'a>; 3] {
        [self.name, self.value, Element::Integer(self.deadline.map_or(NO_DEADLINE, |deadline| deadline.0))]
    }
}

#[inline]
fn read_deadline(element: Element) -> Option<UnixMillis> {
    match element {
        Element::Integer(NO_DEADLINE) | Element::Bytes(_) => None,
        Element::Integer(millis) => Some(UnixMillis(millis)),
    }
}

pub struct Iter<'a> {
    elements: listpack::Iter<'a>,
    layout: Layout,
}

impl<'a> Iterator for Iter<'a> {
    type Item = Field<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Field<'a>> {
        let (name, value) = (self.elements.next()?, self.elements.next()?);
        let deadline =
            if self.layout == Layout::Triples { read_deadline(self.elements.next()?) } else { None };
        Some(Field { name, value, deadline })
    }
}
