//! Changing a server's role, and what replicas say to their primaries.

mod protocol;
pub mod report;
pub mod waiting;

use crate::collections::parse_integer;
use crate::commands::prelude::*;
use crate::config::PrimaryAddress;
use crate::engine::command::Flag;
use crate::replication::failover::{self, Plan};
use crate::replication::{self, HistoryId};
use crate::sys::UnixMillis;

const SYNCING: &[Flag] = &[Admin, NoScript, NoAsyncLoading, NoMulti];

const fn role_setter(name: &'static str, since: &'static str, summary: &'static str) -> Command {
    Command::new(name, 3, replicaof).flags(&[Admin, NoScript, Stale, NoAsyncLoading]).docs(
        since,
        "<host port:int|NO ONE>",
        summary,
    )
}

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[
        role_setter("replicaof", "5.0.0", "Makes the server a replica of another, or a primary."),
        role_setter("slaveof", "1.0.0", "The older name of REPLICAOF."),
        Command::new("role", 1, report::role)
            .flags(&[NoScript, Loading, Stale, Fast])
            .acl(&[Category::Admin, Category::Dangerous])
            .docs("2.8.12", "", "Says whether the server is a primary or a replica, and of whom."),
        Command::new("failover", -1, failover).flags(&[Admin, NoScript, Stale]).docs(
            "6.2.0",
            "[TO host port:int [FORCE]] [ABORT] [TIMEOUT milliseconds:int]",
            "Trades places with a replica, once that has every write.",
        ),
        Command::new("sync", 1, protocol::sync).flags(SYNCING).docs(
            "1.0.0",
            "",
            "Asks for a snapshot, and then every write.",
        ),
        Command::new("psync", -3, protocol::psync).flags(SYNCING).docs(
            "2.8.0",
            "replicationid offset:int",
            "Asks for the writes from an offset on, after a snapshot if need be.",
        ),
        Command::new("replconf", -1, protocol::replconf)
            .flags(&[Admin, NoScript, Loading, Stale, AllowBusy, OnLink])
            .docs("3.0.0", "", "Carries what a primary and a replica tell each other."),
    ],
};

const FAILING_OVER: Error = Error::new("ERR REPLICAOF not allowed while failing over.");
const BAD_PORT: Error = Error::new("ERR Invalid master port");

fn replicaof(call: &mut Call) -> Outcome {
    if call.services.replication.failover.is_some() {
        return Err(FAILING_OVER);
    }
    let primary = match call.args[1..] {
        [no, one] if no.eq_ignore_ascii_case(b"NO") && one.eq_ignore_ascii_case(b"ONE") => None,
        _ => {
            let port = parse_integer(call.args[2]).and_then(|port| port.try_into().ok()).ok_or(BAD_PORT)?;
            Some(PrimaryAddress { host: String::from_utf8_lossy(call.args[1]).into(), port })
        }
    };
    let peer = call.client().peer;
    match (&mut call.services.replication.link, &primary) {
        (None, None) => {}
        (Some(_), None) => {
            call.core.log.notice(format_args!("MASTER MODE enabled (user request from {peer})"))
        }
        (Some(link), Some(primary)) if link.address == *primary && link.halt_reason().is_some() => {
            link.restart()
        }
        (Some(link), Some(primary)) if link.address == *primary => {
            call.reply.status("OK Already connected to specified master");
            return Ok(());
        }
        (_, Some(primary)) => {
            call.core.log.notice(format_args!("REPLICAOF {primary} enabled (user request from {peer})"))
        }
    }
    replication::set_primary(&mut call.nested().0, primary);
    call.reply.ok();
    Ok(())
}

fn failover(call: &mut Call) -> Outcome {
    if let [_, word] = call.args
        && word.eq_ignore_ascii_case(b"ABORT")
    {
        call.services.replication.failover.as_ref().ok_or(Error::new("ERR No failover in progress."))?;
        failover::abort(&mut call.nested().0, "Failover manually aborted");
    } else {
        let plan = parse_plan(call)?;
        check_plan(call, &plan).map_err(|reason| format!("ERR FAILOVER {reason}."))?;
        failover::start(&mut call.nested().0, plan);
    }
    call.reply.ok();
    Ok(())
}

fn parse_plan(call: &Call) -> Result<Plan, Error> {
    let (mut plan, mut rest) =
        (Plan { target: None, until: UnixMillis::NEVER, is_forced: false }, &call.args[1..]);
    while let [word, after @ ..] = rest {
        rest = match (&*Keyword::new(word), after) {
            (b"TIMEOUT", [millis, after @ ..]) if plan.until == UnixMillis::NEVER => {
                let millis = Some(args::integer(millis)?).filter(|&millis| millis > 0);
                let millis = millis.ok_or(Error::new("ERR FAILOVER timeout must be greater than 0"))?;
                plan.until = call.db.now().plus_millis(millis).min(UnixMillis::NEVER.plus_millis(-1));
                after
            }
            (b"TO", [host, port, after @ ..]) if plan.target.is_none() => {
                // No replica that can take over listens on port 0.
                let port = args::integer(port)?.try_into().unwrap_or(0);
                plan.target = Some(PrimaryAddress { host: String::from_utf8_lossy(host).into(), port });
                after
            }
            (b"FORCE", _) if !std::mem::replace(&mut plan.is_forced, true) => after,
            _ => return Err(Error::SYNTAX),
        };
    }
    Ok(plan)
}

fn check_plan(call: &Call, plan: &Plan) -> Result<(), &'static str> {
    let replication = &call.services.replication;
    let mut replicas = replication.replicas.iter(&call.core.clients).peekable();
    match &plan.target {
        _ if replication.failover.is_some() => Err("already in progress"),
        _ if replication.link.is_some() => Err("is not valid when server is a replica"),
        _ if replicas.peek().is_none() => Err("requires connected replicas"),
        target if plan.is_forced && (target.is_none() || plan.until == UnixMillis::NEVER) => {
            Err("with force option requires both a timeout and target HOST and IP")
        }
        None => Ok(()),
        Some(target) => match replicas.find(|replica| replica.address == *target && target.port != 0) {
            None => Err("target HOST and PORT is not a replica"),
            Some(replica) if !replica.is_online() => Err("target replica is not online"),
            Some(_) => Ok(()),
        },
    }
}

/// `DEBUG CHANGE-REPL-ID`.
pub fn change_id(call: &mut Call) -> Outcome {
    let history = &mut call.services.replication.history;
    (history.id, history.former) = (HistoryId::random(&mut call.core.rng), None);
    call.reply.ok();
    Ok(())
}

/// `DEBUG REPLICATE`.
pub fn replicate(call: &mut Call) -> Outcome {
    call.core.stream.repeat_to_replicas(&call.args[2..]);
    call.reply.ok();
    Ok(())
}
