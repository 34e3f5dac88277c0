//! Changing a list, and putting its nodes back in order afterwards.

use std::ops::Range;

use super::{Node, NodeLimit, Packing, Quicklist};
use crate::collections::{Element, End, Listpack};

/// The most nodes that one change adds: an element's own, and the second half of the node it split.
const ADDED_NODES_MAX: usize = 2;

impl Quicklist {
    #[inline]
    pub fn push(&mut self, end: End, element: &[u8], packing: Packing) {
        self.len += 1;
        if let Some(node) = self.end_node(end).filter(|node| node.accepts(element, packing.limit)) {
            return node.edit(|listpack| {
                let position = if end == End::Front { listpack.start() } else { listpack.end() };
                listpack.insert(position, [Element::Bytes(element)]);
            });
        }
        match end {
            End::Front => self.nodes.push_front(Node::single(element)),
            End::Back => self.nodes.push_back(Node::single(element)),
        }
        self.settle_ends(packing);
    }

    /// Drops the element at one end, if there is one. [`peek`](Self::peek) reads it first.
    #[inline]
    pub fn pop(&mut self, end: End, packing: Packing) {
        let Some(node) = self.end_node(end) else { return };
        if node.len() > 1 {
            node.edit(|listpack| {
                let position =
                    if end == End::Front { listpack.start() } else { listpack.before(listpack.end(), 1) };
                listpack.remove(position, 1);
            });
        } else {
            self.nodes.remove(if end == End::Front { 0 } else { self.nodes.len() - 1 });
            self.settle_ends(packing);
        }
        self.len -= 1;
    }

    /// Appends the elements of `listpack` as one node, whatever its size.
    pub fn push_node(&mut self, listpack: Listpack, packing: Packing) {
        if !listpack.is_empty() {
            self.len += listpack.len();
            self.nodes.push_back(Node::new(listpack));
            self.settle_ends(packing);
        }
    }

    /// Inserts `element` on one `side` of the element at `index`, which must exist.
    pub fn insert(&mut self, index: usize, side: End, element: &[u8], packing: Packing) {
        let (at, offset) = self.locate(index);
        let offset = offset + usize::from(side == End::Back);
        self.len += 1;
        if self.nodes[at].accepts(element, packing.limit) {
            self.nodes[at].insert(offset, element);
            return self.settle(at, packing);
        }
        if offset == 0 || offset == self.nodes[at].len() {
            self.insert_beside(at, side, element, packing.limit);
        } else {
            self.insert_splitting(at, offset, side, element, packing.limit);
        }
        self.settle_around(at, packing);
    }

    /// Replaces the element at `index`, which must exist.
    pub fn set(&mut self, index: usize, element: &[u8], packing: Packing) {
        let (at, offset) = self.locate(index);
        let node = &mut self.nodes[at];
        // A huge element's node goes with it, so that its successor can join the next node.
        if node.can_overgrow(element, packing.limit) && !node.is_one_huge_element(packing.limit) {
            node.edit(|listpack| listpack.replace(listpack.seek(offset), Element::Bytes(element)));
            self.settle(at, packing);
        } else {
            self.insert(index, End::Back, element, packing);
            self.remove_range(index..index + 1, packing);
        }
    }

    /// Removes the elements at `indexes`, which must all exist.
    pub fn remove_range(&mut self, indexes: Range<usize>, packing: Packing) {
        if indexes.is_empty() {
            return;
        }
        let ((first, start), (last, last_offset)) =
            (self.locate(indexes.start), self.locate(indexes.end - 1));
        self.len -= indexes.len();
        if first == last {
            self.remove_in_node(first, start..last_offset + 1);
        } else {
            self.remove_in_node(last, 0..last_offset + 1);
            self.nodes.drain(first + 1..last);
            self.remove_in_node(first, start..self.nodes[first].len());
        }
        self.settle_around(first, packing);
    }

