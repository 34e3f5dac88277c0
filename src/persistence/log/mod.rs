//! The append-only log: a base, the writes since, and a manifest that names their files.
//!
//! Writes reach the file before their replies leave, whatever `appendfsync` says, so a crash of the
//! process loses nothing that was acknowledged. Syncing guards against a crash of the machine.

mod appender;
mod finding;
pub mod manifest;
pub mod reader;
mod rewrite;

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::time::Duration;

use appender::{Appender, Syncer};
pub(super) use finding::find;
use manifest::{Manifest, Names};
pub use rewrite::rewrite_in_background;
pub(super) use rewrite::{finish_rewrite, rewrite};

use super::files::{self, Draft};
use super::job::{JobKind, Place};
use super::{Durable, abandon_job, update_refusal};
use crate::config::AppendFsync;
use crate::engine::{Context, Offset, Reader};
use crate::sys::UnixMillis;

const SYNC_INTERVAL_MILLIS: i64 = 1000;
const SYNC_CHECK_MILLIS: i64 = 2;
const WRITE_RETRY_MILLIS: i64 = 100;

enum State {
    Off,
    /// The files on disk do not hold the data, and only a rewrite can make them. Once one has
    /// begun, the writes since then go to a draft that will follow its base.
    Rebuilding(Option<(Appender, Draft)>),
    On(Appender),
}

/// The log's place, locked against other servers. Logs of other names may share the directory.
struct Home {
    names: Names,
    manifest: Manifest,
    _lock: File,
}

pub struct Log {
    state: State,
    home: Option<Home>,
    syncer: Syncer,
    /// While it lasts, writes are refused, and the replies that wait for the log are held.
    failure: Option<io::Error>,
    /// The size of all files but the open one.
    closed_bytes: u64,
    pub rewrites: rewrite::Rewrites,
    /// The pause before each write that tests ask for.
    pub write_delay: Duration,
}

impl Log {
    pub(super) fn new() -> Self {
        Self {
            state: State::Off,
            home: None,
            syncer: Syncer::new(),
            failure: None,
            closed_bytes: 0,
            rewrites: rewrite::Rewrites::default(),
            write_delay: Duration::ZERO,
        }
    }

    pub fn is_enabled(&self) -> bool {
        !matches!(self.state, State::Off)
    }

    pub fn failure(&self) -> Option<&io::Error> {
        self.failure.as_ref()
    }

    pub fn size(&self) -> u64 {
        self.closed_bytes + self.state.appender().map_or(0, |appender| appender.file_bytes)
    }

    pub fn buffered_bytes(&self) -> usize {
        self.state.appender().map_or(0, Appender::buffered_bytes)
    }

    /// Changes whenever `has_synced` may have.
    pub fn progress(&self) -> u64 {
        self.syncer.synced.0 * 4 + self.is_enabled() as u64 + matches!(self.state, State::On(_)) as u64
    }

    pub(super) fn has_files(&self) -> bool {
        self.home.as_ref().is_some_and(|home| home.manifest.parts().next().is_some())
    }

    pub(super) fn awaits_base(&self) -> bool {
        matches!(self.state, State::Rebuilding(_))
    }

    /// Whether a rewrite is waiting for its turn.
    pub fn awaits_rewrite(&self) -> bool {
        self.rewrites.is_scheduled || matches!(self.state, State::Rebuilding(None))
    }

    pub fn is_syncing(&self) -> bool {
        self.syncer.is_busy
    }

    /// Whether the write stream up to `offset` would survive a crash of the machine.
    pub fn has_synced(&self, offset: Offset) -> bool {
        matches!(self.state, State::On(_)) && self.syncer.synced >= offset
    }

    /// Takes the log's directory, and reads its manifest if it has one.
    fn claim(&mut self, names: Names) -> io::Result<Option<&Manifest>> {
        if self.home.as_ref().is_none_or(|home| home.names.directory != names.directory) {
            let about = |error| files::about(&names.directory, error);
            fs::create_dir_all(&names.directory).map_err(about)?;
            files::sync_directory(names.directory.parent().expect("the path is absolute"))?;
            let lock = File::create(names.lock()).map_err(about)?;
            lock.try_lock().map_err(|error| match error {
                TryLockError::WouldBlock => about(io::Error::other(
                    "another server is using this append only file; give each its own 'dir' or 'appendfilename'",
                )),
                TryLockError::Error(error) => about(error),
            })?;
            self.home = Some(Home { manifest: Manifest::default(), names, _lock: lock });
        }
        let home = self.home.as_mut().expect("it has just been set");
        home.manifest = Manifest::read(&home.names.manifest())?.unwrap_or_default();
        Ok(Some(&home.manifest).filter(|manifest| **manifest != Manifest::default()))
    }

