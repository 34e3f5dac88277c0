//! Waiting until a client's writes have reached replicas or disks.

use crate::commands::prelude::*;
use crate::commands::support::time::timeout_in_millis;
use crate::commands::support::tips;
use crate::engine::command::Handler;
use crate::engine::{Awaited, Offset, Wake};
use crate::replication::primary::Replica;
use crate::sys::UnixMillis;

const fn waiter(name: &'static str, arity: i32, handler: Handler<crate::commands::Services>) -> Command {
    Command::new(name, arity, handler)
        .flags(&[Blocking])
        .acl(&[Category::Connection])
        .tips(&[tips::ALL_SHARDS, tips::LEAST])
}

pub const FAMILY: Family = Family {
    group: Group::Generic,
    commands: &[
        waiter("wait", 3, wait).docs(
            "3.0.0",
            "numreplicas:int timeout:int",
            "Waits until replicas have this client's writes.",
        ),
        waiter("waitaof", 4, waitaof).docs(
            "7.2.0",
            "numlocal:int numreplicas:int timeout:int",
            "Waits until this client's writes are on disk, here and on replicas.",
        ),
    ],
};

const LOG_IS_OFF: Error =
    Error::new("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");
const WAIT_ON_REPLICA: Error = Error::new(
    "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a replica is \
     configured to be writable (which is not the default) writes to replicas are just local and are not propagated.",
);
const WAITAOF_ON_REPLICA: Error = Error::new(
    "ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just \
     local and are not propagated.",
);

fn wait(call: &mut Call) -> Outcome {
    if call.services.replication.link.is_some() {
        return Err(WAIT_ON_REPLICA);
    }
    let (wanted, until) = (args::integer(call.args[1])?, deadline(call, call.args[2])?);
    // One that is online has whatever was written before the stream began.
    let count =
        count_replicas(call, |replica| replica.is_online().then(|| replica.applied.unwrap_or_default()));
    if count as i64 >= wanted || !keep_waiting(call, until, true) {
        call.reply.integer(count);
    }
    Ok(())
}

fn waitaof(call: &mut Call) -> Outcome {
    let (local, wanted) = (args::integer_in(call.args[1], 0..=1)?, args::count(call.args[2])?);
    let (until, log) = (deadline(call, call.args[3])?, &call.services.persistence.log);
    if call.services.replication.link.is_some() {
        return Err(WAITAOF_ON_REPLICA);
    }
    if local > 0 && !log.is_enabled() {
        return Err(LOG_IS_OFF);
    }
    let synced = i64::from(log.has_synced(call.core.clients[call.client].last_write.log));
    let count = count_replicas(call, |replica| replica.synced);
    if synced >= local && count >= wanted || !keep_waiting(call, until, count < wanted) {
        call.reply.array(2);
        call.reply.integer(synced);
        call.reply.integer(count);
    }
    Ok(())
}

fn deadline(call: &Call, millis: &[u8]) -> Result<UnixMillis, Error> {
    let until = timeout_in_millis(millis, call.db.now())?;
    Ok(call.core.clients[call.client].waits_until.unwrap_or(until))
}

/// How many replicas have `reached` the client's last write.
fn count_replicas(call: &Call, reached: impl Fn(&Replica) -> Option<Offset>) -> usize {
    let (replication, written) = (&call.services.replication, call.core.clients[call.client].last_write);
    // The history ends with what the write stream has handed over.
    let needed =
        (replication.history.offset().0 + written.replicas.0).saturating_sub(call.core.stream.replicated().0);
    replication
        .replicas
        .iter(&call.core.clients)
        .filter(|replica| reached(replica) >= Some(Offset(needed)))
        .count()
}

/// Blocks, to run again at any progress and at `until`. False if the time for that is over.
fn keep_waiting(call: &mut Call, until: UnixMillis, needs_acks: bool) -> bool {
    let may_wait = call.db.now() <= until && !call.core.is_mid_command();
    if may_wait {
        let is_first_try = call.client().waits_until.replace(until).is_none();
        call.services.replication.replicas.are_acks_wanted |= is_first_try && needs_acks;
        block_without_keys(call);
        call.retry_at(until.plus_millis(1));
    }
    may_wait
}

pub fn block_without_keys(call: &mut Call) {
    call.block(Awaited {
        keys: &[],
        wake: Wake::Always,
        until: UnixMillis::NEVER,
        nothing: Reply::null_array,
    });
}
