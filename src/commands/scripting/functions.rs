//! `FCALL` and `FUNCTION`.

use std::time::Duration;

use super::libraries::{Libraries, Library, Policy};
use super::session::{self, Program};
use super::{TO_ALL_SHARDS, TO_ANY_SHARD, Writes, check_key_count, is_flush_mode, refine, runner};
use crate::collections::Glob;
use crate::commands::Services;
use crate::commands::prelude::*;
use crate::commands::support::{help, tips};
use crate::engine::Conditions;
use crate::engine::command::{Flag, Set};
use crate::rdb;
use crate::script::Kind;

pub const FAMILY: Family = Family {
    group: Group::Scripting,
    commands: &[
        runner("fcall", Writes::Allowed, fcall, flags_of_function).docs("7.0.0", USAGE, "Runs a function."),
        runner("fcall_ro", Writes::Forbidden, fcall, flags_of_function).docs(
            "7.0.0",
            USAGE,
            "Runs a function that has declared no-writes.",
        ),
        Command::container("function").subcommands(SUBCOMMANDS).docs(
            "7.0.0",
            "",
            "Manages libraries of functions.",
        ),
    ],
};

const USAGE: &str = "function numkeys:int [key:key...] [arg...]";

const SUBCOMMANDS: &[Command] = &[
    Command::new("delete", 3, delete).flags(&[Write, NoScript]).tips(TO_ALL_SHARDS).docs(
        "7.0.0",
        "library-name",
        "Removes a library.",
    ),
    Command::new("dump", 2, dump).flags(&[NoScript]).docs(
        "7.0.0",
        "",
        "Returns all libraries, as RESTORE takes them.",
    ),
    Command::new("flush", -2, flush).flags(&[Write, NoScript]).tips(TO_ALL_SHARDS).docs(
        "7.0.0",
        "[<ASYNC|SYNC>]",
        "Removes all libraries.",
    ),
    Command::new("kill", 2, |call| session::kill(call, Kind::Function))
        .flags(&[NoScript, AllowBusy])
        .tips(TO_ANY_SHARD)
        .docs("7.0.0", "", "Stops the running function, unless it has written."),
    Command::new("list", -2, list).flags(&[NoScript]).tips(&[tips::VARYING_ORDER]).docs(
        "7.0.0",
        "[LIBRARYNAME library-name-pattern] [WITHCODE]",
        "Describes the libraries.",
    ),
    Command::new("load", -3, load).flags(&[Write, DenyOom, NoScript]).tips(TO_ALL_SHARDS).docs(
        "7.0.0",
        "[REPLACE] function-code",
        "Adds a library.",
    ),
    Command::new("restore", -3, restore).flags(&[Write, DenyOom, NoScript]).tips(TO_ALL_SHARDS).docs(
        "7.0.0",
        "serialized-value [<FLUSH|APPEND|REPLACE>]",
        "Adds the libraries of a dump.",
    ),
    Command::new("stats", 2, stats)
        .flags(&[NoScript, AllowBusy])
        .tips(&[tips::VARYING_OUTPUT, tips::ALL_SHARDS, tips::SPECIAL_RESPONSE])
        .docs("7.0.0", "", "Describes the running function, and counts the others."),
    help::command("7.0.0"),
];

const ENGINE: &str = "LUA";

/// Nobody else is served while a library registers its functions. One from the log must not fail.
fn load_time_max(call: &Call) -> Duration {
    if call.core.conditions.contains(Conditions::LOADING) {
        Duration::MAX
    } else {
        Duration::from_millis(500)
    }
}

fn flags_of_function(services: &Services, args: &[&[u8]], flags: Set<Flag>) -> Set<Flag> {
    refine(flags, services.scripting.libraries.function(args[1]).map(|function| function.flags))
}

fn fcall(call: &mut Call) -> Outcome {
    let function = call.services.scripting.libraries.function(call.args[1]).cloned();
    let function = function.ok_or(Error::new("ERR Function not found"))?;
    let key_count = args::integer(call.args[2]).map_err(|_| Error::new("ERR Bad number of keys provided"))?;
    let key_count = check_key_count(call, key_count)?;
    let program = Program {
        kind: Kind::Function,
        name: &function.name,
        code: function.code,
        flags: Some(function.flags),
    };
    session::run(call, program, key_count)
}

/// Libraries are data, but no key's, so the journal does not see them change.
fn note_change(call: &mut Call) {
    call.db.journal.count_change();
    call.record_as_sent();
}

fn confirm_change(call: &mut Call) -> Outcome {
    note_change(call);
    call.reply.ok();
    Ok(())
}

