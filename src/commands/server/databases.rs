//! Commands on whole databases.

use crate::collections::parse_integer;
use crate::commands::prelude::*;
use crate::commands::support::tips;
use crate::engine::{Awaited, Wake};
use crate::keyspace::{Freeing, Keyspace};
use crate::persistence::{JobKind, abandon_job, snapshot};
use crate::sys::UnixMillis;

const SWEEPING: &[Category] = &[Category::Keyspace, Category::Dangerous];

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[
        Command::new("dbsize", 1, dbsize)
            .flags(&[ReadOnly, Fast])
            .acl(&[Category::Keyspace])
            .tips(&[tips::ALL_SHARDS, tips::SUM])
            .docs("1.0.0", "", "Counts the keys in the selected database."),
        Command::new("flushdb", -1, flushdb)
            .flags(&[Write])
            .acl(SWEEPING)
            .tips(&[tips::ALL_SHARDS, tips::ALL_SUCCEEDED])
            .docs("1.0.0", "[ASYNC|SYNC]", "Deletes every key in the selected database."),
        Command::new("flushall", -1, flushall)
            .flags(&[Write])
            .acl(SWEEPING)
            .tips(&[tips::ALL_SHARDS, tips::ALL_SUCCEEDED])
            .docs("1.0.0", "[ASYNC|SYNC]", "Deletes every key in every database."),
        Command::new("swapdb", 3, swapdb).flags(&[Write, Fast]).acl(SWEEPING).docs(
            "4.0.0",
            "index1:int index2:int",
            "Exchanges the keys of two databases.",
        ),
    ],
};

const BAD_FIRST_INDEX: Error = Error::new("ERR invalid first DB index");
const BAD_SECOND_INDEX: Error = Error::new("ERR invalid second DB index");

fn dbsize(call: &mut Call) -> Outcome {
    call.reply.integer(call.db.database().keys().len());
    Ok(())
}

fn flushdb(call: &mut Call) -> Outcome {
    if is_waiting(call) {
        return reply_when_freed(call);
    }
    flush(call, Keyspace::flush)
}

fn flushall(call: &mut Call) -> Outcome {
    if is_waiting(call) {
        return reply_when_freed(call);
    }
    flush(call, Keyspace::flush_all)?;
    // Otherwise the keys would be back after a crash.
    abandon_job(&mut call.nested().0, JobKind::Snapshot);
    if !call.core.config.save.is_empty() && !call.db.is_replaying() {
        if call.core.is_mid_command() {
            call.services.persistence.snapshots.is_scheduled = true;
        } else {
            // A failure has been logged, and a save point tries again.
            _ = snapshot::save(&mut call.nested().0);
        }
    }
    Ok(())
}

fn flush(call: &mut Call, empty: fn(&mut Keyspace, Freeing)) -> Outcome {
    let is_async = match (call.args.len(), call.args.get(1).map(|mode| Keyword::new(mode)).as_deref()) {
        (1, _) => call.core.config.lazyfree_lazy_user_flush,
        (2, Some(b"SYNC")) => false,
        (2, Some(b"ASYNC")) => true,
        _ => return Err(Error::SYNTAX),
    };
    // `SYNC` promises only that the memory is free when the reply comes. Other clients need not wait.
    let waits = !is_async && !call.core.is_mid_command() && !call.db.is_replaying();
    let freeing = if is_async || waits { Freeing::InBackground } else { Freeing::Now };
    empty(call.db, freeing);
    // Even if nothing was here, a replica may have keys of its own.
    call.record_as_sent();
    if waits {
        return reply_when_freed(call);
    }
    call.reply.ok();
    Ok(())
}

/// Whether the request has flushed already, and runs again only to reply.
fn is_waiting(call: &mut Call) -> bool {
    call.client().waits_until.is_some()
}

fn reply_when_freed(call: &mut Call) -> Outcome {
    if call.db.disposal.is_flushing() {
        call.client().waits_until = Some(UnixMillis::NEVER);
        call.block(Awaited { keys: &[], wake: Wake::Always, until: UnixMillis::NEVER, nothing: Reply::ok });
    } else {
        call.reply.ok();
    }
    Ok(())
}

fn swapdb(call: &mut Call) -> Outcome {
    let number = |arg| parse_integer(arg).filter(|&number| i32::try_from(number).is_ok());
    let numbers =
        [number(call.args[1]).ok_or(BAD_FIRST_INDEX)?, number(call.args[2]).ok_or(BAD_SECOND_INDEX)?];
    let [Some(first), Some(second)] = numbers.map(|number| call.db.index(number)) else {
        return Err(Error::NO_SUCH_DATABASE);
    };
    call.db.swap(first, second);
    call.reply.ok();
    Ok(())
}
