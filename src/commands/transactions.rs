//! Transactions. The engine does the queueing; these commands open, run and close the queue.

use super::prelude::*;
use crate::engine::command::Flag;

const CONTROL: &[Flag] = &[NoScript, Loading, Stale, Fast, AllowBusy, NotQueued];

pub const FAMILY: Family = Family {
    group: Group::Transactions,
    commands: &[
        Command::new("multi", 1, multi).flags(CONTROL).docs(
            "1.2.0",
            "",
            "Starts queueing commands for EXEC.",
        ),
        Command::new("exec", 1, exec)
            .flags(&[NoScript, Loading, Stale, SkipSlowlog, NotQueued, Commits])
            .docs("1.2.0", "", "Runs the queued commands as one, unless a watched key has changed."),
        Command::new("discard", 1, discard).flags(CONTROL).docs("2.0.0", "", "Drops the queued commands."),
        Command::new("watch", -2, watch).flags(CONTROL).keys(Keys::from(1, &[RO])).docs(
            "2.2.0",
            "key...",
            "Makes the next EXEC fail if any of the keys changes first.",
        ),
        Command::new("unwatch", 1, unwatch).flags(&[NoScript, Loading, Stale, Fast, AllowBusy]).docs(
            "2.2.0",
            "",
            "Stops watching all keys.",
        ),
    ],
};

const NESTED: Error = Error::new("ERR MULTI calls can not be nested");
const EXEC_WITHOUT_MULTI: Error = Error::new("ERR EXEC without MULTI");
const DISCARD_WITHOUT_MULTI: Error = Error::new("ERR DISCARD without MULTI");
const WATCH_INSIDE_MULTI: Error = Error::new("ERR WATCH inside MULTI is not allowed");
const DOOMED: Error = Error::new("EXECABORT Transaction discarded because of previous errors.");

fn multi(call: &mut Call) -> Outcome {
    if call.client().transaction().is_some() {
        return Err(NESTED);
    }
    call.client().begin_transaction();
    call.reply.ok();
    Ok(())
}

fn exec(call: &mut Call) -> Outcome {
    let client = call.client;
    let transaction = call.client().take_transaction().ok_or(EXEC_WITHOUT_MULTI)?;
    let is_intact = call.core.watches.is_intact(client, call.db);
    let (mut context, reply) = call.nested();
    context.end_transaction(client);
    if transaction.is_doomed {
        return Err(DOOMED);
    }
    if is_intact {
        reply.array(transaction.request_count());
        transaction.for_each(|request| match context.authorize_commit(client, request) {
            Ok(()) => context.execute_at_once(client, request, reply),
            Err(error) => context.core.stats.report_refusal(request.command, &error, reply),
        });
    } else {
        reply.null_array();
    }
    Ok(())
}

fn discard(call: &mut Call) -> Outcome {
    call.client().transaction().ok_or(DISCARD_WITHOUT_MULTI)?;
    unwatch(call)
}

fn watch(call: &mut Call) -> Outcome {
    if call.client().transaction().is_some() {
        return Err(WATCH_INSIDE_MULTI);
    }
    call.keys_from(1).for_each(|key| call.core.watches.watch(call.client, key, call.db));
    call.update_listeners();
    call.reply.ok();
    Ok(())
}

/// Within a transaction this is queued, so when it runs by itself there is none to end.
fn unwatch(call: &mut Call) -> Outcome {
    let client = call.client;
    call.nested().0.end_transaction(client);
    call.reply.ok();
    Ok(())
}
