//! The server's time, and its end.

use crate::commands::Services;
use crate::commands::prelude::*;
use crate::commands::replication::waiting::block_without_keys;
use crate::commands::support::tips;
use crate::config::ShutdownOptions;
use crate::engine::{Ending, Services as _, Stopping};
use crate::replication::shutdown;

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[
        Command::new("time", 1, time).flags(&[Loading, Stale, Fast]).tips(&[tips::VARYING_OUTPUT]).docs(
            "2.6.0",
            "",
            "Returns the server's clock, in seconds and microseconds.",
        ),
        Command::new("shutdown", -1, shutdown)
            .flags(&[Admin, NoScript, Loading, Stale, NoMulti, AllowBusy])
            .docs("1.0.0", "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", "Stops the server."),
    ],
};

const NO_SHUTDOWN_TO_ABORT: Error = Error::new("ERR No shutdown in progress.");

fn time(call: &mut Call) -> Outcome {
    let micros = call.services.scripting.steady_time(call.host.now()).0;
    call.reply.array(2);
    call.reply.bulk_integer(micros / 1_000_000);
    call.reply.bulk_integer(micros % 1_000_000);
    Ok(())
}

fn shutdown(call: &mut Call) -> Outcome {
    let words: Vec<Keyword> = call.args[1..].iter().map(|word| Keyword::new(word)).collect();
    let count = |name: &str| words.iter().filter(|word| ***word == *name.as_bytes()).count();
    let counts @ [no_save, save, now, force, abort] = ["NOSAVE", "SAVE", "NOW", "FORCE", "ABORT"].map(count);
    if counts.iter().sum::<usize>() < words.len()
        || no_save > 0 && save > 0
        || (1..words.len()).contains(&abort)
    {
        return Err(Error::SYNTAX);
    }
    if abort > 0 {
        return abort_shutdown(call);
    }
    let (serial, pending) = (call.client().serial, &call.services.replication.shutdown);
    if pending.as_ref().is_some_and(|pending| pending.askers.contains(&serial)) {
        block_without_keys(call);
        return Ok(());
    }
    if no_save == 0
        && let Some(error) = call.core.busy_error()
    {
        return Err(error);
    }
    call.core.log.warning("User requested shutdown...");
    let mut options = ShutdownOptions::empty();
    options.set(ShutdownOptions::NOSAVE, no_save > 0);
    options.set(ShutdownOptions::SAVE, save > 0);
    options.set(ShutdownOptions::FORCE, force > 0);
    options.set(ShutdownOptions::NOW, now > 0);
    match Services::prepare_to_stop(&mut call.nested().0, options) {
        Stopping::Ready => {
            call.core.clients.end(call.client, Ending::AfterReplies);
            call.host.shut_down();
        }
        Stopping::Later => {
            call.services.replication.shutdown.iter_mut().for_each(|pending| pending.askers.push(serial));
            block_without_keys(call);
        }
        Stopping::NotYet | Stopping::Refused => return Err(shutdown::FAILED),
    }
    Ok(())
}

fn abort_shutdown(call: &mut Call) -> Outcome {
    if !shutdown::cancel(&mut call.nested().0) {
        return Err(NO_SHUTDOWN_TO_ABORT);
    }
    call.core.log.notice("Shutdown manually aborted.");
    call.reply.ok();
    Ok(())
}
