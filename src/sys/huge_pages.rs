//! Transparent huge pages for a heap that has grown large.
//!
//! A lookup among millions of keys misses the TLB as well as the cache, and huge pages take about a
//! sixth off its cost. They also shorten `fork`. But a huge page that is half used wastes a
//! megabyte. So while the heap is modest, stretches become huge pages only once they are full, in
//! the background. Only a large heap asks for them up front. jemalloc maps ever larger regions as
//! the heap grows, so the size of a new region tells the size of the heap.

use std::ffi::{c_uint, c_void};
use std::ptr;
use std::sync::{Mutex, OnceLock, PoisonError};

use tikv_jemalloc_sys::{extent_alloc_t, extent_hooks_t, mallctl};

use super::{Urgency, Worker};

/// jemalloc first maps a region of this size when the heap is about 100 MB.
const ADVISED_REGION_BYTES_MIN: usize = 20 << 20;
const GROWTH_BETWEEN_JOININGS: usize = 8 << 20;

static DEFAULT_MAP: OnceLock<extent_alloc_t> = OnceLock::new();
/// The starts and ends of the regions that jemalloc has mapped. The hook cannot allocate.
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
        if !region.is_null() {
            if size >= ADVISED_REGION_BYTES_MIN {
                libc::madvise(region, size, libc::MADV_HUGEPAGE);
            }
            remember(region.addr(), region.addr() + size);
        }
        region
    }
}

/// Joins small pages into huge ones, as after growth or after copying on write. It is slow, so it is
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
                    && residency.iter().filter(|&&state| state & 1 == 0).count() <= residency.len() / 64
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

/// Keeps the heap's pages in step with its size.
pub struct PageKeeper {
    peak: usize,
    joined_at: usize,
    is_sparse: bool,
    worker: Worker,
}

impl Default for PageKeeper {
    fn default() -> Self {
        Self { peak: 0, joined_at: 0, is_sparse: false, worker: Worker::new("huge_pages", Urgency::Low) }
    }
}

impl PageKeeper {
    #[inline]
    pub fn follow_heap(&mut self) {
        let size = super::allocated_bytes();
        (self.peak, self.joined_at) = (self.peak.max(size), self.joined_at.min(size));
        // Well below its peak, the kernel would slowly fill the pages that were given back, to make
        // huge ones of them.
        let is_sparse =
            self.peak > ADVISED_REGION_BYTES_MIN && size < self.peak / 8 * if self.is_sparse { 7 } else { 6 };
        if std::mem::replace(&mut self.is_sparse, is_sparse) != is_sparse {
            advise_all(if is_sparse { libc::MADV_NOHUGEPAGE } else { libc::MADV_HUGEPAGE });
        }
        if !is_sparse && size - self.joined_at > GROWTH_BETWEEN_JOININGS.max(size / 8) {
            self.joined_at = size;
            self.worker.run(restore_huge_pages);
        }
    }
}

#[cold]
fn advise_all(advice: libc::c_int) {
    for &(start, end) in
        REGIONS.lock().unwrap_or_else(PoisonError::into_inner).iter().filter(|region| region.1 > 0)
    {
        // SAFETY: the advice changes no contents.
        unsafe { libc::madvise(ptr::without_provenance_mut(start), end - start, advice) };
    }
}
