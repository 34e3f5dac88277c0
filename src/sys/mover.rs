//! Finding the blocks that keep mostly empty pages from being given back.

use super::allocator::{jemalloc_call, set_flag};

/// Judges blocks for defragmenting. While it lives, this thread allocates without its cache, so that
/// a copy of a block lands in the slab that jemalloc is filling. Copying is all that moving takes.
pub struct Mover {
    pub moved: u64,
    pub kept: u64,
    this_thread_only: std::marker::PhantomData<*const ()>,
}

impl Mover {
    /// `None` if [`Jemalloc`](super::Jemalloc) is not the program's allocator.
    pub fn start() -> Option<Self> {
        (super::allocated_bytes() > 0).then(|| {
            set_flag(c"thread.tcache.enabled", false);
            Self { moved: 0, kept: 0, this_thread_only: std::marker::PhantomData }
        })
    }

    /// Whether the block shares its slab with much free room. If so, it is counted as moved.
    ///
    /// # Safety
    /// `block` is the start of a live allocation.
    pub unsafe fn is_stray(&mut self, mut block: *const u8) -> bool {
        let mut slab = [0usize; 3];
        // SAFETY: this control reads an array of live pointers, and writes three `size_t` for each.
        unsafe { jemalloc_call(c"experimental.utilization.batch_query", Some(&mut slab), Some(&mut block)) };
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
