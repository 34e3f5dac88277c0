//! Freeing what has left the keyspace: on the spot if that is quick, or else in the background.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::Database;
use crate::collections::footprint::extrapolated;
use crate::config::Config;
use crate::sys::{Urgency, Worker, WriteOff};
use crate::value::{Entry, Kind, Value};

/// Handing a value over costs about as much as freeing this many elements.
const QUICK_ELEMENTS_MAX: usize = 64;
/// A few large blocks only go back to the allocator, which is far quicker than waking a thread.
const QUICK_BYTES_MAX: usize = 4 << 20;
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
    freed: AtomicU64,
    freed_databases: AtomicU64,
}

pub struct Disposal {
    /// By reason.
    is_lazy: [bool; 5],
    worker: Worker,
    flushed_databases: u64,
    progress: Arc<Progress>,
}

impl Disposal {
    pub(super) fn new() -> Self {
        Self {
            is_lazy: [true; 5],
            worker: Worker::new("lazy_free", Urgency::Normal),
            flushed_databases: 0,
            progress: Arc::default(),
        }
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

    pub fn is_flushing(&self) -> bool {
        self.freed_databases() < self.flushed_databases
    }

    pub fn freed_databases(&self) -> u64 {
        self.progress.freed_databases.load(Ordering::Acquire)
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
        if !self.is_lazy[reason as usize] {
            return;
        }
        let bytes = entry.memory_bytes(SAMPLES);
        if bytes > QUICK_BYTES_MAX || entry.kind() != Kind::String && entry.size() > QUICK_ELEMENTS_MAX {
            self.hand_over(entry, 1, bytes);
        }
    }

    pub(super) fn discard_database(&mut self, database: Database, freeing: Freeing) {
        let keys = database.keys().len();
        if freeing == Freeing::InBackground && keys > 0 {
            let sizes = database.keys().iter().map(|entry| entry.memory_bytes(SAMPLES));
            let bytes = extrapolated(sizes, SAMPLES) + database.keys().table_bytes();
            let progress = Arc::clone(&self.progress);
            self.flushed_databases += 1;
            self.hand_over(database, keys, bytes);
            self.worker.run(move || _ = progress.freed_databases.fetch_add(1, Ordering::Release));
        }
    }

    fn hand_over(&mut self, garbage: impl Send + 'static, values: usize, bytes: usize) {
        let (progress, write_off) = (Arc::clone(&self.progress), WriteOff::new(bytes));
        progress.pending.fetch_add(values, Ordering::Relaxed);
        self.worker.run(move || {
            write_off.free(garbage);
            progress.freed.fetch_add(values as u64, Ordering::Relaxed);
            progress.pending.fetch_sub(values, Ordering::Release);
        });
    }
}
