//! Applying a primary's stream.
//!
//! Its bytes go into the backlog untouched, but only once they have taken effect. So the offset never
//! points into a command or a transaction, and the link may be cut at any byte.

use super::{Break, Stage, link, must_await_disk, note_arrival, uplink};
use crate::config::PropagationErrors;
use crate::engine::{Batch, ClientId, Context, Mishap, Offset, Position};
use crate::replication::Replicated;
use crate::resp::{Limits, encode};
use crate::sys::UnixMillis;

/// Whatever the primary has taken from its clients, its replica must take too.
const NO_LIMITS: Limits = Limits { bulk_bytes_max: usize::MAX / 2, request_bytes_max: usize::MAX };
const MULTI_BYTES: usize = "*1\r\n$5\r\nMULTI\r\n".len();

pub struct Following {
    pub client: ClientId,
    /// Taken out while it runs.
    batch: Option<Box<Batch>>,
    /// All that has arrived since the end of the backlog.
    unapplied: Vec<u8>,
    pub is_ack_due: bool,
    /// How much of the stream the log has on the disk.
    synced: Option<Offset>,
    /// The next place to which that will rise.
    syncing: Option<Position>,
}

impl Following {
    pub fn new(client: ClientId) -> Self {
        Self { client, batch: None, unapplied: Vec::new(), is_ack_due: true, synced: None, syncing: None }
    }

    pub fn unapplied_bytes(&self) -> usize {
        self.unapplied.len()
    }
}

fn following<S: Replicated>(services: &mut S) -> &mut Following {
    let Stage::Following(following) = &mut link(services).stage else { unreachable!("the link is up") };
    following
}

pub fn go_on<S: Replicated>(context: &mut Context<S>) -> Result<UnixMillis, Break> {
    let Following { client, ref mut batch, .. } = *following(context.services);
    let (mut batch, started) = (batch.take().unwrap_or_default(), context.core.timer.read());
    batch.client = client;
    let next = loop {
        if context.core.clients[client].is_ending() {
            return Err(Break::Lost("a client has closed it".into()));
        }
        if must_await_disk(context) {
            return Err(Break::Lost("this replica cannot write to its disk, and waits until it can".into()));
        }
        if !read(context, &mut batch)? {
            break UnixMillis::NEVER;
        }
        apply(context, &mut batch)?;
        if context.core.timer.step_is_over(started) {
            break context.db.now();
        }
    };
    following(context.services).batch = Some(batch);
    Ok(next)
}

/// Says whether anything has come.
fn read<S: Replicated>(context: &mut Context<S>, batch: &mut Batch) -> Result<bool, Break> {
    let ((buffer, room), inbox) = (batch.input.room(), &mut link(context.services).inbox);
    let start = buffer.len();
    if inbox.is_empty() {
        inbox.shrink_to_fit();
        let count = uplink(context.host)?.receive(buffer, room)?;
        note_arrival(context, count);
    } else {
        buffer.extend(inbox.drain(..room.min(inbox.len())));
    }
    following(context.services).unapplied.extend_from_slice(&buffer[start..]);
    Ok(buffer.len() > start)
}

fn apply<S: Replicated>(context: &mut Context<S>, batch: &mut Batch) -> Result<(), Break> {
    batch.prepare(NO_LIMITS, context.table, context.db.hasher());
    batch.undo_renames(context.table);
    let mut halt = None;
    context.obey(batch, |context, mishap| {
        halt = judge(context, mishap);
        halt.is_none()
    });
    if let Some(reason) =
        halt.or_else(|| batch.failure().map(|error| format!("its stream is malformed ({error})")))
    {
        return Err(Break::Halt(reason));
    }
    let requests = batch.input.len();
    batch.clear();
    let client = &context.core.clients[batch.client];
    let queued_bytes = match client.transaction() {
        // It began in an earlier batch, so nothing has taken effect.
        Some(transaction) if transaction.request_count() >= requests => return Ok(()),
        Some(transaction) => MULTI_BYTES + transaction.encoded_bytes(),
        None => 0,
    };
    let unapplied = &mut following(context.services).unapplied;
    let applied_bytes = unapplied.len().saturating_sub(queued_bytes + batch.input.unfinished_bytes());
    if applied_bytes > 0 {
        let rest = unapplied.split_off(applied_bytes);
        let applied = std::mem::replace(unapplied, rest);
        let history = &mut context.services.replication().history;
        history.backlog.push(applied);
        history.db = client.db;
    }
    Ok(())
}

/// The reason to halt for a command that has failed, unless the settings say to go on.
fn judge<S>(context: &Context<S>, Mishap { command, error }: Mishap) -> Option<String> {
    let config = &context.core.config;
    // An error may quote the command's arguments.
    let error =
        error.split_once(' ').filter(|_| config.hide_user_data_from_log).map_or(&*error, |(code, _)| code);
    let reason = format!("the command '{command}' from the primary has failed with '{error}'");
    match config.propagation_error_behavior {
        PropagationErrors::Panic => return Some(reason),
        PropagationErrors::PanicOnReplicas if config.replica_read_only => return Some(reason),
        _ => context.core.log.warning(format_args!("== CRITICAL == The data may now differ: {reason}")),
    }
    None
}

/// Tells the primary how far this replica is, if it is time to, or if the log has come further.
pub fn acknowledge<S: Replicated>(context: &mut Context<S>) -> Result<(), Break> {
    if !link(context.services).is_up() {
        return Ok(());
    }
    let now = Position {
        log: context.core.stream.taken(),
        replicas: context.services.replication().history.offset(),
    };
    let (awaited, log) = (following(context.services).syncing, &context.services.persistence().log);
    let reached = [Some(now), awaited].into_iter().flatten().find(|position| log.has_synced(position.log));
    let following = following(context.services);
    if let Some(Position { replicas: offset, .. }) = reached {
        following.is_ack_due |= following.synced.replace(offset) != Some(offset);
        following.syncing = None;
    }
    following.syncing.get_or_insert(now);
    if std::mem::take(&mut following.is_ack_due) {
        let mut words = vec!["REPLCONF".into(), "ACK".into(), now.replicas.0.to_string()];
        words.extend(following.synced.iter().flat_map(|offset| ["FACK".into(), offset.0.to_string()]));
        uplink(context.host)?.send(&encode(&words));
    }
    Ok(())
}
