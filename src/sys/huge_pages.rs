//! Transparent huge pages for a heap that has grown large.
//!
//! A lookup among millions of keys misses the TLB as well as the cache, and huge pages take about a
//! sixth off its cost. A small server should not pay 2 MB for each corner of memory that it touches,
//! so they are asked for only from some size on. jemalloc maps ever larger regions as the heap
//! grows, so the size of a new region tells the size of the heap.

use std::ffi::{c_uint, c_void};
use std::ptr;
use std::sync::OnceLock;

use tikv_jemalloc_sys::{extent_alloc_t, extent_hooks_t, mallctl};

/// jemalloc first maps a region of this size when the heap is about 11 MB.
const REGION_BYTES_MIN: usize = 4 << 20;

static DEFAULT_MAP: OnceLock<extent_alloc_t> = OnceLock::new();

/// Applies to the arena of the process's first thread, which holds the data. Call it once.
pub fn use_huge_pages() {
    const HOOKS: &std::ffi::CStr = c"arena.0.extent_hooks";
    let (mut hooks, mut len) = (ptr::null_mut::<extent_hooks_t>(), size_of::<*mut extent_hooks_t>());
    // SAFETY: this control reads and writes one pointer to hooks. Those that it gives are static,
    // and those that it is given are never freed.
    unsafe {
        if mallctl(HOOKS.as_ptr(), (&raw mut hooks).cast(), &mut len, ptr::null_mut(), 0) == 0
            && let Some(default_map) = (*hooks).alloc
            && DEFAULT_MAP.set(default_map).is_ok()
        {
            hooks = Box::leak(Box::new(extent_hooks_t { alloc: Some(map), ..*hooks }));
            mallctl(HOOKS.as_ptr(), ptr::null_mut(), ptr::null_mut(), (&raw mut hooks).cast(), len);
        }
    }
}

unsafe extern "C" fn map(
    hooks: *mut extent_hooks_t,
    wanted_address: *mut c_void,
    size: usize,
    alignment: usize,
    zero: *mut bool,
    commit: *mut bool,
    arena: c_uint,
) -> *mut c_void {
    let Some(default_map) = DEFAULT_MAP.get() else { return ptr::null_mut() };
    // SAFETY: the arguments are jemalloc's own, and the advice changes no contents of the new region.
    unsafe {
        let region = default_map(hooks, wanted_address, size, alignment, zero, commit, arena);
        if !region.is_null() && size >= REGION_BYTES_MIN {
            libc::madvise(region, size, libc::MADV_HUGEPAGE);
        }
        region
    }
}
