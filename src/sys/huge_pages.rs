//! Transparent huge pages for a heap that has grown large.
//!
//! A lookup among millions of keys misses the TLB as well as the cache, and huge pages take about a
//! sixth off its cost. They also shorten `fork`. But a huge page that is half used wastes a
//! megabyte. So while the heap is modest, stretches become huge pages only once they are full, in
//! the background. Only a large heap asks for them up front. jemalloc maps ever larger regions as
//! the heap grows, so the size of a new region tells the size of the heap.
//!
//! The advice stands only on memory that has never been used. Elsewhere the kernel would slowly fill
//! the pages that were given back, to make huge ones of them. Taking it back splits no page.
//!
//! Under a hypervisor that backs memory only when it is touched, a fresh huge page takes 5 ms. So a
//! background thread is the first to touch each: it keeps a little ahead of the allocator.

use std::ffi::{c_uint, c_void};
use std::ops::Range;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};

use tikv_jemalloc_sys::{extent_alloc_t, extent_hooks_t, extent_split_t, mallctl};

use super::{Urgency, Worker};

/// jemalloc first maps a region of this size when the heap is about 100 MB.
const ADVISED_REGION_BYTES_MIN: usize = 20 << 20;
const GROWTH_BETWEEN_JOININGS: usize = 8 << 20;
const HUGE_PAGE: usize = 2 << 20;
const MADV_COLLAPSE: libc::c_int = 25;
/// How much is kept ready beyond what the allocator has handed out.
const LEAD_BYTES: usize = 3 * HUGE_PAGE;

static DEFAULT_HOOKS: OnceLock<(extent_alloc_t, extent_split_t)> = OnceLock::new();
/// The start and the end of what has never been handed out of the newest advised region.
static UNUSED: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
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
            && let Some(defaults) = (*hooks).alloc.zip((*hooks).split)
            && DEFAULT_HOOKS.set(defaults).is_ok()
        {
            hooks = Box::leak(Box::new(extent_hooks_t { alloc: Some(map), split: Some(split), ..*hooks }));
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
    let Some((default_map, _)) = DEFAULT_HOOKS.get() else { return ptr::null_mut() };
    // SAFETY: the arguments are jemalloc's own.
    unsafe {
        let region = default_map(hooks, wanted_address, size, alignment, zero, commit, arena);
        if !region.is_null() {
            if size >= ADVISED_REGION_BYTES_MIN {
                // Its start is needed at once, with no time to get it ready.
                advise(region.addr() + LEAD_BYTES..region.addr() + size, libc::MADV_HUGEPAGE);
                UNUSED[0].store(region.addr(), Relaxed);
                UNUSED[1].store(region.addr() + size, Relaxed);
            }
            remember(region.addr(), region.addr() + size);
        }
        region
    }
}

/// jemalloc hands out a region by splitting pieces off its start.
unsafe extern "C" fn split(
    hooks: *mut extent_hooks_t,
    address: *mut c_void,
    size: usize,
    first_size: usize,
    second_size: usize,
    is_committed: bool,
    arena: c_uint,
) -> bool {
    if unused().contains(&(address.addr() + first_size)) {
        UNUSED[0].store(address.addr() + first_size, Relaxed);
    }
    // SAFETY: the arguments are jemalloc's own.
    DEFAULT_HOOKS.get().is_none_or(|(_, split)| unsafe {
        split(hooks, address, size, first_size, second_size, is_committed, arena)
    })
}

fn unused() -> Range<usize> {
    UNUSED[0].load(Relaxed)..UNUSED[1].load(Relaxed)
}

/// No caller gives advice that changes what the program can read.
fn advise(range: Range<usize>, advice: libc::c_int) {
    // SAFETY: such advice merely fails on memory that is not mapped.
    unsafe { libc::madvise(ptr::without_provenance_mut(range.start), range.len(), advice) };
}

/// Joins small pages into huge ones, as after growth or after copying on write. It is slow, so it is
/// for a background thread. A stretch that is mostly not resident is left alone.
pub fn restore_huge_pages() {
    let mut residency = vec![0u8; HUGE_PAGE / rustix::param::page_size()];
    let regions = *REGIONS.lock().unwrap_or_else(PoisonError::into_inner);
    for (start, end) in regions {
        for page in (start.next_multiple_of(HUGE_PAGE)..end.saturating_sub(HUGE_PAGE - 1)).step_by(HUGE_PAGE)
        {
            // SAFETY: `residency` has a byte for each small page. The call merely fails on memory that
            // is not mapped.
            if unsafe { libc::mincore(ptr::without_provenance_mut(page), HUGE_PAGE, residency.as_mut_ptr()) }
                == 0
                && residency.iter().filter(|&&state| state & 1 == 0).count() <= residency.len() / 64
            {
                warm_a_huge_page();
                for advice in [libc::MADV_HUGEPAGE, MADV_COLLAPSE, libc::MADV_NOHUGEPAGE] {
                    advise(page..page + HUGE_PAGE, advice);
                }
            }
        }
    }
}

/// Joining locks a stretch while it fills a huge page. The kernel reuses the one that was freed last,
/// so this takes the wait for a fresh one out from under the lock.
fn warm_a_huge_page() {
    static SCRATCH: OnceLock<Option<usize>> = OnceLock::new();
    let scratch = SCRATCH.get_or_init(|| {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping overlaps nothing.
        let region = unsafe { libc::mmap(ptr::null_mut(), 2 * HUGE_PAGE, access, flags, -1, 0) };
        let page = (region != libc::MAP_FAILED).then(|| region.addr().next_multiple_of(HUGE_PAGE))?;
        advise(page..page + HUGE_PAGE, libc::MADV_HUGEPAGE);
        Some(page)
    });
    if let &Some(page) = scratch {
        // Nothing is ever written there, so dropping it changes no contents.
        for advice in [libc::MADV_POPULATE_WRITE, libc::MADV_DONTNEED] {
            advise(page..page + HUGE_PAGE, advice);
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
    joined_at: usize,
    /// The end of what has been got ready.
    ready_to: usize,
    joiner: Worker,
    scout: Worker,
}

impl Default for PageKeeper {
    fn default() -> Self {
        Self {
            joined_at: 0,
            ready_to: 0,
            joiner: Worker::new("huge_pages", Urgency::Spare),
            scout: Worker::new("fresh_pages", Urgency::Spare),
        }
    }
}

impl PageKeeper {
    #[inline]
    pub fn follow_heap(&mut self) {
        let size = super::allocated_bytes();
        self.joined_at = self.joined_at.min(size);
        if size - self.joined_at > GROWTH_BETWEEN_JOININGS.max(size / 8) {
            self.joined_at = size;
            self.joiner.run(restore_huge_pages);
        }
        let unused = unused();
        let ready_to = ((unused.start + LEAD_BYTES) & !(HUGE_PAGE - 1)).min(unused.end);
        if std::mem::replace(&mut self.ready_to, ready_to) != ready_to {
            self.scout.run(move || {
                advise(unused.start..ready_to, libc::MADV_POPULATE_WRITE);
                take_back_advice();
            });
        }
    }
}

/// From all but what has never been used.
fn take_back_advice() {
    let regions = *REGIONS.lock().unwrap_or_else(PoisonError::into_inner);
    let unused = unused();
    for (start, end) in regions.into_iter().filter(|region| region.1 > 0) {
        advise(start..(unused.start & !(HUGE_PAGE - 1)).clamp(start, end), libc::MADV_NOHUGEPAGE);
        advise(unused.end.clamp(start, end)..end, libc::MADV_NOHUGEPAGE);
    }
}
