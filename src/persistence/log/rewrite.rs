//! Replacing the log's files with a new base.
//!
//! A rewrite starts a new increment at the moment of the fork. When the base is written, a new
//! manifest names just those two. Until that is renamed into place, the old one is still true.

use std::fs::{self, File};
use std::io;

use super::appender::Appender;
use super::manifest::{Manifest, Names, Part};
use super::{Home, Log, State, report_health};
use crate::config::AppendFsync;
use crate::engine::{Context, Offset};
use crate::persistence::Durable;
use crate::persistence::dump::Format;
use crate::persistence::files::{self, Draft};
use crate::persistence::job::{self, JobKind, Place, Product};
use crate::sys::UnixMillis;

/// Each failure in a row doubles the pause before the next automatic try.
const FIRST_PAUSE_MILLIS: i64 = 250;
const PAUSE_DOUBLINGS_MAX: u64 = 8;

#[derive(Default)]
pub struct Rewrites {
    pub is_scheduled: bool,
    pub started_count: u64,
    pub failures_in_a_row: u64,
    /// The log's size after the last one, which its growth is measured against.
    pub base_bytes: u64,
    pub(super) not_before: UnixMillis,
}

/// No other job may be running, and no command be half done.
pub fn rewrite_in_background<S: Durable>(context: &mut Context<S>) -> io::Result<()> {
    rewrite(context, Place::Background)
}

pub fn rewrite<S: Durable>(context: &mut Context<S>, place: Place) -> io::Result<()> {
    S::commit(context);
    context.core.stream.forget_selection();
    let (log, names) = (&mut context.services.persistence().log, Names::new(&context.core.config));
    let had_failed = log.failure.is_some();
    log.rewrites.is_scheduled = false;
    log.rewrites.started_count += 1;
    let draft = log.start_increment(names, context.core.stream.taken());
    if !had_failed && log.failure.is_some() {
        report_health(context);
    }
    job::start(context, JobKind::Rewrite, draft, place)
}

impl Log {
    /// Sends the writes from now on to a new file, and returns the draft of the base before it.
    fn start_increment(&mut self, names: Names, at: Offset) -> io::Result<Draft> {
        if let State::On(appender) = &mut self.state {
            // Only the last file may have a torn end, so this one must be whole on the disk first.
            if let Err(error) = appender.write().and_then(|()| self.syncer.sync(appender)) {
                self.note_failed_sync(error);
            } else if self.home.as_ref().is_some_and(|home| home.names.directory != names.directory) {
                self.state = State::Rebuilding(None);
            }
        }
        if !matches!(self.state, State::On(_)) {
            self.note_abandoned_rewrite();
            self.claim(names)?;
        }
        let home = self.home.as_mut().expect("the log has been claimed");
        let base = Draft::create(home.names.base_draft())?;
        match &mut self.state {
            State::Off => {}
            // An increment that a failed rewrite began, and that is still empty, will do again.
            State::On(appender) if appender.file_bytes == 0 && self.rewrites.failures_in_a_row > 0 => {}
            State::On(appender) => *appender = add_increment(home, at)?,
            State::Rebuilding(increment) => {
                let draft = Draft::create(home.names.increment_draft())?;
                *increment = Some((Appender::new(draft.file.try_clone()?, 0, at), draft));
                // That counts only once the base has been adopted, which holds all before.
                self.syncer.synced = at;
            }
        }
        self.measure();
        Ok(base)
    }

    /// Makes the new base and the increment after it the whole log. Returns the files that were.
    fn adopt_base(
        &mut self,
        Product { mut draft, format, .. }: Product,
        fsync: AppendFsync,
    ) -> io::Result<Vec<Part>> {
        let Home { names, manifest: old, .. } = self.home.as_mut().expect("the log has been claimed");
        let base = names.part(old.next_base(), if format == Format::Rdb { "base.rdb" } else { "base.aof" });
        let increment = match &mut self.state {
            State::Off | State::Rebuilding(None) => None,
            State::On(_) => old.increments.last().cloned(),
            State::Rebuilding(Some((appender, _))) => {
                appender.write()?;
                // It may be large by now, so it is left to the thread if it can be.
                if fsync == AppendFsync::Always {
                    self.syncer.sync(appender)?;
                }
                Some(names.part(old.next_increment(), "incr.aof"))
            }
        };
        let new = Manifest {
            base: Some(base.clone()),
            increments: increment.into_iter().collect(),
            history: Vec::new(),
        };
        // The draft comes first: after a crash, it says which renames to undo.
        let mut manifest_draft = new.draft(names)?;
        draft.rename(&names.path(&base))?;
        if let State::Rebuilding(Some((_, increment_draft))) = &mut self.state {
            increment_draft.rename(&names.path(&new.increments[0]))?;
        }
        files::sync_directory(&names.directory)?;
        manifest_draft.rename(&names.manifest())?;
        let old = std::mem::replace(old, new.clone());
        files::sync_directory(&names.directory)?;
        Ok(old
            .parts()
            .chain(&old.history)
            .filter(|part| new.parts().all(|kept| kept.name != part.name))
            .cloned()
            .collect())
    }
}

