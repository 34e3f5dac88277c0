//! jemalloc as a global allocator. The binary installs it; the library never does.

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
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

impl HeapUsage {
    /// What is free but cannot be given back, because it lies between live blocks.
    pub fn wasted(self) -> usize {
        self.active.saturating_sub(self.allocated)
    }
}

/// One of jemalloc's statistics, or its page size.
pub fn allocator_figure(name: &[u8]) -> Option<usize> {
    // Merely reading some other controls changes the allocator.
    let name = CString::new(name).ok().filter(|_| name.starts_with(b"stats.") || name == b"arenas.page")?;
    let mut figure = 0usize;
    heap_usage()?;
    // SAFETY: these controls are plain numbers, and jemalloc writes no more than there is room for.
    unsafe { jemalloc_call(&name, Some(&mut figure), None::<&mut ()>) }.then_some(figure)
}

/// `None` if [`Jemalloc`] is not the program's allocator.
pub fn heap_usage() -> Option<HeapUsage> {
    let statistic = |name| {
        let mut bytes = 0usize;
        // SAFETY: each of these statistics is a `size_t`.
        unsafe { jemalloc_call(name, Some(&mut bytes), None::<&mut ()>) };
        bytes
    };
    (super::allocated_bytes() > 0).then(|| {
        // SAFETY: `epoch` is a `uint64_t`, and writing it refreshes the statistics.
        unsafe { jemalloc_call(c"epoch", None::<&mut ()>, Some(&mut 1u64)) };
        let [allocated, active, resident] =
            [c"stats.allocated", c"stats.active", c"stats.resident"].map(statistic);
        HeapUsage { allocated, active, resident }
    })
}

/// Has a thread of jemalloc's give free pages back to the system, even while the server is idle.
pub fn purge_in_background(is_on: bool) {
    set_flag(c"background_thread", is_on);
}

pub fn purge_heap() {
    // SAFETY: this control takes and gives nothing. Arena 4096 stands for all of them.
    unsafe { jemalloc_call(c"arena.4096.purge", None::<&mut ()>, None::<&mut ()>) };
}

/// The part of the heap that a thread allocates from. What is freed goes back to where it came from,
/// so a thread that builds data for another must use that one's arena, or the room is lost to it.
#[derive(Clone, Copy)]
pub struct Arena(std::ffi::c_uint);

impl Arena {
    pub fn of_this_thread() -> Self {
        let mut index = 0;
        // SAFETY: this control gives and takes an unsigned integer.
        unsafe { jemalloc_call(c"thread.arena", Some(&mut index), None::<&mut ()>) };
        Self(index)
    }

    pub fn enter(mut self) {
        // SAFETY: as above.
        unsafe { jemalloc_call(c"thread.arena", None::<&mut ()>, Some(&mut self.0)) };
    }
}

/// jemalloc's statistics in its own words.
pub fn heap_report() -> Vec<u8> {
    unsafe extern "C" fn append(report: *mut c_void, text: *const c_char) {
        // SAFETY: `report` is the vector below, and `text` a C string.
        unsafe { (*report.cast::<Vec<u8>>()).extend(CStr::from_ptr(text).to_bytes()) }
    }
    let mut report = Vec::<u8>::new();
    // SAFETY: `append` is called only during this call, and may allocate.
    unsafe { jemalloc::malloc_stats_print(Some(append), (&raw mut report).cast(), ptr::null()) };
    report
}

pub(super) fn set_flag(name: &CStr, mut is_on: bool) {
    // SAFETY: jemalloc refuses a value of the wrong size, and this writes nothing of ours.
    unsafe { jemalloc_call(name, None::<&mut ()>, Some(&mut is_on)) };
}

/// Returns whether the control has worked.
///
/// # Safety
/// The two types are those that the control writes and reads.
unsafe fn jemalloc_call<O, I>(name: &CStr, output: Option<&mut O>, input: Option<&mut I>) -> bool {
    let (mut output_len, input_len) = (size_of::<O>(), input.as_ref().map_or(0, |_| size_of::<I>()));
    let (output, output_len) =
        output.map_or((ptr::null_mut(), ptr::null_mut()), |output| (&raw mut *output, &raw mut output_len));
    let input = input.map_or(ptr::null_mut(), ptr::from_mut);
    // SAFETY: the pointers are null or valid for the lengths given.
    unsafe { jemalloc::mallctl(name.as_ptr(), output.cast(), output_len, input.cast(), input_len) == 0 }
}
