//! A run of consecutive entries in one listpack.
//!
//! Neighbouring entries mostly have the same field names and nearly the same id. So a node keeps
//! the names of its first entry once, and each id as its distance from that entry's, the *base*.
//!
//! ```text
//! node      | live | dead | n | name 1 .. name n | 0 | record | record | ...
//!
//! record    | flags | millis | sequence | value 1 .. value n               | span |   the node's names
//!           | flags | millis | sequence | m | name 1 | value 1 .. value m  | span |   names of its own
//! ```
//!
//! `span` counts the record's other elements, so that records can be read backwards. A deleted entry
//! is only flagged as dead, and its bytes go with the node. The layout is the one in RDB files.

use std::iter;
use std::ops::{ControlFlow, Range};

use super::Id;
use crate::collections::footprint::{Footprint, Progress, array_bytes};
use crate::collections::listpack::{self, Iter, Position};
use crate::collections::{Buffer, Element, Listpack};
use crate::sys::Mover;

const DEAD: i64 = 1;
const SHARES_NAMES: i64 = 2;

/// The flags and the two halves of the id.
const RECORD_HEAD: usize = 3;

/// Names and values, as a client sends them.
pub type Pairs<'a> = &'a [[&'a [u8]; 2]];

#[derive(Clone)]
pub struct Node(Listpack<Room>);

impl Node {
    /// A node with no records, the names of `pairs`, and room for `capacity` bytes.
    pub fn new(pairs: Pairs, capacity: usize) -> Self {
        let mut listpack = Listpack::new(Room::new(capacity));
        listpack.append([0, 0, pairs.len()].map(count));
        listpack.append(pairs.iter().map(|[name, _]| Element::Bytes(name)));
        listpack.append([count(0)]);
        Self(listpack)
    }

    /// Checks that a listpack from elsewhere is laid out as a node. The order of its ids is not checked.
    pub fn validate(base: Id, listpack: Listpack) -> Option<Self> {
        let mut elements = listpack.view().iter();
        let [live, dead, name_count] = [(); 3].map(|()| take_count(&mut elements));
        skip(&mut elements, name_count?)?;
        take_count(&mut elements).filter(|&end| end == 0)?;
        let mut counts = [0, 0];
        while !elements.remaining().is_empty() {
            counts[usize::from(skip_record(&mut elements, name_count?)? & DEAD != 0)] += 1;
        }
        let node = Self(Listpack::new(Room(listpack.into_inner().into())));
        (counts == [live?, dead?] && node.records(base).next()?.id == base).then_some(node)
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// How many records are live, and how many are dead.
    #[inline]
    pub fn counts(&self) -> [usize; 2] {
        let mut elements = self.0.view().iter();
        [(); 2].map(|()| take_number(&mut elements) as usize)
    }

    /// Gives up the spare room.
    pub fn seal(&mut self) {
        let mut room = std::mem::replace(&mut self.0, Listpack::new(Room(Box::default()))).into_inner();
        room.set_capacity(room.len());
        self.0 = Listpack::new(room);
    }

    #[inline]
    pub fn push(&mut self, base: Id, id: Id, pairs: Pairs) {
        let mut header = self.0.view().iter();
        let [live, _, name_count] = [(); 3].map(|()| take_number(&mut header) as usize);
        let shares_names = name_count == pairs.len()
            && pairs.iter().zip(header).all(|([given, _], stored)| Element::Bytes(given) == stored);
        let [millis, sequence] =
            [id.millis.wrapping_sub(base.millis), id.sequence.wrapping_sub(base.sequence)]
                .map(|distance| Element::Integer(distance as i64));
        if shares_names {
            self.0.append([Element::Integer(SHARES_NAMES), millis, sequence]);
            self.0.append(pairs.iter().map(|[_, value]| Element::Bytes(value)));
            self.0.append([count(RECORD_HEAD + pairs.len())]);
        } else {
            self.0.append([Element::Integer(0), millis, sequence, count(pairs.len())]);
            self.0.append(pairs.as_flattened().iter().map(|text| Element::Bytes(text)));
            self.0.append([count(RECORD_HEAD + 1 + 2 * pairs.len())]);
        }
        self.0.replace(self.0.start(), count(live + 1));
    }

    /// Every record, the dead included.
    #[inline]
    pub fn records(&self, base: Id) -> Records<'_> {
        let listpack = self.0.view();
        let mut header = listpack.range(listpack.after(listpack.start(), 2)..listpack.end());
        let name_count = take_number(&mut header) as usize;
        let names = header.remaining().start;
        let rest = listpack.after(names, name_count + 1)..listpack.end();
        Records { listpack, layout: Layout { base, names, name_count }, rest }
    }

    /// Shows `judge` the records in order until it breaks, and flags the live ones for which it says
    /// true as dead. Returns how many those were.
    pub fn kill(&mut self, base: Id, mut judge: impl FnMut(&Record) -> ControlFlow<(), bool>) -> usize {
        let Records { layout, rest: Range { start: mut at, end }, .. } = self.records(base);
        let mut killed = 0;
        while at < end {
            let (record, next) = layout.read(self.0.view(), at);
            let ControlFlow::Continue(is_doomed) = judge(&record) else { break };
            if is_doomed && record.is_live() {
                // Flags always take one byte, so no position moves.
                let flags = record.flags | DEAD;
                self.0.replace(at, Element::Integer(flags));
                killed += 1;
            }
            at = next;
        }
        if killed > 0 {
            let [live, dead] = self.counts();
            self.0.splice(self.0.span(0..2), [live - killed, dead + killed].map(count));
        }
        killed
    }

    pub fn verify(&self, base: Id) {
        self.0.verify();
        let live = self.records(base).filter(Record::is_live).count();
        assert_eq!(self.counts(), [live, self.records(base).count() - live]);
        assert_eq!(self.records(base).next().map(|record| record.id), Some(base));
        let mut backwards: Vec<_> = self.records(base).rev().map(|record| record.id).collect();
        backwards.reverse();
        assert!(self.records(base).map(|record| record.id).eq(backwards));
    }
}

#[inline(always)]
fn count(number: usize) -> Element<'static> {
    Element::Integer(number as i64)
}

#[inline(always)]
fn take_number(elements: &mut Iter) -> i64 {
    elements.next().and_then(Element::integer).expect("a node has a number here")
}

fn take_count(elements: &mut Iter) -> Option<usize> {
    elements.next()?.integer()?.try_into().ok()
}

fn skip(elements: &mut Iter, count: usize) -> Option<()> {
    (0..count).try_for_each(|_| elements.next().map(drop))
}

/// Passes a record if it is well formed, and returns its flags.
fn skip_record(elements: &mut Iter, name_count: usize) -> Option<i64> {
    let [flags, _, _] =
        [elements.next()?.integer()?, elements.next()?.integer()?, elements.next()?.integer()?];
    let (head, stored) = match flags & !DEAD {
        SHARES_NAMES => (RECORD_HEAD, name_count),
        0 => (RECORD_HEAD + 1, take_count(elements)?.checked_mul(2)?),
        _ => return None,
    };
    skip(elements, stored)?;
    (take_count(elements)? == head + stored).then_some(flags)
}

/// One entry, as it is stored.
#[derive(Clone)]
pub struct Record<'a> {
    pub id: Id,
    pub fields: Fields<'a>,
    flags: i64,
}