    pub(super) fn release(&mut self) {
        self.home = None;
    }

    /// Goes on appending to a log that has just been loaded. `is_sealed` if its end has a checksum.
    pub(super) fn resume(&mut self, is_sealed: bool, at: Offset) -> io::Result<()> {
        let home = self.home.as_mut().expect("the log was claimed to be loaded");
        let appender = match home.manifest.increments.last() {
            None => rewrite::add_increment(home, at)?,
            Some(part) => {
                let mut file = OpenOptions::new().append(true).open(home.names.path(part))?;
                if !is_sealed {
                    file.write_all(reader::seal(b"").as_bytes())?;
                }
                let file_bytes = file.metadata()?.len();
                Appender::new(file, file_bytes, at)
            }
        };
        self.turn_on(appender);
        self.syncer.synced = at;
        Ok(())
    }

    fn turn_on(&mut self, appender: Appender) {
        self.state = State::On(appender);
        self.measure();
        self.rewrites.base_bytes = self.size();
    }

    fn measure(&mut self) {
        let Some(Home { names, manifest, .. }) = &self.home else { return };
        let closed = manifest.parts().count().saturating_sub(usize::from(matches!(self.state, State::On(_))));
        let sizes = manifest.parts().take(closed).filter_map(|part| fs::metadata(names.path(part)).ok());
        self.closed_bytes = sizes.map(|file| file.len()).sum();
    }

    pub(super) fn note_abandoned_rewrite(&mut self) {
        if let State::Rebuilding(increment) = &mut self.state {
            *increment = None;
        }
    }

    /// After a failed sync, the kernel may have dropped the bytes that it could not write, and a
    /// second sync would succeed without them.
    fn note_failed_sync(&mut self, error: io::Error) {
        (self.state, self.failure) = (State::Rebuilding(None), Some(error));
    }
}

impl State {
    fn appender(&self) -> Option<&Appender> {
        match self {
            Self::On(appender) | Self::Rebuilding(Some((appender, _))) => Some(appender),
            Self::Off | Self::Rebuilding(None) => None,
        }
    }

    fn appender_mut(&mut self) -> Option<&mut Appender> {
        match self {
            Self::On(appender) | Self::Rebuilding(Some((appender, _))) => Some(appender),
            Self::Off | Self::Rebuilding(None) => None,
        }
    }
}

/// Writes a batch of the write stream, before any reply to it is sent. If that fails, those replies
/// are held until it has succeeded.
pub fn append<S: Durable>(context: &mut Context<S>, batch: &[u8]) {
    let (log, config) = (&mut context.services.persistence().log, &context.core.config);
    // A batch is empty if all of it was for the replicas.
    let Some(appender) = log.state.appender_mut().filter(|_| !batch.is_empty()) else { return };
    appender.accept(
        batch,
        context.core.stream.taken(),
        config.aof_timestamp_enabled.then(|| context.db.now()),
    );
    if log.failure.is_none() {
        flush(context);
    }
}

fn flush<S: Durable>(context: &mut Context<S>) {
    let syncs = context.core.config.appendfsync == AppendFsync::Always && !is_sync_put_off(context);
    let log = &mut context.services.persistence().log;
    let (had_failed, is_on) = (log.failure.is_some(), matches!(log.state, State::On(_)));
    let Some(appender) = log.state.appender_mut() else { return };
    std::thread::sleep(log.write_delay);
    match appender.write().map(|()| if syncs && is_on { log.syncer.sync(appender) } else { Ok(()) }) {
        Ok(Ok(())) if is_on => log.failure = None,
        Ok(Ok(())) => {}
        // This is news even after a failed write, since it spoils a rewrite that is under way.
        Ok(Err(error)) => {
            log.note_failed_sync(error);
            return report_health(context);
        }
        Err(error) => log.failure = Some(error),
    }
    if had_failed != log.failure.is_some() {
        report_health(context);
    }
}

/// Acts on a failure that has just begun or ended.
fn report_health<S: Durable>(context: &mut Context<S>) {
    let log = &context.services.persistence().log;
    match &log.failure {
        Some(error) => {
            context
                .core
                .log
                .warning(format_args!("Error writing to the AOF file: {error}. Refusing writes."));
            context.core.clients.hold_replies();
        }
        None => {
            context.core.log.notice("AOF write error looks solved, Kermes can write again.");
            context.core.clients.release_replies();
        }
    }
    // A rewrite that is under way counts on the increment that has failed.
    if matches!(log.state, State::Rebuilding(None)) {
        abandon_job(context, JobKind::Rewrite);
    }
    update_refusal(context);
}

