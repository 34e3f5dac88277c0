//! `EVAL` and its kin, and `SCRIPT`.

use super::cache::{Cache, Script, Tenure};
use super::session::{self, Program};
use super::{TO_ANY_SHARD, Writes, check_key_count, is_flush_mode, refine, runner, shebang};
use crate::commands::Services;
use crate::commands::prelude::*;
use crate::commands::support::{help, tips};
use crate::engine::command::{Flag, Set};
use crate::script::Kind;

pub const FAMILY: Family = Family {
    group: Group::Scripting,
    commands: &[
        runner("eval", Writes::Allowed, eval, flags_of_body).docs("2.6.0", BY_BODY, "Runs a Lua script."),
        runner("eval_ro", Writes::Forbidden, eval, flags_of_body).docs(
            "7.0.0",
            BY_BODY,
            "Runs a Lua script that may not write.",
        ),
        runner("evalsha", Writes::Allowed, evalsha, flags_of_cached).docs(
            "2.6.0",
            BY_SHA,
            "Runs a cached script.",
        ),
        runner("evalsha_ro", Writes::Forbidden, evalsha, flags_of_cached).docs(
            "7.0.0",
            BY_SHA,
            "Runs a cached script that may not write.",
        ),
        Command::container("script").subcommands(SUBCOMMANDS).docs("2.6.0", "", "Manages scripts."),
    ],
};

const BY_BODY: &str = "script numkeys:int [key:key...] [arg...]";
const BY_SHA: &str = "sha1 numkeys:int [key:key...] [arg...]";
const TO_ALL_NODES: &[&str] = &[tips::ALL_NODES, tips::ALL_SUCCEEDED];

const SUBCOMMANDS: &[Command] = &[
    Command::new("debug", 3, debug).flags(&[NoScript]).docs(
        "3.2.0",
        "<YES|SYNC|NO>",
        "Takes only NO, since there is no debugger.",
    ),
    Command::new("exists", -3, exists)
        .flags(&[NoScript])
        .tips(&[tips::ALL_SHARDS, "response_policy:agg_logical_and"])
        .docs("2.6.0", "sha1...", "Tells which of the scripts are cached."),
    Command::new("flush", -2, flush).flags(&[NoScript]).tips(TO_ALL_NODES).docs(
        "2.6.0",
        "[<ASYNC|SYNC>]",
        "Forgets all scripts.",
    ),
    Command::new("kill", 2, |call| session::kill(call, Kind::Script))
        .flags(&[NoScript, AllowBusy])
        .tips(TO_ANY_SHARD)
        .docs("2.6.0", "", "Stops the running script, unless it has written."),
    Command::new("load", 3, load).flags(&[NoScript, Stale]).tips(TO_ALL_NODES).docs(
        "2.6.0",
        "script",
        "Caches a script, and returns its SHA-1.",
    ),
    help::command("5.0.0"),
];

const NO_SCRIPT: Error = Error::new("NOSCRIPT No matching script. Please use EVAL.");

fn flags_of_body(_: &Services, args: &[&[u8]], flags: Set<Flag>) -> Set<Flag> {
    refine(flags, shebang::of_script(args[1]).ok().and_then(|(declared, _)| declared))
}

fn flags_of_cached(services: &Services, args: &[&[u8]], flags: Set<Flag>) -> Set<Flag> {
    refine(flags, services.scripting.scripts.find(args[1]).and_then(|script| script.flags))
}

fn eval(call: &mut Call) -> Outcome {
    let key_count = check_key_count(call, args::integer(call.args[2])?)?;
    let script =
        call.services.scripting.scripts.find_or_compile(call.args[1], Tenure::Evictable, call.core)?;
    run(call, &script, key_count)
}

fn evalsha(call: &mut Call) -> Outcome {
    if call.args[1].len() != size_of::<crate::script::Sha>() {
        return Err(NO_SCRIPT);
    }
    let key_count = check_key_count(call, args::integer(call.args[2])?)?;
    let script = call.services.scripting.scripts.find(call.args[1]).ok_or(NO_SCRIPT)?;
    run(call, &script, key_count)
}

fn run(call: &mut Call, script: &Script, key_count: usize) -> Outcome {
    call.services.scripting.scripts.note_use(script);
    session::run(
        call,
        Program { kind: Kind::Script, name: &script.sha, code: script.code, flags: script.flags },
        key_count,
    )
}

fn load(call: &mut Call) -> Outcome {
    let script =
        call.services.scripting.scripts.find_or_compile(call.args[2], Tenure::Permanent, call.core)?;
    call.reply.bulk(script.sha);
    Ok(())
}

fn exists(call: &mut Call) -> Outcome {
    call.reply.array(call.args.len() - 2);
    call.args[2..]
        .iter()
        .for_each(|sha| call.reply.flag(call.services.scripting.scripts.find(sha).is_some()));
    Ok(())
}

fn flush(call: &mut Call) -> Outcome {
    if call.args.len() > 3 || !call.args[2..].iter().all(|word| is_flush_mode(word)) {
        return Err(Error::new("ERR SCRIPT FLUSH only support SYNC|ASYNC option"));
    }
    call.services.scripting.scripts = Cache::default();
    call.reply.ok();
    Ok(())
}

fn debug(call: &mut Call) -> Outcome {
    match &*Keyword::new(call.args[2]) {
        b"NO" => call.reply.ok(),
        b"YES" | b"SYNC" => return Err(Error::new("ERR Kermes has no Lua debugger")),
        _ => return Err(Error::new("ERR Use SCRIPT DEBUG YES/SYNC/NO")),
    }
    Ok(())
}