impl Record<'_> {
    #[inline]
    pub(super) fn is_live(&self) -> bool {
        self.flags & DEAD == 0
    }
}

/// The names and values of an entry.
#[derive(Clone)]
pub struct Fields<'a> {
    /// The node's names, if the record has none of its own.
    names: Option<Iter<'a>>,
    elements: Iter<'a>,
    left: usize,
}

impl<'a> Iterator for Fields<'a> {
    type Item = [Element<'a>; 2];

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        let name = self.names.as_mut().unwrap_or(&mut self.elements).next()?;
        Some([name, self.elements.next()?])
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Fields<'_> {}

/// What the records of one node have in common.
#[derive(Clone, Copy)]
struct Layout {
    base: Id,
    names: Position,
    name_count: usize,
}

impl Layout {
    /// The record that starts at `at`, and where the next one starts.
    #[inline(always)]
    fn read(self, listpack: Listpack<&[u8]>, at: Position) -> (Record<'_>, Position) {
        let mut elements = listpack.range(at..listpack.end());
        let flags = take_number(&mut elements);
        let millis = self.base.millis.wrapping_add_signed(take_number(&mut elements));
        let sequence = self.base.sequence.wrapping_add_signed(take_number(&mut elements));
        let names = (flags & SHARES_NAMES != 0).then(|| listpack.range(self.names..at));
        let left = if names.is_some() { self.name_count } else { take_number(&mut elements) as usize };
        let stored = if names.is_some() { left } else { 2 * left };
        let next = listpack.after(elements.remaining().start, stored + 1);
        (Record { id: Id::new(millis, sequence), fields: Fields { names, elements, left }, flags }, next)
    }
}

pub struct Records<'a> {
    listpack: Listpack<&'a [u8]>,
    layout: Layout,
    rest: Range<Position>,
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Record<'a>> {
        if self.rest.is_empty() {
            return None;
        }
        let record;
        (record, self.rest.start) = self.layout.read(self.listpack, self.rest.start);
        Some(record)
    }
}

