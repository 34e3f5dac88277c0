//! Keeping the data on disk: snapshots, the append-only log, and loading either at start-up.
//! Nothing here knows how commands work.
//!
//! A file is never changed in place, but for appending to the log. A new one is written under a
//! temporary name, synced, and renamed, so that the last good files are always whole.

mod check;
mod dump;
mod files;
pub mod intake;
mod job;
mod loading;
pub mod log;
pub mod replacing;
mod shutdown;
pub mod snapshot;
mod start;
pub mod transfer;
mod unpacking;

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::Duration;

pub use check::check_file;
pub use files::replace_file;
use job::Job;
pub use job::{JobKind, JobStats, abandon_job};
pub use loading::{LoadStats, Loader};
pub use shutdown::prepare_to_stop;
pub use start::{reload_log, reload_snapshot, start};

use crate::engine::{Conditions, Context, Error, Services};
use crate::sys::{UnixMillis, Urgency, Worker};

/// What persistence needs of the engine's services, of which it is one.
pub trait Durable: Services {
    fn persistence(&mut self) -> &mut Persistence;

    /// The source of each function library.
    fn libraries(&self) -> Vec<Vec<u8>>;

    fn load_library(context: &mut Context<Self>, source: &[u8]) -> Result<(), Error>;

    fn forget_libraries(&mut self);

    /// What a snapshot taken now is to say besides.
    fn snapshot_fields(context: &mut Context<Self>) -> Fields;
}

/// The auxiliary fields of an RDB file.
pub type Fields = Vec<(String, Vec<u8>)>;

pub struct Persistence {
    pub snapshots: snapshot::Snapshots,
    pub log: log::Log,
    pub loader: Option<Box<Loader>>,
    pub last_load: LoadStats,
    /// Those of the snapshot that the server has started from, for whoever takes them.
    pub loaded_fields: Fields,
    pub job_stats: JobStats,
    /// How the writing of a snapshot for another server has gone, for whoever takes it.
    pub transfer_outcome: Option<io::Result<()>>,
    transfer_files: Vec<Arc<File>>,
    /// The old data has gone from memory and the new is not there yet, so nothing may be saved.
    is_replacing: bool,
    /// At most one child runs at a time.
    job: Option<Job>,
    /// For what is slow but that nothing waits for, such as deleting a large file.
    janitor: Worker,
}

impl Persistence {
    pub fn new() -> Self {
        Self {
            snapshots: snapshot::Snapshots::default(),
            log: log::Log::new(),
            loader: None,
            last_load: LoadStats::default(),
            job_stats: JobStats::default(),
            loaded_fields: Fields::new(),
            transfer_outcome: None,
            transfer_files: Vec::new(),
            is_replacing: false,
            job: None,
            janitor: Worker::new("janitor", Urgency::Low),
        }
    }

    pub fn reset_counts(&mut self) {
        (self.job_stats.forks, self.job_stats.latest_fork) = (0, Duration::ZERO);
        (self.snapshots.started_count, self.log.rewrites.started_count) = (0, 0);
    }
}

impl Default for Persistence {
    fn default() -> Self {
        Self::new()
    }
}

const SNAPSHOT_FAILED: Error = Error::new(
    "MISCONF Redis is configured to save RDB snapshots, but it's currently unable to persist to disk. \
     Commands that may modify the data set are disabled, because this instance is configured to report \
     errors during writes if RDB snapshotting fails (stop-writes-on-bgsave-error option). Please check \
     the Redis logs for details about the RDB error.",
);

/// Does what is due, and returns when to come again.
pub fn do_chores<S: Durable>(context: &mut Context<S>) -> UnixMillis {
    if context.services.persistence().loader.is_some() {
        start::go_on_loading(context);
        return context.db.now();
    }
    if context.services.persistence().is_replacing {
        return UnixMillis::NEVER;
    }
    job::reap(context);
    context.services.persistence().close_spent_transfers();
    let next = log::do_chores(context).min(snapshot::do_chores(context));
    context.core.memory.is_shared_with_child = context.services.persistence().job.is_some();
    next.min(job::next_check(context))
}

/// Makes the engine refuse writes exactly while they could not be kept.
pub fn update_refusal<S: Durable>(context: &mut Context<S>) {
    let (persistence, config) = (context.services.persistence(), &context.core.config);
    let snapshots_fail =
        persistence.snapshots.has_failed && config.stop_writes_on_bgsave_error && !config.save.is_empty();
    let log_error = persistence
        .log
        .failure()
        .map(|error| format!("MISCONF Errors writing to the AOF file: {}", describe(error)));
    context.core.disk_error = snapshots_fail.then_some(SNAPSHOT_FAILED).or(log_error.map(Error::from));
    context.core.conditions.set(Conditions::DISK_ERROR, context.core.disk_error.is_some());
}

/// The pause for each key that tests ask for, in microseconds.
fn delay_setting(micros: i32) -> Duration {
    Duration::from_micros(micros.max(0).unsigned_abs().into())
}

/// An error as `strerror` words it.
fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or_default().into()
}
