//! Replacing the data with a primary's snapshot.
//!
//! The old data goes only once the whole snapshot has proved good. A thread reads it as it arrives,
//! in one of two ways. *Beside*: it builds the new data next to the old, which is quickest.
//! *In turn*: it only checks the snapshot and spools it to a file, which it loads after freeing the
//! old data, so that the two are never in memory together.

use std::time::Duration;

use super::framing::{self, Frame};
use super::{Break, Stage, fill_inbox, follow, link};
use crate::config::DisklessLoad;
use crate::engine::{Cause, Conditions, Context};
use crate::keyspace::Freeing;
use crate::persistence::intake::{Intake, Method, Received};
use crate::persistence::replacing;
use crate::replication::history::selected_in;
use crate::replication::{History, Point, Replicated, primary};
use crate::sys::UnixMillis;

const READ_BYTES: usize = 256 * 1024;
const CHECK_MILLIS: i64 = 1;
/// A load that is over this soon is not worth an error to any client.
const UNNOTICED: Duration = Duration::from_millis(20);

pub struct FullSync {
    point: Point,
    phase: Phase,
    progress: Progress,
    /// When the new data began to be built beside the old.
    loading_since: Option<UnixMillis>,
}

enum Phase {
    AwaitingHeader,
    /// Without a frame, all of it has arrived.
    Reading(Option<Frame>, Intake),
    /// The old data has gone.
    LoadingSpool(Intake),
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub read_bytes: u64,
    pub total_bytes: Option<u64>,
}

