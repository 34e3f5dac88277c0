//! Transparent huge pages for a heap that has grown large.
//!
//! A lookup among millions of keys misses the TLB as well as the cache, and huge pages take about a
//! sixth off its cost. A small server should not pay 2 MB for each corner of memory that it touches,
//! so they are asked for only from some size on. jemalloc maps ever larger regions as the heap
//! grows, so the size of a new region tells the size of the heap.

use std::ffi::{c_uint, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use tikv_jemalloc_sys::{extent_alloc_t, extent_hooks_t, mallctl};

/// jemalloc first maps a region of this size when the heap is about 11 MB.
const REGION_BYTES_MIN: usize = 4 << 20;

static DEFAULT_MAP: OnceLock<extent_alloc_t> = OnceLock::new();
/// The starts and ends of the regions that have been advised. The hook cannot allocate.
static REGIONS: Mutex<[(usize, usize); 128]> = Mutex::new([(0, 0); 128]);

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
            remember(region.addr(), region.addr() + size);
        }
        region
    }
}

/// Joins the small pages that copying on write has left back into huge ones. It is slow, so it is
/// for a background thread. A stretch that is mostly not resident is left alone.
pub fn restore_huge_pages() {
    const HUGE_PAGE: usize = 2 << 20;
    const MADV_COLLAPSE: libc::c_int = 25;

    let mut residency = vec![0u8; HUGE_PAGE / rustix::param::page_size()];
    let regions = *REGIONS.lock().unwrap_or_else(PoisonError::into_inner);
    for (start, end) in regions {
        for page in (start.next_multiple_of(HUGE_PAGE)..end.saturating_sub(HUGE_PAGE - 1)).step_by(HUGE_PAGE)
        {
            let page = ptr::without_provenance_mut(page);
            // SAFETY: `residency` has a byte for each small page. Neither call changes any contents,
            // and both merely fail on memory that is not mapped.
            unsafe {
                if libc::mincore(page, HUGE_PAGE, residency.as_mut_ptr()) == 0
                    && residency.iter().filter(|&&state| state & 1 == 0).count() <= residency.len() / 16
                {
                    libc::madvise(page, HUGE_PAGE, MADV_COLLAPSE);
                }
            }
        }
    }
}

/// Neighbouring regions are joined, since a huge page may straddle them.
fn remember(start: usize, end: usize) {
    // A forked child may get here, and must not wait for a thread that it does not have.
    let Ok(mut regions) = REGIONS.try_lock() else { return };
    match regions.iter_mut().find(|region| region.0 == end || region.1 == start || region.1 == 0) {
        Some(region @ (_, 0)) => *region = (start, end),
        Some(region) => *region = (region.0.min(start), region.1.max(end)),
        None => {}
    }
}

/// Withdraws the advice while the heap is well below its peak, and gives it again when it is back.
/// Otherwise the kernel would slowly fill the pages that were given back, to make huge ones of them.
#[inline]
pub fn follow_heap_size() {
    static PEAK: AtomicUsize = AtomicUsize::new(0);
    static IS_ADVISED: AtomicBool = AtomicBool::new(true);

    let (size, is_advised) = (super::allocated_bytes(), IS_ADVISED.load(Ordering::Relaxed));
    let peak = PEAK.load(Ordering::Relaxed).max(size);
    PEAK.store(peak, Ordering::Relaxed);
    if (size >= peak / 8 * if is_advised { 6 } else { 7 }) != is_advised {
        IS_ADVISED.store(!is_advised, Ordering::Relaxed);
        let advice = if is_advised { libc::MADV_NOHUGEPAGE } else { libc::MADV_HUGEPAGE };
        for &(start, end) in
            REGIONS.lock().unwrap_or_else(PoisonError::into_inner).iter().filter(|region| region.1 > 0)
        {
            // SAFETY: the advice changes no contents.
            unsafe { libc::madvise(ptr::without_provenance_mut(start), end - start, advice) };
        }
    }
}