impl DoubleEndedIterator for Records<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        let (span_at, span) = self.listpack.range(self.rest.clone()).with_positions().next_back()?;
        self.rest.end = self.listpack.before(span_at, span.integer()? as usize);
        Some(self.layout.read(self.listpack, self.rest.end).0)
    }
}

/// A listpack's bytes and the spare room after them. A listpack starts with its own size, which
/// saves each node the third word of a vector.
#[derive(Clone)]
struct Room(Box<[u8]>);

impl Room {
    fn new(capacity: usize) -> Self {
        let spare = capacity.saturating_sub(listpack::EMPTY.len());
        Self(listpack::EMPTY.into_iter().chain(iter::repeat_n(0, spare)).collect())
    }

    #[inline(always)]
    fn len(&self) -> usize {
        u32::from_le_bytes(*self.0.first_chunk().expect("a listpack has a header")) as usize
    }

    #[cold]
    fn set_capacity(&mut self, capacity: usize) {
        let mut bytes = std::mem::take(&mut self.0).into_vec();
        bytes.reserve_exact(capacity.saturating_sub(bytes.len()));
        bytes.resize(capacity, 0);
        self.0 = bytes.into_boxed_slice();
    }
}

impl AsRef<[u8]> for Room {
    #[inline(always)]
    fn as_ref(&self) -> &[u8] {
        &self.0[..self.len()]
    }
}

impl AsMut<[u8]> for Room {
    #[inline(always)]
    fn as_mut(&mut self) -> &mut [u8] {
        let len = self.len();
        &mut self.0[..len]
    }
}

impl Buffer for Room {
    #[inline(always)]
    fn splice(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        let old_len = self.len();
        let new_len = old_len - range.len() + len;
        if new_len > self.0.len() {
            self.set_capacity(new_len + new_len / 4);
        }
        match self.0[range.end..old_len] {
            // An append moves only the terminator, which is not worth a call to `memmove`.
            [terminator] => self.0[new_len - 1] = terminator,
            _ => self.0.copy_within(range.end..old_len, range.start + len),
        }
        let size = u32::try_from(new_len).expect("a node is closed long before 4 GiB");
        self.0[..size_of::<u32>()].copy_from_slice(&size.to_le_bytes());
        &mut self.0[range.start..][..len]
    }
}

impl Footprint for Node {
    fn heap_bytes(&self, samples: usize) -> usize {
        self.0.heap_bytes(samples)
    }

    fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        self.0.compact(progress, mover)
    }
}

impl Footprint for Room {
    fn heap_bytes(&self, _: usize) -> usize {
        array_bytes::<u8>(self.0.len())
    }

    fn compact(&mut self, _: Progress, mover: &mut Mover) -> Option<Progress> {
        mover.renew_slice(&mut self.0);
        None
    }
}
