//! Following a primary.
//!
//! ```text
//!     ┌──────────────────── any failure ◄─────────────────────┐
//!     ▼                                                       │
//!  Resting ──► Greeting ──┬── FULLRESYNC ──► Copying ──► Following ──► Halted
//!                         └── CONTINUE ──────────────────────▲    a command fails
//! ```

mod following;
mod framing;
mod full_sync;
mod handshake;

use std::io;
use std::time::Duration;

use following::Following;
use full_sync::FullSync;
pub use full_sync::Progress;
use handshake::{Answer, Handshake};

use super::failover::{self, Failover};
use super::{Replicated, Replication, TICK_MILLIS, primary};
use crate::config::PrimaryAddress;
use crate::engine::{Context, Host, Uplink};
use crate::sys::UnixMillis;

/// Each failure in a row doubles the pause before the next try.
const FIRST_PAUSE_MILLIS: i64 = 125;
/// Up to a second, and up to a minute where each try costs the primary a snapshot.
const PAUSE_DOUBLINGS_MAX: u32 = 3;
const COSTLY_PAUSE_DOUBLINGS_MAX: u32 = 9;

pub struct Link {
    pub address: PrimaryAddress,
    stage: Stage,
    /// What has arrived, and is yet to be looked at.
    inbox: Vec<u8>,
    pub heard_at: UnixMillis,
    /// When it last came up or went down.
    pub changed_at: Option<UnixMillis>,
    /// Since it last went down.
    pub attempts: u32,
    pub total_attempts: u64,
    last_tick: UnixMillis,
}

enum Stage {
    Resting(UnixMillis),
    Greeting(Handshake),
    Copying(Box<FullSync>),
    Following(Following),
    /// Until `REPLICAOF` is sent again.
    Halted(String),
}

/// All the time from losing a primary to following one again.
#[derive(Default)]
pub struct Downtime {
    since: Option<UnixMillis>,
    earlier: Duration,
}

impl Downtime {
    pub fn total(&self, now: UnixMillis) -> Duration {
        self.earlier + now.since(self.since.unwrap_or(now))
    }

    fn end(&mut self, now: UnixMillis) {
        *self = Self { since: None, earlier: self.total(now) };
    }
}

/// Why a connection is given up.
enum Break {
    Lost(String),
    /// The primary has answered, and said no.
    Refused(String),
    /// Its snapshot cannot be used.
    Unloadable(String),
    /// Going on would leave the data different from the primary's.
    Halt(String),
}

impl From<io::Error> for Break {
    fn from(error: io::Error) -> Self {
        Self::Lost(error.to_string())
    }
}

impl Link {
    pub(super) fn new(address: PrimaryAddress, changed_at: Option<UnixMillis>) -> Box<Self> {
        let never = UnixMillis(0);
        Box::new(Self {
            address,
            stage: Stage::Resting(never),
            inbox: Vec::new(),
            heard_at: never,
            changed_at,
            attempts: 0,
            total_attempts: 0,
            last_tick: never,
        })
    }

    pub fn is_up(&self) -> bool {
        matches!(self.stage, Stage::Following(_))
    }

    /// Under the name that `ROLE` gives it.
    pub fn state(&self) -> &'static str {
        match &self.stage {
            Stage::Resting(_) | Stage::Halted(_) => "connect",
            Stage::Greeting(handshake) if handshake.awaits_first_word() => "connecting",
            Stage::Greeting(_) => "handshake",
            Stage::Copying(_) => "sync",
            Stage::Following(_) => "connected",
        }
    }

    pub fn halt_reason(&self) -> Option<&str> {
        if let Stage::Halted(reason) = &self.stage { Some(reason) } else { None }
    }

    pub fn sync_progress(&self) -> Option<Progress> {
        if let Stage::Copying(sync) = &self.stage { Some(sync.progress()) } else { None }
    }

    /// What has been read of commands that are yet to run.
    pub fn unapplied_bytes(&self) -> usize {
        if let Stage::Following(following) = &self.stage { following.unapplied_bytes() } else { 0 }
    }

    /// Has the offset reported at the next chance.
    pub fn acknowledge_soon(&mut self) {
        if let Stage::Following(following) = &mut self.stage {
            following.is_ack_due = true;
        }
    }

    /// Ends a halt. The next sync is a full one.
    pub fn restart(&mut self) {
        (self.stage, self.attempts) = (Stage::Resting(UnixMillis(0)), 0);
    }
}