    /// Removes up to `limit` elements equal to `needle`, those nearest to `from` first, and says how many.
    pub fn remove_matches(&mut self, needle: &[u8], from: End, limit: usize, packing: Packing) -> usize {
        let (mut removed, mut has_empty_nodes, count) = (0, false, self.nodes.len());
        for step in 0..count {
            if removed == limit {
                break;
            }
            let at = if from == End::Front { step } else { count - 1 - step };
            // Looking first spares a node without the needle from being compressed again.
            if self.nodes[at].read().find::<1>(needle).is_some() {
                removed +=
                    self.nodes[at].edit(|listpack| listpack.remove_matches(needle, from, limit - removed));
                has_empty_nodes |= self.nodes[at].len() == 0;
                self.settle(at, packing);
            }
        }
        if has_empty_nodes {
            self.nodes.retain(|node| node.len() > 0);
            self.settle_ends(packing);
        }
        self.len -= removed;
        removed
    }

    #[inline]
    fn end_node(&mut self, end: End) -> Option<&mut Node> {
        match end {
            End::Front => self.nodes.front_mut(),
            End::Back => self.nodes.back_mut(),
        }
    }

    /// Puts `element` just outside one `side` of the node at `at`.
    fn insert_beside(&mut self, at: usize, side: End, element: &[u8], limit: NodeLimit) {
        let neighbour = if side == End::Front { at.wrapping_sub(1) } else { at + 1 };
        match self.nodes.get_mut(neighbour).filter(|node| node.accepts(element, limit)) {
            Some(node) => node.insert(if side == End::Front { node.len() } else { 0 }, element),
            None => self.nodes.insert(at + usize::from(side == End::Back), Node::single(element)),
        }
    }

    /// Cuts the node at `at` in two, and gives `element` to the part on one `side` of the cut.
    fn insert_splitting(&mut self, at: usize, offset: usize, side: End, element: &[u8], limit: NodeLimit) {
        let rest = self.nodes[at].split_off(offset);
        self.nodes.insert(at + 1, rest);
        let (taker, offset, other) = if side == End::Front { (at, offset, at + 1) } else { (at + 1, 0, at) };
        if self.nodes[taker].can_overgrow(element, limit) {
            self.nodes[taker].insert(offset, element);
            self.merge_around(other, limit);
        } else {
            self.nodes.insert(at + 1, Node::single(element));
        }
    }

    fn remove_in_node(&mut self, at: usize, offsets: Range<usize>) {
        if offsets.len() == self.nodes[at].len() {
            self.nodes.remove(at);
        } else {
            self.nodes[at].edit(|listpack| listpack.remove(listpack.seek(offsets.start), offsets.len()));
        }
    }

    /// Merges what fits among the two nodes on each side of `at`, from the outside in.
    fn merge_around(&mut self, mut at: usize, limit: NodeLimit) {
        self.merge_with_next(at + 1, limit);
        for distance in [2, 1] {
            if at >= distance && self.merge_with_next(at - distance, limit) {
                at -= 1;
            }
        }
        self.merge_with_next(at, limit);
    }

    fn merge_with_next(&mut self, at: usize, limit: NodeLimit) -> bool {
        let fits = self.nodes.get(at + 1).is_some_and(|next| self.nodes[at].can_absorb(next, limit));
        if fits && let Some(next) = self.nodes.remove(at + 1) {
            self.nodes[at].absorb(&next);
        }
        fits
    }

    /// Gives the node at `at` the form that its place calls for.
    fn settle(&mut self, at: usize, packing: Packing) {
        let depth = self.depth_of(at);
        let node = &mut self.nodes[at];
        if depth < packing.compress_depth.max(1) {
            node.open();
        } else if packing.compress_depth > 0 {
            node.compress();
        }
        if depth > 0 {
            node.tighten();
        }
    }

    /// Settles every node that a split or merge at `at` can have reached.
    fn settle_around(&mut self, at: usize, packing: Packing) {
        for at in at.saturating_sub(2)..self.nodes.len().min(at + ADDED_NODES_MAX + 2) {
            self.settle(at, packing);
        }
        self.settle_ends(packing);
    }

    /// Settles the nodes that a change in their number has moved across the compression depth.
    fn settle_ends(&mut self, packing: Packing) {
        let count = self.nodes.len();
        for depth in 0..count.div_ceil(2).min(packing.compress_depth.max(1) + ADDED_NODES_MAX) {
            self.settle(depth, packing);
            self.settle(count - 1 - depth, packing);
        }
        if count < self.nodes.capacity() / 4 {
            self.nodes.shrink_to(2 * count);
        }
    }
}
