//! Being a primary, a replica, or both at once in a chain, on Redis's protocol.
//! Nothing here knows of sockets or of how commands work.
//!
//! ```text
//!  a primary:  write stream ──┬─► log                a replica:  uplink ──┬─► commands ──► log
//!                             └─► backlog ─► replicas                     └─► backlog ─► replicas
//! ```
//!
//! Replicas are clients, and are fed through their replies. The primary is reached through the
//! host's [`Uplink`](crate::engine::Uplink).

mod backlog;
pub mod failover;
mod history;
pub mod primary;
pub mod replica;
pub mod shutdown;

pub use backlog::Backlog;
pub use history::{History, HistoryId, Point, parse_offset};
use rand::Rng;

use crate::config::PrimaryAddress;
use crate::engine::{Conditions, Context, Ending, Error, Offset, Reader, Writes};
use crate::keyspace::{Hold, Listener};
use crate::persistence::{Durable, Fields};
use crate::sys::UnixMillis;

/// What replication needs of the engine's services, of which it is one.
pub trait Replicated: Durable {
    fn replication(&mut self) -> &mut Replication;

    /// Puts these function libraries in the place of all others. After an error, nothing has changed.
    fn replace_libraries(context: &mut Context<Self>, sources: &[Vec<u8>]) -> Result<(), Error>;
}

pub struct Replication {
    pub history: History,
    pub replicas: primary::Replicas,
    /// A server that has one is a replica.
    pub link: Option<Box<replica::Link>>,
    pub failover: Option<failover::Failover>,
    pub shutdown: Option<shutdown::Shutdown>,
    pub downtime: replica::Downtime,
    pub stats: Stats,
    /// The count of changes when the server became a replica, until the chores have looked at it.
    dirty_at_demotion: Option<u64>,
}

#[derive(Clone, Copy, Default)]
pub struct Stats {
    pub full_syncs: u64,
    pub resumptions: u64,
    pub refused_resumptions: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
}

impl Replication {
    pub fn new(rng: &mut impl Rng) -> Self {
        Self {
            history: History::unrecorded(Offset(0), rng),
            replicas: primary::Replicas::default(),
            link: None,
            failover: None,
            shutdown: None,
            downtime: replica::Downtime::default(),
            stats: Stats::default(),
            dirty_at_demotion: None,
        }
    }

    /// A replica passes on its primary's bytes instead.
    pub fn reads_write_stream(&self) -> bool {
        self.history.is_recorded && self.link.is_none()
    }

    pub fn add_writes(&mut self, writes: Writes) {
        if self.link.is_none() {
            self.history.extend(writes.for_replicas());
        }
    }

    /// Whether the data is a primary's, or follows one's.
    pub fn is_current(&self) -> bool {
        self.link.as_ref().is_none_or(|link| link.is_up())
    }
}

/// Heartbeats go out, and time-outs are checked, this often.
const TICK_MILLIS: i64 = 1000;

const ROLE_CHANGED: Error = Error::new(
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)",
);

/// Does what is due, and returns when to come again.
pub fn do_chores<S: Replicated>(context: &mut Context<S>) -> UnixMillis {
    follow_role_setting(context);
    // A transaction may write after its `REPLICAOF`, and no history has those writes.
    let dirty = context.db.journal.dirty();
    if context.services.replication().dirty_at_demotion.take().is_some_and(|then| then != dirty) {
        forget_history(context);
    }
    restore_history(context);
    let next = [failover::do_chores, replica::do_chores, primary::do_chores, shutdown::do_chores]
        .into_iter()
        .fold(UnixMillis::NEVER, |next, chores: fn(&mut Context<S>) -> _| next.min(chores(context)));
    update_conditions(context);
    next
}

/// Brings everything into line with settings that have just changed.
pub fn follow_settings<S: Replicated>(context: &mut Context<S>) {
    follow_role_setting(context);
    update_conditions(context);
}

/// Makes this server a replica of `primary`, or else a primary.
pub fn set_primary<S: Replicated>(context: &mut Context<S>, primary: Option<PrimaryAddress>) {
    let mut config = context.core.config.clone();
    config.replicaof = primary;
    context.core.set_config(config);
    follow_settings(context);
}