impl FullSync {
    pub fn new(point: Point) -> Box<Self> {
        Box::new(Self {
            point,
            phase: Phase::AwaitingHeader,
            progress: Progress::default(),
            loading_since: None,
        })
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// Only stopping the server gets here once the old data has gone.
    pub fn abandon<S>(self, context: &mut Context<S>) {
        if !matches!(self.phase, Phase::LoadingSpool(_)) {
            context.core.conditions.remove(Conditions::ANY_LOADING);
        }
    }
}

fn parts<S: Replicated>(services: &mut S) -> (&mut FullSync, &mut Vec<u8>) {
    let link = link(services);
    let Stage::Copying(sync) = &mut link.stage else { unreachable!("a full sync is under way") };
    (sync, &mut link.inbox)
}

pub fn go_on<S: Replicated>(context: &mut Context<S>) -> Result<UnixMillis, Break> {
    let now = context.db.now();
    announce_loading(context);
    let (intake, is_hungry) = match &mut parts(context.services).0.phase {
        Phase::AwaitingHeader => return read_header(context),
        Phase::Reading(frame, intake) => (intake, frame.is_some()),
        Phase::LoadingSpool(intake) => (intake, false),
    };
    intake.follow_settings(&context.core.config);
    match intake.outcome(Duration::ZERO) {
        Some(outcome) => take_over(context, outcome).map(|()| now),
        None if is_hungry && intake.has_room() => {
            Ok(if read_more(context)? { now } else { now.plus_millis(10 * CHECK_MILLIS) })
        }
        None => {
            // It is not the primary that keeps this replica waiting.
            link(context.services).heard_at = now;
            Ok(now.plus_millis(CHECK_MILLIS))
        }
    }
}

fn announce_loading<S: Replicated>(context: &mut Context<S>) {
    let current_id = context.services.replication().history.id;
    let (sync, _) = parts(context.services);
    let is_announced = context.core.conditions.intersects(Conditions::ANY_LOADING);
    if !is_announced && sync.loading_since.is_some_and(|since| context.db.now().since(since) > UNNOTICED) {
        // Data of the same history is only late, and may be served meanwhile.
        let is_kin =
            sync.point.id == current_id && context.core.config.repl_diskless_load == DisklessLoad::SwapDb;
        context.core.conditions.insert(if is_kin { Conditions::LOADING_ASIDE } else { Conditions::LOADING });
    }
}

fn read_header<S: Replicated>(context: &mut Context<S>) -> Result<UnixMillis, Break> {
    let Some(header) = framing::take_line(parts(context.services).1)? else {
        return Ok(if fill_inbox(context, 1024)? { context.db.now() } else { UnixMillis::NEVER });
    };
    let frame = Frame::parse(&header)?;
    let is_beside =
        context.core.config.repl_diskless_load == DisklessLoad::SwapDb || context.db.key_count() == 0;
    let intake = Intake::start(context, if is_beside { Method::Load } else { Method::Spool });
    let intake = intake.map_err(|error| Break::Unloadable(error.to_string()))?;
    let (sync, _) = parts(context.services);
    sync.progress.total_bytes = if let Frame::Length(len) = frame { Some(len) } else { None };
    sync.phase = Phase::Reading(Some(frame), intake);
    Ok(context.db.now())
}

/// Says whether anything has come.
fn read_more<S: Replicated>(context: &mut Context<S>) -> Result<bool, Break> {
    // What came with the header may be all, and the connection may have ended since.
    let has_news = pass_on(context)
        || fill_inbox(context, READ_BYTES).inspect_err(|_| {
            let offset = parts(context.services).0.progress.read_bytes;
            context.core.log.warning(format_args!(
                "Internal error in RDB reading offset {offset}: the transfer has broken off"
            ));
        })?;
    pass_on(context);
    Ok(has_news)
}

/// Hands the thread what the inbox has for it, and says whether there was any.
fn pass_on<S: Replicated>(context: &mut Context<S>) -> bool {
    let (sync, inbox) = parts(context.services);
    let Phase::Reading(frame, intake) = &mut sync.phase else { unreachable!("the header has come") };
    let piece = frame.as_mut().map(|frame| frame.cut(inbox));
    let Some((mut bytes, is_last)) = piece.filter(|(bytes, is_last)| *is_last || !bytes.is_empty()) else {
        return false;
    };
    if sync.loading_since.is_none() && intake.method() == Method::Load {
        context.core.log.notice("MASTER <-> REPLICA sync: Loading DB in memory");
        sync.loading_since = Some(context.db.now());
    }
    sync.progress.read_bytes += bytes.len() as u64;
    bytes.shrink_to(2 * bytes.len());
    intake.supply(bytes);
    if is_last {
        *frame = None;
        intake.end_input();
    }
    true
}

fn take_over<S: Replicated>(
    context: &mut Context<S>,
    outcome: Result<Received, String>,
) -> Result<(), Break> {
    let (sync, _) = parts(context.services);
    let (point, is_old_data_gone) = (sync.point, matches!(sync.phase, Phase::LoadingSpool(_)));
    let mut received = match outcome {
        Ok(received) => received,
        Err(error) if is_old_data_gone => {
            context.core.fatal_error =
                Some(format!("Fatal error loading the snapshot from the primary. {error}"));
            return Err(Break::Halt(error));
        }
        Err(error) => return Err(Break::Unloadable(error)),
    };
    let db = selected_in(&received.contents.fields, context.db);
    let db = db.ok_or_else(|| Break::Unloadable("its stream is in a database beyond 'databases'".into()))?;
    if !is_old_data_gone {
        give_up_old_data(context, point, &received)?;
    }
    context.db.exchange(&mut received.keyspace);
    context.apply_effects(Cause::Server);
    if received.method == Method::Spool {
        context.core.log.notice("MASTER <-> REPLICA sync: Loading DB in memory");
        context.core.conditions.insert(Conditions::LOADING);
        let mut intake = Intake::load_spool(context, received);
        let outcome = intake.outcome(UNNOTICED);
        parts(context.services).0.phase = Phase::LoadingSpool(intake);
        return outcome.map_or(Ok(()), |outcome| take_over(context, outcome));
    }
    context
        .core
        .log
        .notice(format_args!("Done loading RDB, keys loaded: {}.", received.contents.stats.keys_loaded));
    replacing::finish(context, received);
    context.services.replication().history = History::starting_at(point, db);
    context.core.conditions.remove(Conditions::ANY_LOADING);
    context.core.log.notice("MASTER <-> REPLICA sync: Finished with success");
    follow(context)
}

/// Does all that may still fail, and then ends all that depends on the old data.
fn give_up_old_data<S: Replicated>(
    context: &mut Context<S>,
    point: Point,
    received: &Received,
) -> Result<(), Break> {
    let (old_keys, new_keys) = (context.db.key_count() as u64, received.contents.stats.keys_loaded);
    let is_stranger = point.id != context.services.replication().history.id;
    let is_persistent = context.core.config.appendonly || !context.core.config.save.is_empty();
    // A primary that has restarted empty may have had a few writes since.
    if is_persistent && is_stranger && new_keys < old_keys.div_ceil(2) {
        let path = replacing::keep_aside(context).map_err(|error| {
            Break::Unloadable(format!("the data that it would replace cannot be kept: {error}"))
        })?;
        context.core.log.warning(format_args!(
            "The primary has {new_keys} keys and another history. The {old_keys} keys that were here are kept in {}",
            path.display()
        ));
    }
    S::replace_libraries(context, &received.contents.functions).map_err(|error| {
        Break::Halt(format!("a function library cannot be loaded ({})", error.text().escape_ascii()))
    })?;
    primary::drop_all(context);
    replacing::begin(context);
    if context.core.config.replica_lazy_flush {
        context.db.flush_all(Freeing::InBackground);
    }
    Ok(())
}
