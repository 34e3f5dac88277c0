//! Freeing what has left the keyspace: on the spot if that is quick, or else in the background.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::Database;
use crate::config::Config;
use crate::sys::{self, Urgency, Worker};
use crate::value::{Entry, Kind, Value};

/// Handing a value over costs about as much as freeing this many elements.
const QUICK_ELEMENTS_MAX: usize = 64;
const QUICK_STRING_BYTES_MAX: usize = 1 << 20;
/// How many parts of a value are measured to estimate the whole.
const SAMPLES: usize = 16;

/// Why something is freed. Each has its own `lazyfree` setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Eviction,
    Expiry,
    /// As a side effect, such as being overwritten.
    Replacement,
    Deletion,
    /// The client has asked for the background, whatever the settings.
    Unlinking,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freeing {
    Now,
    InBackground,
}

#[derive(Default)]
struct Progress {
    pending: AtomicUsize,
    pending_bytes: AtomicUsize,
    freed: AtomicU64,
}

pub struct Disposal {
    /// By reason.
    is_lazy: [bool; 5],
    worker: Worker,
    progress: Arc<Progress>,
}

impl Disposal {
    pub(super) fn new() -> Self {
        Self { is_lazy: [true; 5], worker: Worker::new("lazy_free", Urgency::Low), progress: Arc::default() }
    }

    pub(super) fn configure(&mut self, config: &Config) {
        self.is_lazy = [
            config.lazyfree_lazy_eviction,
            config.lazyfree_lazy_expire,
            config.lazyfree_lazy_server_del,
            config.lazyfree_lazy_user_del,
            true,
        ];
    }

    /// How many values the background thread has yet to free.
    #[inline]
    pub fn pending(&self) -> usize {
        self.progress.pending.load(Ordering::Acquire)
    }

    /// An estimate of the memory that they take.
    #[inline]
    pub fn pending_bytes(&self) -> usize {
        self.progress.pending_bytes.load(Ordering::Acquire)
    }

    pub fn freed(&self) -> u64 {
        self.progress.freed.load(Ordering::Relaxed)
    }

    pub fn reset_count(&self) {
        self.progress.freed.store(0, Ordering::Relaxed);
    }

    #[inline(always)]
    pub(super) fn discard(&mut self, entry: Entry, reason: Reason) {
        if entry.is_boxed() {
            self.discard_large(entry, reason);
        }
    }

    #[inline(never)]
    fn discard_large(&mut self, entry: Entry, reason: Reason) {
        let quick_max =
            if entry.kind() == Kind::String { QUICK_STRING_BYTES_MAX } else { QUICK_ELEMENTS_MAX };
        // A stream may be empty and still have long pending lists.
        let is_slow = entry.size() > quick_max || entry.kind() == Kind::Stream;
        if is_slow && self.is_lazy[reason as usize] {
            let bytes = entry.memory_bytes(SAMPLES);
            self.hand_over(entry, 1, bytes);
        }
    }

    pub(super) fn discard_database(&mut self, database: Database, freeing: Freeing) {
        let keys = database.keys().len();
        if freeing == Freeing::InBackground && keys > 0 {
            let sizes = database.keys().iter().take(SAMPLES).map(|entry| entry.memory_bytes(SAMPLES));
            let bytes = sizes.sum::<usize>() / keys.min(SAMPLES) * keys + database.keys().table_bytes();
            self.hand_over(database, keys, bytes);
        }
    }

    fn hand_over(&mut self, garbage: impl Send + 'static, values: usize, bytes: usize) {
        let progress = Arc::clone(&self.progress);
        progress.pending.fetch_add(values, Ordering::Relaxed);
        progress.pending_bytes.fetch_add(bytes, Ordering::Relaxed);
        self.worker.run(move || {
            drop(garbage);
            sys::settle_heap_balance();
            progress.freed.fetch_add(values as u64, Ordering::Relaxed);
            progress.pending_bytes.fetch_sub(bytes, Ordering::Release);
            progress.pending.fetch_sub(values, Ordering::Release);
        });
    }
}
