//! jemalloc as a global allocator. The binary installs it; the library never does.

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::{CStr, c_int};
use std::ptr;

use tikv_jemalloc_sys as jemalloc;

use super::{ledger, size_class};

/// Asks for every alignment above 8 explicitly, which is what lets jemalloc be built with size
/// classes 8 bytes apart. The usual wrapper takes 16 for granted.
pub struct Jemalloc;

#[inline]
fn alignment_flags(layout: Layout) -> c_int {
    if layout.align() <= 8 { 0 } else { jemalloc::MALLOCX_ALIGN(layout.align()) }
}

/// What a block really takes.
#[inline(always)]
fn block_bytes(size: usize, align: usize) -> isize {
    const QUANTUM: usize = match option_env!("JEMALLOC_SYS_WITH_LG_QUANTUM") {
        Some(power) if matches!(power.as_bytes(), b"3") => 8,
        _ => 16,
    };
    let step = if size <= 8 { align } else { align.max(QUANTUM) };
    size_class((size + step - 1) & !(step - 1)).cast_signed()
}

// SAFETY: each method passes on its caller's guarantees (a size above zero, a live block of this
// allocator with its own layout) to the jemalloc function that needs the same. Every size class is
// a multiple of 8 and so aligned to 8.
unsafe impl GlobalAlloc for Jemalloc {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ledger::record(block_bytes(layout.size(), layout.align()));
        // SAFETY: see above. Plain `malloc` has the shorter path.
        unsafe {
            match alignment_flags(layout) {
                0 => jemalloc::malloc(layout.size()).cast(),
                flags => jemalloc::mallocx(layout.size(), flags).cast(),
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ledger::record(block_bytes(layout.size(), layout.align()));
        // SAFETY: see above.
        unsafe { jemalloc::mallocx(layout.size(), alignment_flags(layout) | jemalloc::MALLOCX_ZERO).cast() }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        ledger::record(-block_bytes(layout.size(), layout.align()));
        // SAFETY: see above.
        unsafe { jemalloc::sdallocx(block.cast(), layout.size(), alignment_flags(layout)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        ledger::record(block_bytes(new_size, layout.align()) - block_bytes(layout.size(), layout.align()));
        // SAFETY: see above.
        unsafe { jemalloc::rallocx(block.cast(), new_size, alignment_flags(layout)).cast() }
    }
}

/// In bytes, for the whole process.
#[derive(Clone, Copy, Debug)]
pub struct HeapUsage {
    /// What the program holds.
    pub allocated: usize,
    /// The pages that it lies in.
    pub active: usize,
    /// Those, the allocator's own, and free ones not yet given back.
    pub resident: usize,
}

/// `None` if [`Jemalloc`] is not the program's allocator.
pub fn heap_usage() -> Option<HeapUsage> {
    let mut epoch = 1u64;
    // SAFETY: `epoch` is a `uint64_t`, and writing it refreshes the statistics.
    unsafe {
        jemalloc::mallctl(
            c"epoch".as_ptr(),
            ptr::null_mut(),
            ptr::null_mut(),
            (&raw mut epoch).cast(),
            size_of::<u64>(),
        );
    }
    Some(HeapUsage {
        allocated: statistic(c"stats.allocated").filter(|&bytes| bytes > 0)?,
        active: statistic(c"stats.active")?,
        resident: statistic(c"stats.resident")?,
    })
}

/// Has a thread of jemalloc's give free pages back to the system, even while the server is idle.
pub fn purge_in_background(mut is_on: bool) {
    // SAFETY: this control takes one `bool`.
    unsafe {
        jemalloc::mallctl(
            c"background_thread".as_ptr(),
            ptr::null_mut(),
            ptr::null_mut(),
            (&raw mut is_on).cast(),
            1,
        )
    };
}

fn statistic(name: &CStr) -> Option<usize> {
    let (mut value, mut len) = (0usize, size_of::<usize>());
    // SAFETY: jemalloc writes at most `len` bytes, and any bytes are a valid `usize`.
    let status =
        unsafe { jemalloc::mallctl(name.as_ptr(), (&raw mut value).cast(), &mut len, ptr::null_mut(), 0) };
    (status == 0).then_some(value)
}
