//! Serving replicas: taking them on, feeding them from the backlog, and hearing how far they are.

mod full_sync;
mod replica;

use std::collections::HashMap;
use std::time::Duration;

use replica::Stage;
pub use replica::{Introduction, Replica, Wants};

use super::{HistoryId, Point, Replicated, Replication, TICK_MILLIS};
use crate::engine::{ClientId, Clients, Conditions, Context, Core, Ending, Offset, Serial};
use crate::resp::Reply;
use crate::sys::UnixMillis;

/// A smaller backlog would save nothing.
const BACKLOG_BYTES_MIN: usize = 16 * 1024;
pub(super) const ASK_FOR_ACK: &[&str] = &["REPLCONF", "GETACK", "*"];

#[derive(Default)]
pub struct Replicas {
    /// Those whose clients have gone stay until the next commit.
    all: Vec<Replica>,
    introductions: HashMap<ClientId, (Serial, Introduction)>,
    production: Option<full_sync::Production>,
    /// Goes up with every acknowledgement.
    pub progress: u64,
    /// Someone is waiting, so they are to acknowledge at once.
    pub are_acks_wanted: bool,
    last_tick: UnixMillis,
    last_ping: UnixMillis,
    alone_since: Option<UnixMillis>,
}

/// How a client has asked to become a replica.
#[derive(Clone, Copy)]
pub enum Request {
    /// It never acknowledges, and cannot resume.
    Sync,
    /// With the point that it has come to, if any.
    Psync(Option<Point>),
}

impl Replicas {
    pub fn iter<'a>(&'a self, clients: &'a Clients) -> impl Iterator<Item = &'a Replica> + Clone {
        self.all.iter().filter(|replica| replica.is_connected(clients))
    }

    /// What a client has said about itself, ahead of asking for the stream.
    pub fn introduction(&mut self, client: ClientId, clients: &Clients) -> &mut Introduction {
        let (serial, introduction) = self.introductions.entry(client).or_default();
        if std::mem::replace(serial, clients[client].serial) != *serial {
            *introduction = Introduction::default();
        }
        introduction
    }

    /// `synced` is how far the replica's log is on its disk.
    pub fn acknowledge(&mut self, client: Serial, applied: Offset, synced: Option<Offset>, now: UnixMillis) {
        if let Some(replica) = self.all.iter_mut().find(|replica| replica.serial == client) {
            replica.acknowledge(applied, synced, now);
            self.progress += 1;
        }
    }

    /// How many count toward `min-replicas-to-write`, if that is in use.
    pub fn healthy_count(&self, core: &Core, now: UnixMillis) -> Option<usize> {
        let lag_max = core.config.min_replicas_max_lag;
        let is_healthy = |replica: &&Replica| replica.is_online() && replica.lag(now).as_secs() <= lag_max;
        (core.config.min_replicas_to_write > 0 && lag_max > 0)
            .then(|| self.iter(&core.clients).filter(is_healthy).count())
    }
}

/// Takes `client` on as a replica. `reply` is its own.
pub fn attach<S: Replicated>(
    context: &mut Context<S>,
    client: ClientId,
    request: Request,
    reply: &mut Reply,
) {
    S::commit(context);
    context.make_replica(client);
    let Replication { history, replicas, stats, .. } = context.services.replication();
    let (core, now) = (&mut *context.core, context.db.now());
    let introduction = std::mem::take(replicas.introduction(client, &core.clients));
    let mut replica = Replica::new(client, &core.clients, introduction, request, now);
    core.log.notice(format_args!("Replica {replica} asks for synchronization"));
    match request {
        Request::Psync(Some(point)) if history.can_resume(point) => {
            let id =
                if replica.introduction.knows_new_ids { format!(" {}", history.id) } else { String::new() };
            reply.status(&format!("CONTINUE{id}"));
            (replica.stage, replica.sent) = (Stage::Streaming, point.offset);
            stats.resumptions += 1;
            core.log.notice(format_args!(
                "Partial resynchronization request from {replica} accepted. Sending {} bytes of backlog.",
                history.backlog.bytes_after(point.offset)
            ));
        }
        _ => {
            stats.full_syncs += 1;
            if let Request::Psync(Some(_)) = request {
                stats.refused_resumptions += 1;
                core.log.notice(format_args!(
                    "Partial resynchronization not accepted: the backlog lacks what {replica} has missed"
                ));
            }
        }
    }
    if replicas.all.is_empty() {
        replicas.last_ping = now;
    }
    let starts_recording = !history.is_recorded && replica.introduction.wants == Wants::Everything;
    replicas.all.push(replica);
    if starts_recording {
        (history.id, history.former, history.is_recorded) = (HistoryId::random(&mut core.rng), None, true);
        super::listen(context);
    }
}