/// Creates the next increment, and names it in the manifest.
pub(super) fn add_increment(home: &mut Home, at: Offset) -> io::Result<Appender> {
    let (mut manifest, part) =
        (home.manifest.clone(), home.names.part(home.manifest.next_increment(), "incr.aof"));
    let path = home.names.path(&part);
    let file = File::create(&path).map_err(|error| files::about(&path, error))?;
    manifest.increments.push(part);
    manifest.publish(&home.names)?;
    home.manifest = manifest;
    Ok(Appender::new(file, 0, at))
}

pub fn finish_rewrite<S: Durable>(context: &mut Context<S>, product: io::Result<Product>) -> io::Result<()> {
    let persistence = context.services.persistence();
    let log = &mut persistence.log;
    let fsync = context.core.config.appendfsync;
    let replaced = product.and_then(|product| log.adopt_base(product, fsync)).inspect_err(|error| {
        context.core.log.warning(format_args!("Background AOF rewrite failed: {error}"));
        if matches!(log.state, State::Rebuilding(Some(_))) {
            context.core.log.notice("Removing the temp incr aof file: the next rewrite will hold its writes");
        }
        log.note_abandoned_rewrite();
        let pause = FIRST_PAUSE_MILLIS << log.rewrites.failures_in_a_row.min(PAUSE_DOUBLINGS_MAX);
        log.rewrites.not_before = context.db.now().plus_millis(pause);
        log.rewrites.failures_in_a_row += 1;
    });
    if let (Ok(replaced), Some(home), false) = (&replaced, &log.home, context.core.config.aof_disable_auto_gc)
    {
        for path in replaced.iter().map(|part| home.names.path(part)) {
            _ = files::unlink_aside(&path, &mut persistence.janitor, || fs::remove_file(&path));
        }
    }
    if !log.is_enabled() {
        log.home = None;
    }
    replaced?;
    context.core.log.notice("Background AOF rewrite finished successfully");
    log.rewrites.failures_in_a_row = 0;
    let was_rebuilding = matches!(log.state, State::Rebuilding(_));
    match std::mem::replace(&mut log.state, State::Off) {
        State::On(appender) | State::Rebuilding(Some((appender, _))) => log.turn_on(appender),
        other => log.state = other,
    }
    if was_rebuilding && log.failure.take().is_some() {
        report_health(context);
    }
    Ok(())
}

/// Starts a rewrite if one is wanted and may start, and returns when to look again.
pub fn rewrite_if_due<S: Durable>(context: &mut Context<S>) -> UnixMillis {
    let (persistence, config, now) = (context.services.persistence(), &context.core.config, context.db.now());
    let (log, growth) = (&persistence.log, u128::from(config.auto_aof_rewrite_percentage));
    let has_grown = growth > 0
        && log.size() > config.auto_aof_rewrite_min_size as u64
        && u128::from(log.size()) * 100 >= u128::from(log.rewrites.base_bytes.max(1)) * (100 + growth);
    let due = match log.state {
        _ if persistence.job.is_some() => UnixMillis::NEVER,
        _ if log.rewrites.is_scheduled => now,
        State::Rebuilding(_) => log.rewrites.not_before,
        State::On(_) if has_grown => log.rewrites.not_before,
        State::On(_) | State::Off => UnixMillis::NEVER,
    };
    if due > now {
        return due;
    }
    // A failure has been logged, and is tried again later.
    _ = rewrite_in_background(context);
    now
}