/// What a snapshot taken now should say, so that a server which loads it can resume.
pub fn snapshot_fields<S: Replicated>(context: &mut Context<S>) -> Fields {
    S::commit(context);
    let (Replication { history, link, .. }, stream) = (context.services.replication(), &context.core.stream);
    // Within a command, the data is ahead of the stream.
    if !history.is_recorded || !stream.is_settled() || context.core.is_mid_command() {
        return Fields::new();
    }
    history.fields(if link.is_some() { history.db } else { stream.selected().unwrap_or_default() })
}

/// Takes up the history of the snapshot that the server has started from.
fn restore_history<S: Replicated>(context: &mut Context<S>) {
    let fields = std::mem::take(&mut context.services.persistence().loaded_fields);
    let Some(mut history) = History::from_fields(&fields, context.db) else { return };
    if context.core.config.replicaof.is_none() {
        // Replicas may have had writes that came after the snapshot.
        history.branch(HistoryId::random(&mut context.core.rng));
    }
    S::commit(context);
    context.services.replication().history = history;
    listen(context);
}

fn follow_role_setting<S: Replicated>(context: &mut Context<S>) {
    let (link, wanted) = (&context.services.replication().link, &context.core.config.replicaof);
    if link.as_ref().map(|link| &link.address) == wanted.as_ref() {
        return;
    }
    let (was_primary, wanted) = (link.is_none(), wanted.clone());
    // What a transaction has written so far belongs to the old role.
    context.core.stream.finish_unit();
    S::commit(context);
    replica::disconnect(context);
    context.db.hold_expiry(Hold::REPLICA, wanted.is_some());
    let link = &mut context.services.replication().link;
    let down_since = link.as_ref().and_then(|link| link.changed_at);
    *link = wanted.map(|address| replica::Link::new(address, down_since));
    if was_primary {
        demote(context);
    } else if context.core.config.replicaof.is_none() {
        promote(context);
    }
    listen(context);
}

fn demote<S: Replicated>(context: &mut Context<S>) {
    let replication = context.services.replication();
    replication.history.db = context.core.stream.selected().unwrap_or_default();
    replication.dirty_at_demotion.get_or_insert(context.db.journal.dirty());
    // What they wait for would now be a write to a replica.
    for client in context.core.blocked.clients() {
        context.unblock(client, Some(ROLE_CHANGED));
        context.core.clients.end(client, Ending::AfterReplies);
    }
}

fn promote<S: Replicated>(context: &mut Context<S>) {
    let history = &mut context.services.replication().history;
    history.branch(HistoryId::random(&mut context.core.rng));
    let (id, offset) = (history.id, history.offset().0);
    context
        .core
        .log
        .notice(format_args!("This is a primary from offset {offset} on. New replication ID is {id}"));
    context.core.stream.forget_selection();
    // They learn the new id as they reconnect.
    primary::drop_all(context);
}

/// Has the engine record the write stream while replicas may need it.
fn listen<S: Replicated>(context: &mut Context<S>) {
    let is_needed = context.services.replication().reads_write_stream();
    context.core.stream.set_reader(Reader::REPLICAS, is_needed, &mut context.db.journal);
}

/// Makes sure that nobody resumes from the history so far.
fn forget_history<S: Replicated>(context: &mut Context<S>) {
    S::commit(context);
    primary::drop_all(context);
    let history = &mut context.services.replication().history;
    *history = History::unrecorded(history.offset(), &mut context.core.rng);
    context.core.memory.replica_bytes = 0;
    listen(context);
}

/// Makes the engine refuse exactly what the state of replication forbids.
fn update_conditions<S: Replicated>(context: &mut Context<S>) {
    let (replication, core) = (context.services.replication(), &mut *context.core);
    let is_short = replication.link.is_none()
        && replication
            .replicas
            .healthy_count(core, context.db.now())
            .is_some_and(|count| count < core.config.min_replicas_to_write);
    core.conditions.set(Conditions::TOO_FEW_REPLICAS, is_short);
    core.conditions
        .set(Conditions::STALE, !replication.is_current() && !core.config.replica_serve_stale_data);
    context
        .db
        .journal
        .set_listening(Listener::OWN_DEADLINES, replication.link.is_some() && !core.config.replica_read_only);
    let holds_writes = replication.failover.is_some() || replication.shutdown.is_some();
    context.hold_writes(holds_writes);
}
