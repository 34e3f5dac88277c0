//! Snapshots: the whole data in one RDB file, on request or at a save point.

use std::io;

use super::files::Draft;
use super::job::{self, JobKind, Place, Product};
use super::{Durable, abandon_job, update_refusal};
use crate::engine::Context;
use crate::sys::UnixMillis;

/// After a failure, a save point does not try again sooner.
const RETRY_MILLIS: i64 = 5000;

#[derive(Default)]
pub struct Snapshots {
    pub last_saved: UnixMillis,
    /// The count of changes that the last snapshot includes.
    pub saved_dirty: u64,
    pub has_failed: bool,
    pub started_count: u64,
    pub failures_in_a_row: u64,
    /// One is to start as soon as it can.
    pub is_scheduled: bool,
    last_tried: UnixMillis,
}

/// Saves before it returns. A child that is saving is stopped, or its older data might land later.
pub fn save<S: Durable>(context: &mut Context<S>) -> io::Result<()> {
    abandon_job(context, JobKind::Snapshot);
    let had_failed = context.services.persistence().snapshots.has_failed;
    let outcome = start(context, Place::Foreground);
    // Writes are refused so that a failure does not go unnoticed, and this one has someone to tell.
    context.services.persistence().snapshots.has_failed &= had_failed;
    update_refusal(context);
    outcome
}

/// No other job may be running.
pub fn save_in_background<S: Durable>(context: &mut Context<S>) -> io::Result<()> {
    start(context, Place::Background)
}

fn start<S: Durable>(context: &mut Context<S>, place: Place) -> io::Result<()> {
    let snapshots = &mut context.services.persistence().snapshots;
    (snapshots.is_scheduled, snapshots.last_tried) = (false, context.db.now());
    snapshots.started_count += 1;
    job::start(
        context,
        JobKind::Snapshot,
        Draft::create_unique(&context.core.config.dir, "temp", "rdb"),
        place,
    )
}

pub(super) fn finish<S: Durable>(context: &mut Context<S>, product: io::Result<Product>) -> io::Result<()> {
    let (persistence, config) = (context.services.persistence(), &context.core.config);
    let published = product.and_then(|Product { draft, dirty, .. }| {
        draft.publish(&config.dir.join(&config.dbfilename), &mut persistence.janitor).map(|()| dirty)
    });
    let snapshots = &mut persistence.snapshots;
    snapshots.has_failed = published.is_err();
    snapshots.failures_in_a_row = if published.is_err() { snapshots.failures_in_a_row + 1 } else { 0 };
    snapshots.saved_dirty = published
        .inspect_err(|error| context.core.log.warning(format_args!("Failed saving the DB: {error}")))?;
    snapshots.last_saved = context.host.now().millis();
    context.core.log.notice("DB saved on disk");
    Ok(())
}

/// Starts a snapshot if one is due, and returns when one will be if nothing more changes.
pub(super) fn do_chores<S: Durable>(context: &mut Context<S>) -> UnixMillis {
    let persistence = context.services.persistence();
    if persistence.job.is_some() {
        return UnixMillis::NEVER;
    }
    let (snapshots, now) = (&persistence.snapshots, context.db.now());
    let changes = context.db.journal.dirty() - snapshots.saved_dirty;
    let reached = context.core.config.save.iter().filter(|point| changes >= point.changes);
    let seconds = reached.map(|point| i64::try_from(point.seconds).unwrap_or(i64::MAX)).min();
    let at_save_point = seconds
        .map_or(UnixMillis::NEVER, |seconds| snapshots.last_saved.plus_millis(seconds.saturating_mul(1000)));
    let due = match (snapshots.is_scheduled, snapshots.has_failed) {
        (true, _) => now,
        (false, true) => at_save_point.max(snapshots.last_tried.plus_millis(RETRY_MILLIS)),
        (false, false) => at_save_point,
    };
    if due > now {
        return due;
    }
    context.core.log.notice(format_args!("{changes} changes since the last snapshot. Saving..."));
    // A failure has been logged, and is tried again later.
    _ = save_in_background(context);
    now
}