fn is_sync_put_off<S: Durable>(context: &mut Context<S>) -> bool {
    context.core.config.no_appendfsync_on_rewrite && context.services.persistence().job.is_some()
}

/// Starts or stops logging, to suit the `appendonly` setting.
pub fn follow_setting<S: Durable>(context: &mut Context<S>) {
    S::commit(context);
    let persistence = context.services.persistence();
    let (is_wanted, log) = (context.core.config.appendonly, &mut persistence.log);
    // The end of loading looks at the setting again.
    if is_wanted == log.is_enabled() || persistence.loader.is_some() {
        return;
    }
    if is_wanted {
        (log.state, log.rewrites.not_before) = (State::Rebuilding(None), UnixMillis(0));
    } else {
        if let State::On(appender) = &mut log.state
            && let Err(error) = appender.write().and_then(|()| log.syncer.sync(appender))
        {
            context.core.log.warning(format_args!("The end of the append only file may be lost: {error}"));
        }
        (log.state, log.failure, log.home, log.rewrites.is_scheduled) = (State::Off, None, None, false);
        context.core.clients.release_replies();
    }
    abandon_job(context, JobKind::Rewrite);
    listen(context);
    update_refusal(context);
}

/// The data has been replaced, so the files no longer lead to it.
pub(super) fn start_over<S: Durable>(context: &mut Context<S>) {
    let log = &mut context.services.persistence().log;
    if log.is_enabled() {
        (log.state, log.rewrites.not_before) = (State::Rebuilding(None), UnixMillis(0));
    }
}

/// Has the engine record the write stream while the log needs it.
pub(super) fn listen<S: Durable>(context: &mut Context<S>) {
    let is_enabled = context.services.persistence().log.is_enabled();
    context.core.stream.set_reader(Reader::LOG, is_enabled, &mut context.db.journal);
}

/// Returns once the files on disk hold every write so far.
pub(super) fn make_durable<S: Durable>(context: &mut Context<S>) -> io::Result<()> {
    S::commit(context);
    let log = &mut context.services.persistence().log;
    match &mut log.state {
        State::Off => Ok(()),
        State::Rebuilding(_) if context.core.is_mid_command() => Err(io::Error::other("a script is running")),
        State::Rebuilding(_) => rewrite(context, Place::Foreground),
        State::On(appender) => {
            appender.write()?;
            let Err(error) = log.syncer.sync(appender) else { return Ok(()) };
            let copy = io::Error::other(error.to_string());
            log.note_failed_sync(error);
            report_health(context);
            Err(copy)
        }
    }
}

pub(super) fn do_chores<S: Durable>(context: &mut Context<S>) -> UnixMillis {
    let next_rewrite = rewrite::rewrite_if_due(context);
    let log = &mut context.services.persistence().log;
    if !log.is_enabled() {
        return next_rewrite;
    }
    // The start of a rewrite may have emptied the buffer, but only a flush ends the failure.
    let is_retrying = log.failure.is_some() && (log.buffered_bytes() > 0 || !log.awaits_base());
    if is_retrying {
        flush(context);
    }
    let next_retry =
        if is_retrying { context.db.now().plus_millis(WRITE_RETRY_MILLIS) } else { UnixMillis::NEVER };
    let next_sync = sync_if_due(context);
    context.core.memory.log_bytes = context.services.persistence().log.buffered_bytes();
    next_rewrite.min(next_retry).min(next_sync)
}

fn sync_if_due<S: Durable>(context: &mut Context<S>) -> UnixMillis {
    let syncs = context.core.config.appendfsync != AppendFsync::No && !is_sync_put_off(context);
    let (log, now) = (&mut context.services.persistence().log, context.db.now());
    if log.syncer.is_busy
        && let Err(error) = log.syncer.collect()
    {
        log.note_failed_sync(error);
        report_health(context);
        return now;
    }
    let State::On(appender) = &log.state else { return UnixMillis::NEVER };
    let due = log.syncer.last_started.min(now).plus_millis(SYNC_INTERVAL_MILLIS);
    let is_needed = syncs && !log.syncer.is_busy && log.syncer.synced < appender.written;
    if is_needed && due <= now {
        log.syncer.start(appender, now);
    }
    match (log.syncer.is_busy, is_needed) {
        (true, _) => now.plus_millis(SYNC_CHECK_MILLIS),
        (false, true) => due,
        (false, false) => UnixMillis::NEVER,
    }
}
