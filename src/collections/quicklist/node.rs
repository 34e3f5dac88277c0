//! One listpack of a list, open or compressed.

use std::borrow::Cow;

use super::NodeLimit;
use super::gap::Gapped;
use crate::collections::footprint::{Footprint, Progress, array_bytes};
use crate::collections::{Element, Listpack, listpack, lzf};
use crate::sys::Mover;

/// What an element is taken to add to a node beyond its text.
const ENTRY_OVERHEAD: usize = 8;

/// An edit in the middle of a node may take it past its limit in bytes, but not once it has this many.
const OVERGROWN_BYTES: usize = 128 << 10;

/// Compression is not tried on less, nor kept for a smaller saving.
const COMPRESSED_FROM_BYTES: usize = 48;
const SAVING_MIN: usize = 8;

#[derive(Clone, Debug)]
pub struct Node {
    body: Body,
    len: u32,
    /// Compression was tried on these very bytes, and did not pay.
    is_incompressible: bool,
}

#[derive(Clone, Debug)]
enum Body {
    Open(Listpack<Gapped>),
    Compressed { lzf: Box<[u8]>, size: usize },
}

/// A node as it lies in memory.
#[derive(Clone, Copy, Debug)]
pub enum NodeBytes<'a> {
    Listpack(&'a [u8]),
    /// A listpack of `size` bytes.
    Compressed {
        lzf: &'a [u8],
        size: usize,
    },
}

impl Node {
    pub fn new(listpack: Listpack) -> Self {
        Self { len: listpack.len() as u32, body: Body::open(listpack.into_inner()), is_incompressible: false }
    }

    pub fn single(element: &[u8]) -> Self {
        let mut listpack = Listpack::default();
        listpack.append([Element::Bytes(element)]);
        Self::new(listpack)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// The size of the listpack, uncompressed.
    #[inline]
    pub fn size(&self) -> usize {
        match self.bytes() {
            NodeBytes::Listpack(bytes) => bytes.len(),
            NodeBytes::Compressed { size, .. } => size,
        }
    }

    #[inline]
    pub fn bytes(&self) -> NodeBytes<'_> {
        match &self.body {
            Body::Open(listpack) => NodeBytes::Listpack(listpack.as_bytes()),
            Body::Compressed { lzf, size } => NodeBytes::Compressed { lzf, size: *size },
        }
    }

    #[inline]
    pub fn accepts(&self, element: &[u8], limit: NodeLimit) -> bool {
        limit.allows(self.len() + 1, self.size() + element.len() + ENTRY_OVERHEAD)
    }

    pub fn can_overgrow(&self, element: &[u8], limit: NodeLimit) -> bool {
        !limit.is_huge(element) && self.size() < OVERGROWN_BYTES
    }

    pub fn is_one_huge_element(&self, limit: NodeLimit) -> bool {
        self.len == 1
            && matches!(self.read().view().iter().next(), Some(Element::Bytes(text)) if limit.is_huge(text))
    }

    pub fn can_absorb(&self, next: &Self, limit: NodeLimit) -> bool {
        limit.allows(self.len() + next.len(), self.size() + next.size() - listpack::EMPTY.len())
    }

    /// The listpack of a node at an end of its list.
    #[inline]
    pub fn view(&self) -> Listpack<&[u8]> {
        let Body::Open(listpack) = &self.body else { unreachable!("the end nodes are never compressed") };
        listpack.view()
    }

    #[inline]
    pub fn read(&self) -> Listpack<Cow<'_, [u8]>> {
        Listpack::new(match self.bytes() {
            NodeBytes::Listpack(bytes) => Cow::Borrowed(bytes),
            NodeBytes::Compressed { lzf, size } => Cow::Owned(expand(lzf, size)),
        })
    }

    /// Changes the listpack, and leaves it open.
    #[inline]
    pub fn edit<T>(&mut self, change: impl FnOnce(&mut Listpack<Gapped>) -> T) -> T {
        let listpack = self.open();
        let outcome = change(listpack);
        self.len = listpack.len() as u32;
        self.is_incompressible = false;
        outcome
    }

    pub fn insert(&mut self, offset: usize, element: &[u8]) {
        self.edit(|listpack| listpack.insert(listpack.seek(offset), [Element::Bytes(element)]));
    }

    /// Moves the elements from `offset` on to a new node.
    pub fn split_off(&mut self, offset: usize) -> Self {
        self.edit(|listpack| {
            let (mut rest, positions) = (Listpack::default(), listpack.seek(offset)..listpack.end());
            rest.append_from(listpack.view(), positions.clone());
            listpack.remove_range(positions);
            Self::new(rest)
        })
    }

    pub fn absorb(&mut self, next: &Self) {
        let next = next.read();
        self.edit(|listpack| listpack.append_from(next.view(), next.start()..next.end()));
    }

    #[inline]
    pub fn open(&mut self) -> &mut Listpack<Gapped> {
        if let Body::Compressed { lzf, size } = &self.body {
            self.body = Body::open(expand(lzf, *size));
        }
        let Body::Open(listpack) = &mut self.body else { unreachable!("the node was just opened") };
        listpack
    }

    pub fn compress(&mut self) {
        let NodeBytes::Listpack(bytes) = self.bytes() else { return };
        let size = bytes.len();
        if self.is_incompressible || size < COMPRESSED_FROM_BYTES {
            return;
        }
        let mut output = vec![0; size - SAVING_MIN];
        match lzf::compress(bytes, &mut output) {
            Some(len) => self.body = Body::Compressed { lzf: output[..len].into(), size },
            None => self.is_incompressible = true,
        }
    }

    pub fn is_loose(&self) -> bool {
        matches!(&self.body, Body::Open(listpack) if listpack.buffer().is_loose())
    }

    /// Gives up the spare room.
    pub fn tighten(&mut self) {
        if self.is_loose() {
            self.body = self.body.clone();
        }
    }
}

impl Body {
    fn open(listpack: Vec<u8>) -> Self {
        Self::Open(Listpack::new(listpack.into()))
    }
}

#[cold]
fn expand(compressed: &[u8], size: usize) -> Vec<u8> {
    lzf::decompress(compressed, size).expect("a node decompresses to what it was")
}

impl Footprint for Node {
    fn heap_bytes(&self, samples: usize) -> usize {
        match &self.body {
            Body::Open(listpack) => listpack.heap_bytes(samples),
            Body::Compressed { lzf, .. } => array_bytes::<u8>(lzf.len()),
        }
    }

    fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        match &mut self.body {
            Body::Open(listpack) => _ = listpack.compact(progress, mover),
            Body::Compressed { lzf, .. } => mover.renew_slice(lzf),
        }
        None
    }
}
