//! Bytes of a fixed length behind a six-byte pointer: what a table's members are made of.
//!
//! A `Box<[u8]>` takes 16 bytes in its table. A blob keeps its length with its bytes, where it
//! usually takes one:
//!
//! ```text
//! short   | len | bytes ...
//! long    | 255 | len: u64 | bytes ...
//! ```

#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};
use std::{fmt, slice};

use crate::collections::footprint::{Footprint, Progress, array_bytes};
use crate::sys::{Address, Mover, prefetch};

const LONG: u8 = u8::MAX;
const LONG_HEADER: usize = 1 + size_of::<usize>();

pub struct Blob(Address);

impl Blob {
    /// The concatenation of `parts`.
    #[inline]
    pub fn new(parts: &[&[u8]]) -> Self {
        let len: usize = parts.iter().map(|part| part.len()).sum();
        let header = if len < usize::from(LONG) { 1 } else { LONG_HEADER };
        let address = Address::allocate(header + len);
        // SAFETY: the new block has room for the header and for every part, and overlaps none of them.
        unsafe {
            let start = address.get();
            start.write(u8::try_from(len).unwrap_or(LONG));
            if header == LONG_HEADER {
                start.add(1).cast::<usize>().write_unaligned(len);
            }
            let mut end = start.add(header);
            for part in parts {
                end.copy_from_nonoverlapping(part.as_ptr(), part.len());
                end = end.add(part.len());
            }
        }
        Self(address)
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch(self.0.get());
    }

    pub fn is_stray(&self, mover: &mut Mover) -> bool {
        // SAFETY: the block lives as long as `self`.
        unsafe { mover.is_stray(self.0.get()) }
    }

    /// The sizes of the header and of the bytes after it.
    #[inline]
    fn extent(&self) -> (usize, usize) {
        // SAFETY: `new` wrote the first byte, and the full length after it if that byte is `LONG`.
        unsafe {
            match self.0.get().read() {
                LONG => (LONG_HEADER, self.0.get().add(1).cast::<usize>().read_unaligned()),
                len => (1, usize::from(len)),
            }
        }
    }
}

impl Deref for Blob {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        let (header, len) = self.extent();
        // SAFETY: `new` initialised these bytes, and they live as long as `self`.
        unsafe { slice::from_raw_parts(self.0.get().add(header), len) }
    }
}

impl DerefMut for Blob {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        let (header, len) = self.extent();
        // SAFETY: as for `deref`, and `self` is the block's only owner.
        unsafe { slice::from_raw_parts_mut(self.0.get().add(header), len) }
    }
}

impl Drop for Blob {
    #[inline]
    fn drop(&mut self) {
        let (header, len) = self.extent();
        // SAFETY: `new` allocated the block with this size, and `self` is its only owner.
        unsafe { self.0.free(header + len) }
    }
}

impl Clone for Blob {
    fn clone(&self) -> Self {
        Self::new(&[self])
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "\"{}\"", self.escape_ascii())
    }
}

impl Footprint for Blob {
    fn heap_bytes(&self, _: usize) -> usize {
        let (header, len) = self.extent();
        array_bytes::<u8>(header + len)
    }

    fn compact(&mut self, _: Progress, mover: &mut Mover) -> Option<Progress> {
        if self.is_stray(mover) {
            *self = self.clone();
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::Blob;

    #[test]
    fn holds_its_parts_on_both_sides_of_the_long_header() {
        for len in [0, 1, 251, 252, 253, 254, 255, 70_000] {
            let tail = vec![7; len];
            assert_eq!(*Blob::new(&[b"ab", &tail]).clone(), [b"ab", &tail[..]].concat());
        }
    }
}
