//! A heap address in six bytes.
//!
//! Operating systems hand out addresses below 2^48 unless a program asks for more, so the top two
//! bytes of a pointer say nothing. Without them, nine pointers and their tags fit in a cache line.
//!
//! ```text
//!  low: u32                        high: u16
//! +-----------------------------+-+-------------+
//! | address bits 31..1          |1| bits 47..32 |
//! +-----------------------------+-+-------------+
//! ```
//!
//! Blocks are aligned, so bit 0 is free. Setting it keeps `low` from being zero, which makes an
//! `Option<Address>` six bytes too.

use std::alloc::{self, Layout};
use std::num::NonZeroU32;

/// Where a block of the global allocator starts. Like a raw pointer, it owns nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed(2))]
pub struct Address {
    low: NonZeroU32,
    high: u16,
}

const _: () = assert!(size_of::<Option<Address>>() == 6);

impl Address {
    /// Allocates `size` uninitialised bytes, and a few more to fill the size class.
    #[inline]
    pub fn allocate(size: usize) -> Self {
        // SAFETY: a size class is never zero.
        Self::pack(unsafe { alloc::alloc(layout(size)) }, size)
    }

    /// Changes the size of the block and keeps its bytes. Within one size class this is free.
    ///
    /// # Safety
    /// The block is live and was last given `size`. Only the result may be used afterwards.
    #[inline]
    pub unsafe fn resize(self, size: usize, new_size: usize) -> Self {
        let (old, new) = (layout(size), layout(new_size));
        if old == new {
            return self;
        }
        // SAFETY: `old` is the block's layout by the caller's promise, and `new` is valid and not empty.
        Self::pack(unsafe { alloc::realloc(self.get(), old, new.size()) }, new_size)
    }

    /// # Safety
    /// The block is live, was last given `size`, and is not used again.
    #[inline]
    pub unsafe fn free(self, size: usize) {
        // SAFETY: this is the block's layout, by the caller's promise.
        unsafe { alloc::dealloc(self.get(), layout(size)) }
    }

    #[inline(always)]
    pub fn get(self) -> *mut u8 {
        let address = (u64::from(self.high) << 32 | u64::from(self.low.get())) - 1;
        std::ptr::with_exposed_provenance_mut(address as usize)
    }

    #[inline]
    fn pack(block: *mut u8, size: usize) -> Self {
        if block.is_null() {
            alloc::handle_alloc_error(layout(size));
        }
        let address = block.expose_provenance() as u64;
        let high = u16::try_from(address >> 32).expect("heap addresses fit in 48 bits");
        Self { low: NonZeroU32::MIN | address as u32, high }
    }
}

/// What the allocator sets aside for `size` bytes: steps of 8 up to 64, then four steps per doubling.
#[inline]
pub fn size_class(size: usize) -> usize {
    let last = size.max(1) - 1;
    let step = 1 << ((last | 32).ilog2() - 2);
    (last | (step - 1)) + 1
}

#[inline]
fn layout(size: usize) -> Layout {
    Layout::from_size_align(size_class(size), 8).expect("a block is smaller than the address space")
}

#[cfg(test)]
mod tests {
    use super::size_class;

    #[test]
    fn sizes_round_up_to_their_class() {
        let classes = [0, 1, 8, 9, 38, 64, 65, 128, 129, 1025].map(size_class);
        assert_eq!(classes, [8, 8, 8, 16, 40, 64, 80, 128, 160, 1280]);
    }
}
