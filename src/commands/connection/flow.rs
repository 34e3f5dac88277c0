//! The subcommands of `CLIENT` that hold requests and replies back, or let them go.

use crate::commands::prelude::*;
use crate::commands::support::time::timeout_in_millis;
use crate::engine::{PauseScope, ReplyMode, Serial};

const BAD_PAUSE_MODE: Error = Error::new("ERR CLIENT PAUSE mode must be WRITE or ALL");
const BAD_UNBLOCK_REASON: Error = Error::new("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
const UNBLOCKED: Error = Error::new("UNBLOCKED client unblocked via CLIENT UNBLOCK");

/// The word after the subcommand's one argument, in upper case, or else `default`.
fn last_word<'a>(call: &Call<'a>, default: &'a str) -> Result<Keyword<'a>, Error> {
    match call.args {
        [_, _, _] => Ok(Keyword::new(default.as_bytes())),
        [_, _, _, word] => Ok(Keyword::new(word)),
        _ => Err(Error::subcommand_syntax("client", call.args[1])),
    }
}

pub fn pause(call: &mut Call) -> Outcome {
    let scope = match &*last_word(call, "ALL")? {
        b"ALL" => PauseScope::Everything,
        b"WRITE" => PauseScope::Writes,
        _ => return Err(BAD_PAUSE_MODE),
    };
    let now = call.db.now();
    let until = if call.args[2] == b"0" { now } else { timeout_in_millis(call.args[2], now)? };
    call.nested().0.pause(scope, until);
    call.reply.ok();
    Ok(())
}

pub fn unpause(call: &mut Call) -> Outcome {
    call.nested().0.unpause();
    call.reply.ok();
    Ok(())
}

pub fn unblock(call: &mut Call) -> Outcome {
    let error = match &*last_word(call, "TIMEOUT")? {
        b"TIMEOUT" => None,
        b"ERROR" => Some(UNBLOCKED),
        _ => return Err(BAD_UNBLOCK_REASON),
    };
    let target = call.core.clients.with_serial(Serial(args::integer(call.args[2])?.cast_unsigned()));
    let was_blocked = target.is_some_and(|client| call.nested().0.interrupt(client, error));
    call.reply.flag(was_blocked);
    Ok(())
}

pub fn reply(call: &mut Call) -> Outcome {
    let mode = match (&*Keyword::new(call.args[2]), call.client().reply_mode()) {
        (b"ON", _) => ReplyMode::On,
        (b"OFF", _) | (b"SKIP", ReplyMode::Off) => ReplyMode::Off,
        (b"SKIP", _) => ReplyMode::SkipNext,
        _ => return Err(Error::SYNTAX),
    };
    call.client().set_reply_mode(mode);
    if mode == ReplyMode::On {
        call.reply.ok();
    }
    Ok(())
}