/// Sends each replica what it can take now, and frees what none needs.
pub fn feed<S: Replicated>(context: &mut Context<S>) {
    let Replication { history, replicas, stats, .. } = context.services.replication();
    if !history.is_recorded && replicas.all.is_empty() {
        return;
    }
    let (core, backlog) = (&mut *context.core, &mut history.backlog);
    replicas.all.retain(|replica| {
        let is_connected = replica.is_connected(&core.clients);
        if !is_connected {
            core.log.notice(format_args!("Connection with replica {replica} lost."));
        }
        is_connected
    });
    let size = core.config.repl_backlog_size.max(BACKLOG_BYTES_MIN);
    let mut needed = Offset(backlog.end().0.saturating_sub(size as u64));
    for replica in replicas.all.iter_mut().filter(|replica| replica.needs_backlog()) {
        stats.bytes_out += replica.feed(backlog, &mut core.clients, context.host);
        if replica.is_too_far_behind(backlog, &core.config, context.db.now()) {
            core.stats.output_limit_disconnections += 1;
            core.log.warning(format_args!(
                "Client {replica} scheduled to be closed ASAP for overcoming of output buffer limits."
            ));
            core.clients.end(replica.client, Ending::AtOnce);
        } else {
            needed = needed.min(replica.holds_from());
        }
    }
    backlog.forget_before(needed);
    core.memory.replica_bytes = backlog.memory_bytes().saturating_sub(size);
}

/// Puts a request for acknowledgements in the stream, if one is wanted.
pub fn ask_for_acks<S: Replicated>(context: &mut Context<S>) {
    let replicas = &mut context.services.replication().replicas;
    // During a pause the offset must stand still. Replicas acknowledge every second anyway.
    if replicas.are_acks_wanted && !context.core.conditions.intersects(Conditions::PAUSED | Conditions::BUSY)
    {
        replicas.are_acks_wanted = false;
        if !replicas.all.is_empty() {
            context.core.stream.tell_replicas(ASK_FOR_ACK);
        }
    }
}

pub(super) fn drop_all<S: Replicated>(context: &mut Context<S>) {
    for replica in context.services.replication().replicas.all.drain(..) {
        if replica.is_connected(&context.core.clients) {
            context.core.clients.end(replica.client, Ending::AtOnce);
        }
    }
}

pub(super) fn do_chores<S: Replicated>(context: &mut Context<S>) -> UnixMillis {
    let next = full_sync::do_chores(context);
    let (replicas, now) = (&mut context.services.replication().replicas, context.db.now());
    if replicas.all.is_empty() {
        return next.min(retire_backlog(context));
    }
    replicas.alone_since = None;
    if !(replicas.last_tick..replicas.last_tick.plus_millis(TICK_MILLIS)).contains(&now) {
        replicas.last_tick = now;
        tick(context);
    }
    next.min(context.services.replication().replicas.last_tick.plus_millis(TICK_MILLIS))
}

fn tick<S: Replicated>(context: &mut Context<S>) {
    let (replicas, core, now) =
        (&mut context.services.replication().replicas, &mut *context.core, context.db.now());
    replicas.last_ping = replicas.last_ping.min(now);
    if now.since(replicas.last_ping).as_secs() >= core.config.repl_ping_replica_period
        && !core.conditions.contains(Conditions::PAUSED)
        && core.stream.tell_replicas(&["PING"])
    {
        replicas.last_ping = now;
    }
    let patience = Duration::from_secs(core.config.repl_timeout);
    for replica in &replicas.all {
        if !replica.is_connected(&core.clients) {
            continue;
        }
        if matches!(replica.stage, Stage::Queued | Stage::AwaitingFile) {
            // An empty line tells it that the primary is alive.
            core.clients.reply_to(replica.client).raw(b"\n");
        } else if replica.owes_word(&core.clients) && replica.lag(now) > patience {
            let phase = if replica.is_online() { "streaming" } else { "full" };
            core.log.warning(format_args!("Disconnecting timedout replica ({phase} sync): {replica}"));
            core.clients.end(replica.client, Ending::AtOnce);
        }
    }
}

/// Stops recording on a primary that has long had no replica. Returns when that will be.
fn retire_backlog<S: Replicated>(context: &mut Context<S>) -> UnixMillis {
    let Replication { history, replicas, link, .. } = context.services.replication();
    let seconds = context.core.config.repl_backlog_ttl;
    if !history.is_recorded || link.is_some() || seconds == 0 {
        replicas.alone_since = None;
        return UnixMillis::NEVER;
    }
    let due = replicas
        .alone_since
        .get_or_insert(context.db.now())
        .plus_millis(seconds.cast_signed().saturating_mul(1000));
    if due > context.db.now() {
        return due;
    }
    context.core.log.notice(format_args!(
        "Replication backlog freed after {seconds} seconds without connected replicas."
    ));
    super::forget_history(context);
    UnixMillis::NEVER
}