fn load(call: &mut Call) -> Outcome {
    let (source, options) = call.args[2..].split_last().expect("the arity demands one");
    if let Some(unknown) = options.iter().find(|option| !option.eq_ignore_ascii_case(b"REPLACE")) {
        return Err(Error::quoting("ERR Unknown option given: ", unknown, ""));
    }
    let policy = if options.is_empty() { Policy::Append } else { Policy::Replace };
    let time_max = load_time_max(call);
    call.reply.bulk(call.services.scripting.libraries.load(source, policy, time_max, call.core)?);
    note_change(call);
    Ok(())
}

fn delete(call: &mut Call) -> Outcome {
    call.services.scripting.libraries.remove(call.args[2]).ok_or(Error::new("ERR Library not found"))?;
    confirm_change(call)
}

fn flush(call: &mut Call) -> Outcome {
    match call.args[2..] {
        [_, _, ..] => return Err(Error::subcommand_syntax("function", call.args[1])),
        [mode] if !is_flush_mode(mode) => {
            return Err(Error::new("ERR FUNCTION FLUSH only supports SYNC|ASYNC option"));
        }
        _ => call.services.scripting.libraries = Libraries::default(),
    }
    confirm_change(call)
}

fn dump(call: &mut Call) -> Outcome {
    let options = rdb::Options::new(&call.core.config);
    call.reply.bulk(rdb::dump_functions(&call.services.scripting.libraries.sources(), options));
    Ok(())
}

fn restore(call: &mut Call) -> Outcome {
    const BAD_POLICY: Error =
        Error::new("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.");
    let policy = match call.args[3..] {
        [] => Policy::Append,
        [policy] => match &*Keyword::new(policy) {
            b"APPEND" => Policy::Append,
            b"REPLACE" => Policy::Replace,
            b"FLUSH" => Policy::Flush,
            _ => return Err(BAD_POLICY),
        },
        _ => return Err(Error::subcommand_syntax("function", call.args[1])),
    };
    let sources = rdb::restore_functions(call.args[2]).map_err(|_| {
        Error::new(match rdb::Payload::open(call.args[2], rdb::Checksum::Verify) {
            Ok(_) => "ERR given type is not a function",
            Err(_) => "ERR DUMP payload version or checksum are wrong",
        })
    })?;
    let time_max = load_time_max(call);
    call.services.scripting.libraries.restore(&sources, policy, time_max, call.core)?;
    confirm_change(call)
}

fn list(call: &mut Call) -> Outcome {
    let (mut options, mut has_code, mut pattern) = (Options::new(&call.args[2..]), false, None);
    while let Some(option) = options.keyword() {
        match &*option {
            b"WITHCODE" if !has_code => has_code = true,
            b"LIBRARYNAME" if pattern.is_none() => {
                let text =
                    options.value().map_err(|_| Error::new("ERR library name argument was not given"))?;
                pattern = Some(Glob::ignoring_case(text));
            }
            _ => return Err(Error::quoting("ERR Unknown argument ", option.given, "")),
        }
    }
    let libraries = call.services.scripting.libraries.iter();
    let wanted = libraries.filter(|(name, _)| pattern.as_ref().is_none_or(|pattern| pattern.matches(name)));
    call.reply.array(wanted.clone().count());
    wanted.for_each(|(name, library)| describe(name, library, has_code, call.reply));
    Ok(())
}

fn describe(name: &[u8], library: &Library, has_code: bool, reply: &mut Reply) {
    reply.map(3 + usize::from(has_code));
    reply.field("library_name").bulk(name);
    reply.field("engine").bulk(ENGINE);
    reply.field("functions").array(library.functions.len());
    for function in &library.functions {
        reply.map(3);
        reply.field("name").bulk(&function.name);
        reply.field("description").bulk_or_null(function.description.as_ref());
        reply.field("flags").set(function.flags.names().count());
        function.flags.names().for_each(|flag| reply.status(flag));
    }
    if has_code {
        reply.field("library_code").bulk(&library.source);
    }
}

fn stats(call: &mut Call) -> Outcome {
    let (scripting, reply, timer) = (&call.services.scripting, &mut *call.reply, &mut call.core.timer);
    reply.map(2);
    reply.field("running_script");
    match scripting.running.as_ref().and_then(|running| Some((running, running.request.as_ref()?))) {
        None => reply.null(),
        Some((running, _)) if running.kind == Kind::Script => return Err(session::busy_error(Kind::Script)),
        Some((running, request)) => request.lend(|request| {
            reply.map(3);
            reply
                .field("name")
                .bulk_or_null(scripting.libraries.function(request.args[1]).map(|function| &function.name));
            reply.field("command").bulks(request.args);
            reply
                .field("duration_ms")
                .integer(timer.rate().duration(timer.read() - running.started).as_millis());
        }),
    }
    reply.field("engines").map(1);
    reply.field(ENGINE).map(2);
    reply.field("libraries_count").integer(scripting.libraries.count());
    reply.field("functions_count").integer(scripting.libraries.function_count());
    Ok(())
}
