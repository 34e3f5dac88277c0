//! A long list, as a deque of listpacks.
//!
//! One listpack would move all its bytes on every edit, and a node per element would be mostly
//! pointers. Nodes of a few kilobytes cost 40 bytes each, and lie side by side in a ring rather
//! than linked, so that counting through them to an index reads memory in order.
//!
//! ```text
//!  front                                                               back
//! | spare, listpack | listpack | LZF | LZF | ... | LZF | listpack | listpack, spare |
//!  \____ compression depth ___/                         \____ compression depth ___/
//! ```
//!
//! Only the two end nodes keep spare room, and they are never compressed. An element too long for
//! the limit has a node to itself.
//!
//! Nodes merge only after one was split. Clients can tell, because `OBJECT ENCODING` changes when a
//! list is down to one node.

mod edit;
mod gap;
mod limit;
mod node;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;

pub use limit::{NodeLimit, Packing};
use node::Node;
pub use node::NodeBytes;

use super::{Element, End, Listpack, listpack};
use crate::collections::footprint::{Footprint, Progress};
use crate::sys::Mover;

/// The longest element that a list can hold. A longer one panics, so callers check first.
pub const ELEMENT_BYTES_MAX: usize = listpack::BYTES_MAX - 32;

#[derive(Clone, Debug, Default)]
pub struct Quicklist {
    /// None is empty.
    nodes: VecDeque<Node>,
    len: usize,
}

impl Quicklist {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The element at one end.
    #[inline]
    pub fn peek(&self, end: End) -> Option<Element<'_>> {
        match end {
            End::Front => self.nodes.front()?.view().iter().next(),
            End::Back => self.nodes.back()?.view().iter().next_back(),
        }
    }

    /// Shows `visit` the elements at `indexes`, which must all exist, starting at the end `from`.
    /// They are lent one at a time, since a compressed node's exist only during the visit.
    /// It stops when `visit` returns something.
    #[inline]
    pub fn find_map<T>(
        &self,
        indexes: Range<usize>,
        from: End,
        mut visit: impl FnMut(Element<'_>) -> Option<T>,
    ) -> Option<T> {
        let mut wanted = indexes.len();
        if wanted == 0 {
            return None;
        }
        let (mut at, offset) = self.locate(if from == End::Front { indexes.start } else { indexes.end - 1 });
        let mut skipped = if from == End::Front { offset } else { self.nodes[at].len() - 1 - offset };
        loop {
            let (listpack, available) = (self.nodes[at].read(), self.nodes[at].len() - skipped);
            let mut elements = listpack.view().range(match from {
                End::Front => listpack.seek(skipped)..listpack.end(),
                End::Back => listpack.start()..listpack.seek(available),
            });
            // One loop for both directions, so that `visit` is inlined once.
            for _ in 0..wanted.min(available) {
                let element = if from == End::Front { elements.next() } else { elements.next_back() };
                if let Some(found) = visit(element?) {
                    return Some(found);
                }
            }
            if wanted <= available {
                return None;
            }
            (wanted, skipped) = (wanted - available, 0);
            at = if from == End::Front { at + 1 } else { at - 1 };
        }
    }

    /// The nodes from front to back.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeBytes<'_>> {
        self.nodes.iter().map(Node::bytes)
    }

    /// The whole list, if it is one node that is small enough to stand alone under `limit`.
    #[inline]
    pub fn as_listpack(&self, limit: NodeLimit) -> Option<Listpack<&[u8]>> {
        let node = self.nodes.front().filter(|_| self.nodes.len() == 1)?;
        let is_small = match (limit, self.peek(End::Front)?) {
            (NodeLimit::Bytes(most), _) => node.size() <= most,
            (_, Element::Bytes(text)) if limit.is_huge(text) => false,
            (NodeLimit::Entries(most), _) => node.len() <= most,
        };
        is_small.then(|| node.view())
    }

    /// Panics unless every invariant holds.
    pub fn verify(&self) {
        assert_eq!(self.len, self.nodes.iter().map(Node::len).sum());
        for (at, node) in self.nodes.iter().enumerate() {
            let listpack = node.read();
            listpack.verify();
            assert!(node.len() > 0 && node.len() == listpack.len());
            if self.depth_of(at) == 0 {
                assert!(matches!(node.bytes(), NodeBytes::Listpack(_)));
            } else {
                assert!(!node.is_loose());
            }
        }
    }

    /// The node that holds the element at `index`, and the element's offset in it.
    fn locate(&self, index: usize) -> (usize, usize) {
        fn count_off<'a>(
            nodes: impl Iterator<Item = (usize, &'a Node)>,
            mut skipped: usize,
        ) -> (usize, usize) {
            for (at, node) in nodes {
                match skipped.checked_sub(node.len()) {
                    Some(rest) => skipped = rest,
                    None => return (at, skipped),
                }
            }
            unreachable!("the nodes add up to the list's length")
        }
        assert!(index < self.len, "the index is within the list");
        let nodes = self.nodes.iter().enumerate();
        if index <= self.len / 2 {
            return count_off(nodes, index);
        }
        let (at, behind) = count_off(nodes.rev(), self.len - 1 - index);
        (at, self.nodes[at].len() - 1 - behind)
    }

    /// How many nodes lie between the one at `at` and the nearer end.
    fn depth_of(&self, at: usize) -> usize {
        at.min(self.nodes.len() - 1 - at)
    }
}

impl Footprint for Quicklist {
    fn heap_bytes(&self, samples: usize) -> usize {
        self.nodes.heap_bytes(samples)
    }

    fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        self.nodes.get_mut(progress.index())?.compact(Progress::default(), mover);
        Some(Progress::after(progress.index()))
    }
}
