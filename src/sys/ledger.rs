//! How many bytes the process has allocated, counted as it goes.
//!
//! Each thread keeps its own balance, and moves it to the shared total only when it has grown
//! large or the thread goes idle. So counting costs no atomic operation, and a thread that asks gets
//! a figure that is exact for all that it has done itself.

use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, Ordering};

const UNSETTLED_BYTES_MAX: usize = 64 * 1024;

static TOTAL: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    static BALANCE: Cell<isize> = const { Cell::new(0) };
}

#[inline(always)]
pub(super) fn record(bytes: isize) {
    let balance = BALANCE.get() + bytes;
    BALANCE.set(balance);
    if balance.unsigned_abs() > UNSETTLED_BYTES_MAX {
        settle_heap_balance();
    }
}

/// Makes what this thread has allocated and freed visible to the others.
#[inline(never)]
pub fn settle_heap_balance() {
    TOTAL.fetch_add(BALANCE.take(), Ordering::Relaxed);
}

/// Zero if [`Jemalloc`](super::Jemalloc) is not the program's allocator.
#[inline]
pub fn allocated_bytes() -> usize {
    (TOTAL.load(Ordering::Relaxed) + BALANCE.get()).max(0).cast_unsigned()
}
