//! `OBJECT`: how a key is stored.

use crate::commands::Services;
use crate::commands::prelude::*;
use crate::commands::support::{help, tips};
use crate::engine::command::Handler;
use crate::keyspace::Measure;
use crate::value::{Entry, Value};

pub const FAMILY: Family = Family {
    group: Group::Generic,
    commands: &[Command::container("object").subcommands(SUBCOMMANDS).docs(
        "2.2.3",
        "",
        "Tells how a key is stored.",
    )],
};

const SUBCOMMANDS: &[Command] = &[
    subcommand("encoding", encoding).docs("2.2.3", "key", "Names the encoding of a key's value."),
    subcommand("freq", freq).docs("4.0.0", "key", "Tells how often a key is used, under an LFU policy."),
    subcommand("idletime", idletime).docs("2.2.3", "key", "Returns the seconds since a key was last used."),
    subcommand("refcount", refcount).docs(
        "2.2.3",
        "key",
        "Returns how many keys hold this value: always one.",
    ),
    help::command("6.2.0"),
];

const fn subcommand(name: &'static str, handler: Handler<Services>) -> Command {
    Command::new(name, 3, handler).flags(&[ReadOnly]).keys(Keys::at(2, &[RO])).tips(&[tips::VARYING_OUTPUT])
}

const FREQUENCY_NOT_TRACKED: Error = Error::new(
    "ERR An LFU maxmemory policy is not selected, access frequency not tracked. Please note that when \
     switching between policies at runtime LRU and LFU data will take some time to adjust.",
);
const IDLE_TIME_NOT_TRACKED: Error = Error::new(
    "ERR An LFU maxmemory policy is selected, idle time not tracked. Please note that when \
     switching between policies at runtime LRU and LFU data will take some time to adjust.",
);

fn encoding(call: &mut Call) -> Outcome {
    let entry = call.db.inspect_quietly(call.key(2));
    call.reply.bulk_or_null(entry.map(Value::encoding));
    Ok(())
}

fn freq(call: &mut Call) -> Outcome {
    match call.db.inspect_quietly(call.key(2)).map(Entry::access) {
        Some(_) if call.db.usage.measure() != Measure::Frequency => return Err(FREQUENCY_NOT_TRACKED),
        Some(access) => call.reply.integer(call.db.usage.frequency(access)),
        None => call.reply.null(),
    }
    Ok(())
}

fn idletime(call: &mut Call) -> Outcome {
    match call.db.inspect_quietly(call.key(2)).map(Entry::access) {
        Some(_) if call.db.usage.measure() == Measure::Frequency => return Err(IDLE_TIME_NOT_TRACKED),
        Some(access) => call.reply.integer(call.db.usage.idle_time(access).as_secs()),
        None => call.reply.null(),
    }
    Ok(())
}

fn refcount(call: &mut Call) -> Outcome {
    match call.db.inspect_quietly(call.key(2)) {
        Some(_) => call.reply.integer(1),
        None => call.reply.null(),
    }
    Ok(())
}