fn link<S: Replicated>(services: &mut S) -> &mut Link {
    services.replication().link.as_mut().expect("the server is a replica")
}

fn uplink(host: &mut dyn Host) -> Result<&mut dyn Uplink, Break> {
    host.uplink().ok_or_else(|| Break::Lost("this server makes no connections".into()))
}

/// Adds what has arrived to the inbox, and says whether there was anything.
fn fill_inbox<S: Replicated>(context: &mut Context<S>, room: usize) -> Result<bool, Break> {
    let link = link(context.services);
    link.inbox.reserve(room);
    let count = uplink(context.host)?.receive(&mut link.inbox, room)?;
    note_arrival(context, count);
    Ok(count > 0)
}

fn note_arrival<S: Replicated>(context: &mut Context<S>, bytes: usize) {
    if bytes > 0 {
        link(context.services).heard_at = context.db.now();
        context.services.replication().stats.bytes_in += bytes as u64;
    }
}

/// Deals with a short stretch of what the primary has sent. Returns when to come again.
pub fn receive<S: Replicated>(context: &mut Context<S>) -> UnixMillis {
    // While its own replicas catch up for a shutdown, the stream must stand still.
    let Replication { link: Some(link), shutdown: None, .. } = context.services.replication() else {
        return UnixMillis::NEVER;
    };
    let outcome = match link.stage {
        Stage::Resting(_) | Stage::Halted(_) => return UnixMillis::NEVER,
        Stage::Greeting(_) => greet(context),
        Stage::Copying(_) => full_sync::go_on(context),
        Stage::Following(_) => following::go_on(context),
    };
    outcome.unwrap_or_else(|cause| give_up(context, cause))
}

pub(super) fn do_chores<S: Replicated>(context: &mut Context<S>) -> UnixMillis {
    if context.services.replication().link.is_none() || context.services.persistence().loader.is_some() {
        return UnixMillis::NEVER;
    }
    let (now, must_wait) = (context.db.now(), must_await_disk(context));
    let outcome = match link(context.services).stage {
        Stage::Halted(_) => return UnixMillis::NEVER,
        // A clock that was set back must not put the next try off.
        Stage::Resting(until)
            if (now.plus_millis(1)..=now.plus_millis(FIRST_PAUSE_MILLIS << COSTLY_PAUSE_DOUBLINGS_MAX))
                .contains(&until) =>
        {
            return until;
        }
        Stage::Resting(_) if must_wait => return now.plus_millis(TICK_MILLIS),
        Stage::Resting(_) => connect(context),
        _ => keep_in_touch(context),
    };
    outcome.unwrap_or_else(|cause| give_up(context, cause))
}

/// Whether writes from the primary could not be kept, and must not be taken.
fn must_await_disk<S>(context: &Context<S>) -> bool {
    context.core.disk_error.is_some() && !context.core.config.replica_ignore_disk_write_errors
}

fn connect<S: Replicated>(context: &mut Context<S>) -> Result<UnixMillis, Break> {
    let Replication { history, failover, .. } = context.services.replication();
    let point = history.is_recorded.then(|| history.end());
    let handshake =
        Handshake::new(&context.core.config, point, matches!(failover, Some(Failover::HandingOver)));
    let (link, now) = (link(context.services), context.db.now());
    (link.heard_at, link.last_tick, link.attempts) = (now, now, link.attempts.saturating_add(1));
    link.total_attempts += 1;
    context.core.log.notice(format_args!("Connecting to MASTER {}", link.address));
    let uplink = uplink(context.host)?;
    uplink.open(&link.address, &context.core.config);
    uplink.send(&handshake.request());
    link.stage = Stage::Greeting(handshake);
    Ok(now)
}

fn greet<S: Replicated>(context: &mut Context<S>) -> Result<UnixMillis, Break> {
    const ROOM_BYTES: usize = 1024;
    let has_news = fill_inbox(context, ROOM_BYTES)?;
    let Link { stage: Stage::Greeting(handshake), inbox, .. } = link(context.services) else {
        unreachable!("the caller has looked")
    };
    let Some(line) = framing::take_line(inbox)? else {
        return Ok(if has_news { context.db.now() } else { UnixMillis::NEVER });
    };
    match handshake.hear(&line)? {
        Answer::Next => {
            uplink(context.host)?.send(&handshake.request());
            return Ok(context.db.now());
        }
        Answer::Resume(id) => {
            context.core.log.notice("Successful partial resynchronization with master.");
            let history = &mut context.services.replication().history;
            if let Some(id) = id.filter(|&id| id != history.id) {
                history.branch(id);
                primary::drop_all(context);
            }
            follow(context)?;
        }
        Answer::Copy(point) => {
            context.core.log.notice(format_args!("Full resync from master: {}:{}", point.id, point.offset.0));
            link(context.services).stage = Stage::Copying(FullSync::new(point));
        }
    }
    context.services.replication().failover = None;
    Ok(context.db.now())
}

