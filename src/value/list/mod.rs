//! Lists: one listpack inside the entry while it is within the limit of a node, and a [`Quicklist`]
//! beyond. A quicklist that shrinks to half of one node moves back in.

#[cfg(test)]
mod tests;

use std::iter;
use std::ops::Range;

use either::Either;
use ref_cast::RefCast;

use super::{Body, BodyMut, Entry, Form, Kind, Tuning, Typed, Value};
use crate::collections::quicklist::{NodeBytes, NodeLimit, Packing};
use crate::collections::{Element, End, Listpack, Quicklist, listpack};

const LISTPACK: Form = Form::new(0);

/// Empty elements weigh nothing against a limit in bytes, but a longer listpack has to be walked for its length.
const PACKED_LEN_MAX: usize = u16::MAX as usize - 1;

#[derive(RefCast)]
#[repr(transparent)]
pub struct List(Entry);

impl List {
    /// Moves into the entry if it is one node within the limit.
    pub fn from_nodes(key: &[u8], quicklist: Quicklist, tuning: &Tuning) -> Self {
        Self(match quicklist.as_listpack(tuning.list.limit) {
            Some(listpack) => Entry::packed(key, None, Kind::List, LISTPACK, listpack.as_bytes()),
            None => Entry::boxed(key, Kind::List, quicklist),
        })
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self.0.body::<Quicklist>() {
            Body::Packed(bytes) => Listpack::new(bytes).len(),
            Body::Large(quicklist) => quicklist.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The index from the front of an element that exists. A negative `index` counts from the back.
    #[inline]
    pub fn resolve(&self, index: i64) -> Option<usize> {
        let len = self.len();
        usize::try_from(if index < 0 { index + len as i64 } else { index }).ok().filter(|&index| index < len)
    }

    /// The indexes of the `count` elements nearest to `end`, or of all if there are fewer.
    #[inline]
    pub fn outermost(&self, end: End, count: usize) -> Range<usize> {
        let len = self.len();
        match end {
            End::Front => 0..len.min(count),
            End::Back => len.saturating_sub(count)..len,
        }
    }

    #[inline]
    pub fn peek(&self, end: End) -> Option<Element<'_>> {
        match (self.0.body::<Quicklist>(), end) {
            (Body::Packed(bytes), End::Front) => Listpack::new(bytes).iter().next(),
            (Body::Packed(bytes), End::Back) => Listpack::new(bytes).iter().next_back(),
            (Body::Large(quicklist), _) => quicklist.peek(end),
        }
    }

    /// Shows `visit` the elements at `indexes`, which must all exist, starting at the end `from`.
    #[inline]
    pub fn for_each(&self, indexes: Range<usize>, from: End, mut visit: impl FnMut(Element)) {
        self.find_map(indexes, from, |element| {
            visit(element);
            None::<()>
        });
    }

    /// Like [`for_each`](Self::for_each), until `visit` returns something.
    #[inline]
    pub fn find_map<T>(
        &self,
        indexes: Range<usize>,
        from: End,
        visit: impl FnMut(Element) -> Option<T>,
    ) -> Option<T> {
        let listpack = match self.0.body::<Quicklist>() {
            Body::Packed(bytes) => Listpack::new(bytes),
            Body::Large(quicklist) => return quicklist.find_map(indexes, from, visit),
        };
        let count = indexes.len();
        match from {
            End::Front => {
                listpack.range(listpack.seek(indexes.start)..listpack.end()).take(count).find_map(visit)
            }
            End::Back => {
                listpack.range(listpack.start()..listpack.seek(indexes.end)).rev().take(count).find_map(visit)
            }
        }
    }

    /// A packed list counts as one node.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeBytes<'_>> {
        match self.0.body::<Quicklist>() {
            Body::Packed(bytes) => Either::Left(iter::once(NodeBytes::Listpack(bytes))),
            Body::Large(quicklist) => Either::Right(quicklist.nodes()),
        }
    }

    /// The size of each node before compression, if the list has nodes.
    pub fn node_sizes(&self) -> Option<impl ExactSizeIterator<Item = usize>> {
        let Body::Large(quicklist) = self.0.body::<Quicklist>() else { return None };
        Some(quicklist.nodes().map(|node| match node {
            NodeBytes::Listpack(bytes) => bytes.len(),
            NodeBytes::Compressed { size, .. } => size,
        }))
    }

    /// Pushes each of `elements` in turn, and returns their number.
    #[inline]
    pub fn push(&mut self, end: End, elements: &[&[u8]], tuning: &Tuning) -> usize {
        self.make_room(elements, tuning);
        let each = elements.iter().map(|element| Element::Bytes(element));
        match (self.0.body_mut::<Quicklist>(), end) {
            (BodyMut::Large(quicklist), _) => {
                elements
                    .iter()
                    .for_each(|element| quicklist.push(end, element, packing_for(element, tuning)));
            }
            (BodyMut::Packed(payload), End::Back) => Listpack::new(payload).append(each),
            (BodyMut::Packed(payload), End::Front) => {
                let mut listpack = Listpack::new(payload);
                listpack.insert(listpack.start(), each.rev());
            }
        }
        elements.len()
    }

    /// Removes up to `count` elements from one end, and returns their number. `visit` sees them
    /// first, outermost first.
    #[inline]
    pub fn pop(&mut self, end: End, count: usize, tuning: &Tuning, mut visit: impl FnMut(Element)) -> usize {
        let popped = if count == 1
            && let BodyMut::Large(quicklist) = self.0.body_mut::<Quicklist>()
        {
            let popped = quicklist.peek(end).map(&mut visit).is_some();
            quicklist.pop(end, tuning.list);
            usize::from(popped)
        } else {
            let indexes = self.outermost(end, count);
            self.for_each(indexes.clone(), end, visit);
            self.remove(indexes, tuning)
        };
        self.pack_if_small(tuning);
        popped
    }

