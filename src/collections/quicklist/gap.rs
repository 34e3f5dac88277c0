//! Bytes with spare room at both ends.
//!
//! ```text
//! | spare | bytes ... | spare |
//!         ^ start     ^ the vector's length
//! ```

use std::ops::Range;

use crate::collections::Buffer;
use crate::collections::footprint::{Footprint, Progress, array_bytes};
use crate::sys::Mover;
use crate::sys::size_class;

/// A buffer that moves the shorter side of an edit. At either end of a listpack, that is only its
/// header or its terminator.
#[derive(Debug)]
pub struct Gapped {
    bytes: Vec<u8>,
    start: usize,
}

impl Gapped {
    /// Whether an exact copy would take less from the allocator.
    pub fn is_loose(&self) -> bool {
        self.bytes.capacity() > size_class(self.as_ref().len())
    }

    /// Moves to an allocation with `growth` spare bytes and more, in front or behind.
    #[cold]
    fn make_room(&mut self, growth: usize, in_front: bool) {
        let len = self.as_ref().len();
        // Room in proportion to the length keeps the cost of these copies constant per byte pushed.
        let capacity = size_class(len + growth + len / 16);
        // The other end keeps a share of what it had, or pushes at alternate ends would copy every time.
        let share = (capacity - len - growth) / 2;
        let start =
            if in_front { capacity - len - self.room_behind().min(share) } else { self.start.min(share) };
        let mut bytes = Vec::with_capacity(capacity);
        bytes.resize(start, 0);
        bytes.extend_from_slice(self.as_ref());
        *self = Self { bytes, start };
    }

    #[inline]
    fn room_behind(&self) -> usize {
        self.bytes.capacity() - self.bytes.len()
    }
}

impl Buffer for Gapped {
    #[inline]
    fn splice(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        let growth = len.saturating_sub(range.len());
        let behind = self.as_ref().len() - range.end;
        let in_front = range.start < behind;
        if growth > if in_front { self.start } else { self.room_behind() } {
            self.make_room(growth, in_front);
        }
        if !in_front {
            return Buffer::splice(&mut self.bytes, self.start + range.start..self.start + range.end, len);
        }
        let start = self.start + range.len() - len;
        self.bytes.copy_within(self.start..self.start + range.start, start);
        self.start = start;
        &mut self.bytes[start + range.start..][..len]
    }
}

impl From<Vec<u8>> for Gapped {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, start: 0 }
    }
}

impl Clone for Gapped {
    fn clone(&self) -> Self {
        self.as_ref().to_vec().into()
    }
}

impl AsRef<[u8]> for Gapped {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

impl AsMut<[u8]> for Gapped {
    #[inline]
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..]
    }
}

impl Footprint for Gapped {
    fn heap_bytes(&self, _: usize) -> usize {
        array_bytes::<u8>(self.bytes.capacity())
    }

    fn compact(&mut self, _: Progress, mover: &mut Mover) -> Option<Progress> {
        mover.renew(&mut self.bytes);
        None
    }
}
