//! Finding the blocks that keep mostly empty pages from being given back.

use std::ptr;
use std::sync::Arc;

use tikv_jemalloc_sys::{mallctlbymib, mallctlnametomib};

use super::allocator::set_flag;

/// Judges blocks for defragmenting. While it lives, this thread allocates without its cache, so that
/// a copy of a block lands in the slab that jemalloc is filling. Copying is all that moving takes.
pub struct Mover {
    pub moved: u64,
    pub kept: u64,
    /// The control that describes a block's slab, by number, which is quicker than by name.
    query: [usize; 3],
    this_thread_only: std::marker::PhantomData<*const ()>,
}

impl Mover {
    /// `None` if [`Jemalloc`](super::Jemalloc) is not the program's allocator.
    pub fn start() -> Option<Self> {
        let (name, mut query) = (c"experimental.utilization.batch_query", [0; 3]);
        // SAFETY: `query` has room for as many numbers as it is said to.
        let look_up = || unsafe { mallctlnametomib(name.as_ptr(), query.as_mut_ptr(), &mut query.len()) };
        (super::allocated_bytes() > 0).then(look_up).filter(|&error| error == 0)?;
        set_flag(c"thread.tcache.enabled", false);
        Some(Self { moved: 0, kept: 0, query, this_thread_only: std::marker::PhantomData })
    }

    /// Whether the block shares its slab with much free room. If so, it is counted as moved.
    ///
    /// # Safety
    /// `block` is the start of a live allocation, or any byte of one that is small enough for a slab.
    pub unsafe fn is_stray(&mut self, mut block: *const u8) -> bool {
        let mut slab = [0usize; 3];
        // SAFETY: this control reads an array of live pointers, and writes three `size_t` for each.
        unsafe {
            let (output, input) = (ptr::from_mut(&mut slab).cast(), ptr::from_mut(&mut block).cast());
            let (mut output_len, input_len) = (size_of_val(&slab), size_of_val(&block));
            mallctlbymib(self.query.as_ptr(), self.query.len(), output, &mut output_len, input, input_len);
        }
        let [free, regions, _] = slab;
        let is_stray = free * 16 > regions;
        *if is_stray { &mut self.moved } else { &mut self.kept } += 1;
        is_stray
    }

    pub fn renew<T>(&mut self, items: &mut Vec<T>) {
        // SAFETY: a vector with room for some bytes points to the start of its allocation.
        if items.capacity() * size_of::<T>() > 0 && unsafe { self.is_stray(items.as_ptr().cast()) } {
            let mut moved = Vec::with_capacity(items.capacity());
            moved.append(items);
            *items = moved;
        }
    }

    /// A copy of `bytes` if they are stray. Each of their owners must take it in their place.
    pub fn renewed(&mut self, bytes: &Arc<[u8]>) -> Option<Arc<[u8]>> {
        // SAFETY: slabs hold blocks of up to three pages and a half, and the first byte exists.
        ((1..=8192).contains(&bytes.len()) && unsafe { self.is_stray(bytes.as_ptr()) })
            .then(|| (**bytes).into())
    }

    pub fn renew_slice<T>(&mut self, items: &mut Box<[T]>) {
        let mut vector = Vec::from(std::mem::take(items));
        self.renew(&mut vector);
        *items = vector.into();
    }
}

impl Drop for Mover {
    fn drop(&mut self) {
        set_flag(c"thread.tcache.enabled", true);
    }
}