    /// Takes the element at one end of a list that is not empty, and pushes it at the end `to`.
    pub fn rotate(&mut self, from: End, to: End, tuning: &Tuning) {
        let element = self.peek(from).expect("the list is not empty").to_vec();
        self.remove(self.outermost(from, 1), tuning);
        self.push(to, &[&element], tuning);
        self.pack_if_small(tuning);
    }

    /// Puts `element` on one `side` of the first that equals `pivot`, if there is one.
    pub fn insert(&mut self, pivot: &[u8], side: End, element: &[u8], tuning: &Tuning) -> bool {
        self.make_room(&[element], tuning);
        let (pivot, mut indexes) = (Element::compact(pivot), 0..self.len());
        let found =
            self.find_map(indexes.clone(), End::Front, |other| indexes.next().filter(|_| other == pivot));
        let Some(index) = found else { return false };
        match self.0.body_mut::<Quicklist>() {
            BodyMut::Large(quicklist) => quicklist.insert(index, side, element, packing_for(element, tuning)),
            BodyMut::Packed(payload) => {
                let mut listpack = Listpack::new(payload);
                listpack
                    .insert(listpack.seek(index + usize::from(side == End::Back)), [Element::Bytes(element)]);
            }
        }
        true
    }

    /// Replaces the element at `index`, if there is one. A negative `index` counts from the back.
    pub fn set(&mut self, index: i64, element: &[u8], tuning: &Tuning) -> bool {
        self.make_room(&[element], tuning);
        let Some(index) = self.resolve(index) else { return false };
        match self.0.body_mut::<Quicklist>() {
            BodyMut::Large(quicklist) => quicklist.set(index, element, packing_for(element, tuning)),
            BodyMut::Packed(payload) => {
                let mut listpack = Listpack::new(payload);
                listpack.replace(listpack.seek(index), Element::Bytes(element));
            }
        }
        self.pack_if_small(tuning);
        true
    }

    /// Keeps the elements at `indexes`, which must all exist, and returns how many went.
    pub fn trim(&mut self, indexes: Range<usize>, tuning: &Tuning) -> usize {
        let removed = self.remove(indexes.end..self.len(), tuning) + self.remove(0..indexes.start, tuning);
        self.pack_if_small(tuning);
        removed
    }

    /// Removes up to `limit` elements equal to `needle`, those nearest to `from` first, and says how many.
    pub fn remove_matches(&mut self, needle: &[u8], from: End, limit: usize, tuning: &Tuning) -> usize {
        let removed = match self.0.body_mut::<Quicklist>() {
            BodyMut::Large(quicklist) => quicklist.remove_matches(needle, from, limit, tuning.list),
            BodyMut::Packed(payload) => Listpack::new(payload).remove_matches(needle, from, limit),
        };
        if removed > 0 {
            self.pack_if_small(tuning);
        }
        removed
    }

    fn remove(&mut self, indexes: Range<usize>, tuning: &Tuning) -> usize {
        match self.0.body_mut::<Quicklist>() {
            BodyMut::Large(quicklist) => quicklist.remove_range(indexes.clone(), tuning.list),
            BodyMut::Packed(payload) => {
                let mut listpack = Listpack::new(payload);
                listpack.remove(listpack.seek(indexes.start), indexes.len());
            }
        }
        indexes.len()
    }

    /// Becomes a quicklist if `elements` would take the listpack past its limit.
    #[inline]
    fn make_room(&mut self, elements: &[&[u8]], tuning: &Tuning) {
        if self.0.is_boxed() {
            return;
        }
        let listpack = Listpack::new(self.0.payload_mut());
        let size = listpack.as_bytes().len() + elements.iter().map(|element| element.len()).sum::<usize>();
        let len = listpack.len() + elements.len();
        if !tuning.list.limit.allows(len, size) || len > PACKED_LEN_MAX {
            let mut quicklist = Quicklist::default();
            quicklist.push_node(Listpack::new(listpack.as_bytes().to_vec()), tuning.list);
            self.0.set_large(quicklist);
        }
    }

    #[inline]
    fn pack_if_small(&mut self, tuning: &Tuning) {
        if let Body::Large(quicklist) = self.0.body::<Quicklist>()
            && let Some(listpack) = quicklist.as_listpack(tuning.list.limit.halved())
        {
            let bytes = listpack.as_bytes().to_vec();
            self.0.set_packed(LISTPACK, &bytes);
        }
    }
}

#[inline]
fn packing_for(element: &[u8], tuning: &Tuning) -> Packing {
    let fits_no_node = element.len() >= tuning.list_new_node_bytes;
    Packing { limit: if fits_no_node { NodeLimit::Bytes(0) } else { tuning.list.limit }, ..tuning.list }
}

impl Value for List {
    #[inline]
    fn size(&self) -> usize {
        self.len()
    }

    fn encoding(&self) -> &'static str {
        if self.0.is_boxed() { "quicklist" } else { "listpack" }
    }
}

impl Typed for List {
    const KIND: Kind = Kind::List;

    fn new(key: &[u8]) -> Self {
        Self(Entry::packed(key, None, Kind::List, LISTPACK, &listpack::EMPTY))
    }
}

impl From<List> for Entry {
    fn from(list: List) -> Self {
        list.0
    }
}
