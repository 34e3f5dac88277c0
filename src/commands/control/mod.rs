//! `KERMES`: control for test suites. It is off unless `enable-kermes-command` allows it.
//!
//! Each subcommand is read into a [`Directive`], which is also what an embedded server's handle sends.

mod checkpoint;
mod directive;

use std::num::NonZeroU64;
use std::time::Duration;

pub use checkpoint::Checkpoint;
pub use directive::{Directive, obey};

use super::prelude::*;
use super::support::help;
use super::support::privilege::permits;
use crate::engine::command::Flag;
use crate::engine::{Fault, Symptom};

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[Command::container("kermes").subcommands(SUBCOMMANDS).docs(
        SINCE,
        "",
        "Controls the clock, chance, faults and data, for tests.",
    )],
};

const SINCE: &str = crate::REDIS_VERSION;
const CONTROL: &[Flag] = &[Admin, NoScript, NoMulti, Stale, SkipSlowlog, Controls];

const SUBCOMMANDS: &[Command] = &[
    Command::new("freeze", 2, |call| run(call, |_| Ok(Directive::Freeze))).flags(CONTROL).docs(
        SINCE,
        "",
        "Stops the clock.",
    ),
    Command::new("resume", 2, |call| run(call, |_| Ok(Directive::Resume))).flags(CONTROL).docs(
        SINCE,
        "",
        "Lets the clock run on from where it stands.",
    ),
    Command::new("advance", 3, |call| run(call, |args| millis(args[0]).map(Directive::Advance)))
        .flags(CONTROL)
        .docs(SINCE, "milliseconds:int", "Moves the clock forward, and does all that falls due."),
    Command::new("settime", 3, |call| run(call, |args| millis(args[0]).map(Directive::SetTime)))
        .flags(CONTROL)
        .docs(SINCE, "unix-time-milliseconds:int", "Sets the clock, and does all that falls due."),
    Command::new("seed", 3, |call| run(call, seed)).flags(CONTROL).docs(
        SINCE,
        "seed:int",
        "Makes the random choices from now on repeatable.",
    ),
    Command::new("fail", -4, |call| run(call, fail)).flags(CONTROL).docs(
        SINCE,
        "commands error [KEY pattern] [TIMES count:int]",
        "Answers matching commands with an error instead of running them.",
    ),
    Command::new("delay", -4, |call| run(call, delay)).flags(CONTROL).docs(
        SINCE,
        "commands milliseconds:int [KEY pattern] [TIMES count:int]",
        "Runs matching commands, and sends their replies late.",
    ),
    Command::new("drop", -3, |call| run(call, |args| fault(args[0], Symptom::Disconnection, &args[1..])))
        .flags(CONTROL)
        .docs(
            SINCE,
            "commands [KEY pattern] [TIMES count:int]",
            "Closes connections that send matching commands.",
        ),
    Command::new("clear", 2, |call| run(call, |_| Ok(Directive::ClearFaults))).flags(CONTROL).docs(
        SINCE,
        "",
        "Ends every FAIL, DELAY and DROP.",
    ),
    Command::new("down", -2, |call| run(call, down)).flags(CONTROL).docs(
        SINCE,
        "[milliseconds:int]",
        "Closes every other connection, and refuses new ones until UP or for that long.",
    ),
    Command::new("up", 2, |call| run(call, |_| Ok(Directive::BringUp))).flags(CONTROL).docs(
        SINCE,
        "",
        "Accepts connections again.",
    ),
    Command::new("reset", 2, |call| run(call, |_| Ok(Directive::Reset))).flags(CONTROL).docs(
        SINCE,
        "",
        "Closes every other connection, and makes the server a new and empty one.",
    ),
    Command::new("checkpoint", 3, |call| run(call, |args| Ok(Directive::Checkpoint(args[0].into()))))
        .flags(CONTROL)
        .docs(SINCE, "name", "Keeps a copy of all keys and functions in memory."),
    Command::new("rollback", 3, |call| run(call, |args| Ok(Directive::RollBack(args[0].into()))))
        .flags(CONTROL)
        .docs(SINCE, "name", "Replaces all keys and functions with those of a checkpoint."),
    help::command(SINCE),
];

const NOT_ALLOWED: Error = Error::new(
    "ERR KERMES command not allowed. Start the server with enable-kermes-command set to \"yes\", or to \
     \"local\" for connections from this machine.",
);

/// `read` is given the arguments after the subcommand's name.
fn run(call: &mut Call, read: fn(&[&[u8]]) -> Result<Directive, Error>) -> Outcome {
    if !permits(call.core.config.enable_kermes_command, call) {
        return Err(NOT_ALLOWED);
    }
    let (directive, caller) = (read(&call.args[2..])?, call.client);
    obey(&mut call.nested().0, directive, Some(caller))?;
    call.reply.ok();
    Ok(())
}

fn millis(arg: &[u8]) -> Result<Duration, Error> {
    Ok(Duration::from_millis(args::count(arg)? as u64))
}

fn seed(args: &[&[u8]]) -> Result<Directive, Error> {
    Ok(Directive::Seed(args::integer(args[0])?.cast_unsigned()))
}

fn fail(args: &[&[u8]]) -> Result<Directive, Error> {
    fault(args[0], Symptom::Error(args[1].to_vec().into()), &args[2..])
}

fn delay(args: &[&[u8]]) -> Result<Directive, Error> {
    fault(args[0], Symptom::Delay(millis(args[1])?), &args[2..])
}

fn fault(commands: &[u8], symptom: Symptom, options: &[&[u8]]) -> Result<Directive, Error> {
    let mut fault = Fault { symptom, commands: commands.into(), keys: None, times: None };
    let mut options = Options::new(options);
    while let Some(option) = options.keyword() {
        match &*option {
            b"KEY" => fault.keys = Some(options.value()?.into()),
            b"TIMES" => {
                let times = NonZeroU64::new(args::count(options.value()?)? as u64);
                fault.times = Some(times.ok_or(Error::NOT_POSITIVE)?);
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    Ok(Directive::Inject(fault))
}

fn down(args: &[&[u8]]) -> Result<Directive, Error> {
    match args {
        [] => Ok(Directive::TakeDown(None)),
        [duration] => Ok(Directive::TakeDown(Some(millis(duration)?))),
        _ => Err(Error::SYNTAX),
    }
}