/// The data is where the primary's stream goes on.
fn follow<S: Replicated>(context: &mut Context<S>) -> Result<(), Break> {
    let peer = uplink(context.host)?.peer().ok_or_else(|| Break::Lost("it has been closed".into()))?;
    let client = context.add_primary_client(peer);
    context.core.clients[client].db = context.services.replication().history.db;
    let (link, now) = (link(context.services), context.db.now());
    link.stage = Stage::Following(Following::new(client));
    (link.heard_at, link.changed_at) = (now, Some(now));
    context.services.replication().downtime.end(now);
    Ok(())
}

fn keep_in_touch<S: Replicated>(context: &mut Context<S>) -> Result<UnixMillis, Break> {
    let (link, now) = (link(context.services), context.db.now());
    if now.since(link.heard_at) > Duration::from_secs(context.core.config.repl_timeout) {
        let what = if link.is_up() { "MASTER timeout" } else { "Timeout connecting to the MASTER" };
        return Err(Break::Lost(format!("{what}: nothing has come for 'repl-timeout' seconds")));
    }
    if !(link.last_tick..link.last_tick.plus_millis(TICK_MILLIS)).contains(&now) {
        link.last_tick = now;
        link.acknowledge_soon();
        if let Stage::Copying(_) = link.stage {
            // An empty line tells the primary that its replica is alive.
            uplink(context.host)?.send(b"\n");
        }
    }
    let next = link.last_tick.plus_millis(TICK_MILLIS);
    following::acknowledge(context)?;
    Ok(next)
}

/// Closes the connection, if there is one, and ends whatever was going on over it.
pub(super) fn disconnect<S: Replicated>(context: &mut Context<S>) {
    let Replication { link: Some(link), downtime, .. } = context.services.replication() else { return };
    link.inbox = Vec::new();
    match std::mem::replace(&mut link.stage, Stage::Resting(UnixMillis(0))) {
        Stage::Following(following) => {
            let now = Some(context.db.now());
            (link.changed_at, downtime.since, link.attempts) = (now, now, 0);
            context.remove_client(following.client);
        }
        Stage::Copying(sync) => sync.abandon(context),
        _ => {}
    }
    context.host.uplink().into_iter().for_each(Uplink::close);
}

/// Returns when to come again.
fn give_up<S: Replicated>(context: &mut Context<S>, cause: Break) -> UnixMillis {
    disconnect(context);
    let is_handing_over = matches!(context.services.replication().failover, Some(Failover::HandingOver));
    let (link, log, now) = (link(context.services), &context.core.log, context.db.now());
    let (address, attempts) = (&link.address, link.attempts);
    let after = |doublings_max| {
        now.plus_millis(
            attempts.checked_sub(1).map_or(0, |doublings| FIRST_PAUSE_MILLIS << doublings.min(doublings_max)),
        )
    };
    link.stage = match &cause {
        Break::Lost(reason) => {
            log.warning(format_args!("No connection with MASTER {address}: {reason}"));
            Stage::Resting(after(PAUSE_DOUBLINGS_MAX))
        }
        Break::Refused(reason) => {
            log.warning(format_args!("MASTER {address} refuses {reason}"));
            Stage::Resting(after(PAUSE_DOUBLINGS_MAX))
        }
        Break::Unloadable(reason) => {
            log.warning(format_args!(
                "Failed trying to load the MASTER synchronization DB, so the old data stays: {reason}"
            ));
            Stage::Resting(after(COSTLY_PAUSE_DOUBLINGS_MAX))
        }
        Break::Halt(reason) => {
            log.warning(format_args!(
                "== CRITICAL == Replication from {address} has stopped: {reason}. Send REPLICAOF again for a full sync."
            ));
            Stage::Halted(reason.clone())
        }
    };
    match cause {
        Break::Halt(_) => super::forget_history(context),
        Break::Refused(_) if is_handing_over => {
            failover::abort(context, "Failover target rejected psync request")
        }
        _ => {}
    }
    now
}
