//! How much memory a structure holds, estimated from a few of its parts, and packing it closer.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::sys::{Mover, size_class};

pub trait Footprint {
    /// The bytes that it has allocated, not counting itself. Wherever it has many parts, `samples`
    /// of them are measured and the rest taken to be alike.
    fn heap_bytes(&self, samples: usize) -> usize;

    /// Moves a few of its stray blocks, and says where to go on if it has more to look at.
    fn compact(&mut self, _progress: Progress, _mover: &mut Mover) -> Option<Progress> {
        None
    }
}

/// How far compacting has come within one structure. Any value is valid for any structure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress(pub u128);

impl Progress {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn after(index: usize) -> Self {
        Self(index as u128 + 1)
    }
}

/// What the allocator sets aside for `count` of `T` side by side.
pub fn array_bytes<T>(count: usize) -> usize {
    if count == 0 { 0 } else { size_class(count * size_of::<T>()) }
}

/// The sum of `sizes`, judging by the first `samples`.
pub fn extrapolated(sizes: impl ExactSizeIterator<Item = usize>, samples: usize) -> usize {
    let (count, measured) = (sizes.len(), sizes.len().min(samples).max(1));
    (sizes.take(samples).sum::<usize>() as u128 * count as u128 / measured as u128) as usize
}

/// A node of the standard B-tree has room for eleven, and is about two thirds full.
pub fn tree_bytes<K, V>(tree_len: usize) -> usize {
    tree_len.div_ceil(7) * size_class(11 * (size_of::<K>() + size_of::<V>()) + 16)
}

impl<T: Footprint> Footprint for Vec<T> {
    fn heap_bytes(&self, samples: usize) -> usize {
        array_bytes::<T>(self.capacity())
            + extrapolated(self.iter().map(|item| item.heap_bytes(samples)), samples)
    }
}

impl<T: Footprint> Footprint for VecDeque<T> {
    fn heap_bytes(&self, samples: usize) -> usize {
        array_bytes::<T>(self.capacity())
            + extrapolated(self.iter().map(|item| item.heap_bytes(samples)), samples)
    }
}

/// Whatever the keys point to is left out.
impl<K, V: Footprint> Footprint for BTreeMap<K, V> {
    fn heap_bytes(&self, samples: usize) -> usize {
        tree_bytes::<K, V>(self.len())
            + extrapolated(self.values().map(|value| value.heap_bytes(samples)), samples)
    }
}

impl<K> Footprint for BTreeSet<K> {
    fn heap_bytes(&self, _: usize) -> usize {
        tree_bytes::<K, ()>(self.len())
    }
}
