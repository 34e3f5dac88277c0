//! How many bytes the process has allocated, counted as it goes.
//!
//! Each thread keeps its own balance, and moves it to the shared total only when it has grown
//! large or the thread goes idle. So counting costs no atomic operation, and a thread that asks gets
//! a figure that is exact for all that it has done itself.
//!
//! A second total leaves out what has been [written off](WriteOff). It falls when a value is handed
//! to another thread, and stands still while that thread frees it.

use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::time::{Duration, Instant};

const UNSETTLED_BYTES_MAX: usize = 64 * 1024;
/// A thread that frees much pauses this often, in case the command thread is waiting for its core. A
/// low priority would bound neither that wait nor the garbage.
const FREEING_STEP: Duration = Duration::from_micros(400);

static TOTAL: AtomicIsize = AtomicIsize::new(0);
static LASTING: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    static BALANCE: Cell<isize> = const { Cell::new(0) };
    /// What a settled balance is set to.
    static BASE: Cell<isize> = const { Cell::new(0) };
    /// What is left of the write-off that this thread is carrying out.
    static WRITTEN_OFF: Cell<isize> = const { Cell::new(0) };
    /// When its step began, while it is carrying one out.
    static STEP_START: Cell<Option<Instant>> = const { Cell::new(None) };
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
    let balance = BALANCE.replace(BASE.get()) - BASE.get();
    let foreseen = (-balance).clamp(0, WRITTEN_OFF.get());
    WRITTEN_OFF.set(WRITTEN_OFF.get() - foreseen);
    TOTAL.fetch_add(balance, Ordering::Relaxed);
    LASTING.fetch_add(balance + foreseen, Ordering::Relaxed);
    if STEP_START.get().is_some_and(|start| start.elapsed() > FREEING_STEP) {
        std::thread::sleep(Duration::from_micros(50));
        STEP_START.set(Some(Instant::now()));
    }
}

/// For a thread that is ending. What it frees on its way out would otherwise be counted for ever, so
/// its balance stays too large to be left unsettled.
pub(super) fn settle_each_change() {
    settle_heap_balance();
    BASE.set(isize::MAX / 2);
    BALANCE.set(BASE.get());
}

/// Zero if [`Jemalloc`](super::Jemalloc) is not the program's allocator.
#[inline]
pub fn allocated_bytes() -> usize {
    (TOTAL.load(Ordering::Relaxed) + BALANCE.get()).max(0).cast_unsigned()
}

/// As [`allocated_bytes`], without those that are about to be freed.
#[inline]
pub fn lasting_bytes() -> usize {
    (LASTING.load(Ordering::Relaxed) + BALANCE.get()).max(0).cast_unsigned()
}

/// An estimate of what some garbage takes. Freeing it puts right whatever the estimate was out by.
#[must_use]
pub struct WriteOff(isize);

impl WriteOff {
    pub fn new(bytes: usize) -> Self {
        let bytes = bytes.min(lasting_bytes()).cast_signed();
        LASTING.fetch_sub(bytes, Ordering::Relaxed);
        Self(bytes)
    }

    pub fn free<T>(self, garbage: T) {
        WRITTEN_OFF.set(self.0);
        STEP_START.set(Some(Instant::now()));
        drop(garbage);
        STEP_START.set(None);
        settle_heap_balance();
        LASTING.fetch_add(WRITTEN_OFF.take(), Ordering::Relaxed);
    }
}
