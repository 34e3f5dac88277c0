//! `SLOWLOG` and `MONITOR`: which commands clients have sent.

use crate::commands::prelude::*;
use crate::commands::support::privilege::ADMIN;
use crate::commands::support::{help, tips};
use crate::engine::command::Flag;

const ADMIN_IN_SCRIPTS: &[Flag] = &[Admin, Loading, Stale];

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[
        Command::container("slowlog").subcommands(SLOWLOG).docs(
            "2.2.12",
            "",
            "Tells which commands took long.",
        ),
        Command::new("monitor", 1, monitor).flags(ADMIN).docs(
            "1.0.0",
            "",
            "Shows this connection every command from now on.",
        ),
    ],
};

const SLOWLOG: &[Command] = &[
    Command::new("get", -2, get).flags(ADMIN_IN_SCRIPTS).tips(&[tips::ALL_NODES, tips::VARYING_OUTPUT]).docs(
        "2.2.12",
        "[count:int]",
        "Returns the latest entries: ten, this many, or all for -1.",
    ),
    Command::new("len", 2, len)
        .flags(ADMIN_IN_SCRIPTS)
        .tips(&[tips::ALL_NODES, tips::SUM, tips::VARYING_OUTPUT])
        .docs("2.2.12", "", "Counts the entries."),
    Command::new("reset", 2, reset)
        .flags(ADMIN_IN_SCRIPTS)
        .tips(&[tips::ALL_NODES, tips::ALL_SUCCEEDED])
        .docs("2.2.12", "", "Drops all entries."),
    help::command("6.2.0"),
];

const BAD_COUNT: Error = Error::new("ERR count should be greater than or equal to -1");
const MONITOR_IN_TRANSACTION: Error = Error::new("ERR MONITOR isn't allowed for DENY BLOCKING client");

fn get(call: &mut Call) -> Outcome {
    let count = match call.args[2..] {
        [] => 10,
        [b"-1"] => usize::MAX,
        [count] => args::at_least(count, 0).ok_or(BAD_COUNT)?,
        _ => return Err(Error::subcommand_syntax("slowlog", call.args[1])),
    };
    let (reply, entries) = (&mut *call.reply, call.core.observers.slow_log.entries.iter().take(count));
    reply.array(entries.len());
    for entry in entries {
        reply.array(6);
        reply.integer(entry.id);
        reply.integer(entry.time.0 / 1000);
        reply.integer(entry.duration.as_micros());
        reply.bulks(&entry.args);
        reply.bulk(&entry.address);
        reply.bulk(&entry.client_name);
    }
    Ok(())
}

fn len(call: &mut Call) -> Outcome {
    call.reply.integer(call.core.observers.slow_log.entries.len());
    Ok(())
}

fn reset(call: &mut Call) -> Outcome {
    call.core.observers.slow_log.entries.clear();
    call.reply.ok();
    Ok(())
}

fn monitor(call: &mut Call) -> Outcome {
    if call.core.is_mid_command() {
        return Err(MONITOR_IN_TRANSACTION);
    }
    // As in Redis, a second one is not answered.
    if !call.client().modes().contains(crate::engine::Modes::MONITORING) {
        call.core.set_monitoring(call.client, true);
        call.reply.ok();
    }
    Ok(())
}
