//! `DEBUG`: levers for test suites. It is off unless `enable-debug-command` allows it.

use std::time::Duration;

use super::{config, digest, persistence};
use crate::collections::{Key, parse_integer};
use crate::commands::prelude::*;
use crate::commands::replication;
use crate::commands::support::help::reply_with_help;
use crate::commands::support::privilege::{ADMIN, require};
use crate::config::{Config, Scope, parse_size};
use crate::keyspace::Hold;
use crate::rdb::{self, Checksum};
use crate::resp::parse_float;
use crate::value::string::Source;
use crate::value::{List, Value};

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[Command::new("debug", -2, debug).flags(ADMIN).docs("1.0.0", "", "Offers levers for tests.")],
};

/// To `COMMAND`, ACLs and the statistics these are not subcommands, so they are not in the table.
const LEVERS: &[Command] = &[
    Command::new("sleep", 3, sleep).docs("", "seconds:float", "Stops the whole server for a while."),
    Command::new("set-active-expire", 3, set_active_expire).docs(
        "",
        "<0|1>",
        "With 0, a key that has expired stays until a command meets it.",
    ),
    Command::new("set-allow-access-expired", 3, set_allow_access_expired).docs("", "<0|1>", "With 1, no key or field expires."),
    Command::new("quicklist-packed-threshold", 3, quicklist_packed_threshold).docs(
        "",
        "size",
        "Makes each element of this size start a new node of its quicklist, as a huge one does. 0 undoes that.",
    ),
    Command::new("object", -3, object).docs("", "key", "Describes how a key is stored."),
    Command::new("digest", 2, digest::digest).docs("", "", "Returns a fingerprint of all the data."),
    Command::new("digest-value", -2, digest::digest_value).docs("", "[key...]", "Returns a fingerprint of each value."),
    Command::new("set-skip-checksum-validation", 3, set_skip_checksum_validation).docs(
        "",
        "<0|1>",
        "With 1, RESTORE ignores a payload's checksum. It still checks the value.",
    ),
    Command::new("populate", -3, populate).docs(
        "",
        "count:int [prefix] [size:int]",
        "Makes strings named key:0, key:1 and so on, where there are none.",
    ),
    Command::new("reload", -2, persistence::reload_snapshot)
        .docs("", "[NOSAVE]", "Saves a snapshot, and replaces the data with what is loaded from it."),
    Command::new("loadaof", 2, persistence::reload_log).docs("", "", "Replaces the data with what is loaded from the log."),
    Command::new("aof-flush-sleep", 3, persistence::delay_log).docs("", "microseconds:int", "Pauses before each write to the log."),
    Command::new("set-disable-deny-scripts", 3, set_disable_deny_scripts).docs("", "<0|1>", "With 1, scripts may call commands that are marked noscript."),
    Command::new("config-rewrite-force-all", 2, |call| config::rewrite(call, Scope::All)).docs("", "", "Writes every setting to the configuration file."),
    Command::new("mallctl", 3, super::memory::allocator_figure).docs("", "name", "Reads one of jemalloc's statistics."),
    Command::new("change-repl-id", 2, replication::change_id).docs("", "", "Takes a new replication id, so that no replica can resume."),
    Command::new("replicate", -3, replication::replicate).docs("", "word...", "Sends a command to the replicas without running it."),
    Command::new("pause-cron", 3, pause_cron).docs("", "<0|1>", "With 1, keys are not swept, nor idle clients closed."),
    Command::new("replybuffer", 4, reply_buffer).docs("", "<RESIZING|PEAK-RESET-TIME> value", "Changes nothing, because no reply buffer outlasts its replies."),
    Command::new("error", 3, |call| Err(call.args[2].to_vec().into())).docs("", "text", "Answers with this error."),
    Command::new("protocol", 3, protocol).docs("", "type", "Gives a sample of a type of reply."),
    Command::new("log", 3, log).docs("", "message", "Writes a line to the server's log."),
    Command::new("help", 2, help).docs("", "", "Lists these subcommands."),
];

const BAD_THRESHOLD: Error =
    Error::new("ERR argument must be a memory value bigger than 1 and smaller than 4gb");

fn debug(call: &mut Call) -> Outcome {
    require(call.core.config.enable_debug_command, "debug", call)?;
    let name = call.args[1];
    let lever = LEVERS
        .iter()
        .find(|lever| name.eq_ignore_ascii_case(lever.name.as_bytes()) && lever.accepts(call.args.len()));
    lever.and_then(|lever| lever.handler).ok_or_else(|| Error::subcommand_syntax("debug", name))?(call)
}

fn help(call: &mut Call) -> Outcome {
    reply_with_help(call.reply, "debug", LEVERS);
    Ok(())
}

fn sleep(call: &mut Call) -> Outcome {
    let seconds = parse_float(call.args[2]).unwrap_or_default();
    std::thread::sleep(Duration::try_from_secs_f64(seconds).unwrap_or_default());
    call.reply.ok();
    Ok(())
}

fn pause_cron(call: &mut Call) -> Outcome {
    call.core.schedule.is_paused = is_on(call.args[2]);
    call.reply.ok();
    Ok(())
}

fn reply_buffer(call: &mut Call) -> Outcome {
    if !matches!(&*Keyword::new(call.args[2]), b"RESIZING" | b"PEAK-RESET-TIME") {
        return Err(Error::subcommand_syntax("debug", call.args[1]));
    }
    call.reply.ok();
    Ok(())
}

fn set_active_expire(call: &mut Call) -> Outcome {
    call.db.hold_expiry(Hold::DEBUG_LAZY, !is_on(call.args[2]));
    call.reply.ok();
    Ok(())
}

fn set_allow_access_expired(call: &mut Call) -> Outcome {
    call.db.hold_expiry(Hold::DEBUG_KEEP, is_on(call.args[2]));
    call.reply.ok();
    Ok(())
}

fn set_skip_checksum_validation(call: &mut Call) -> Outcome {
    call.services.payload_checksum = if is_on(call.args[2]) { Checksum::Ignore } else { Checksum::Verify };
    call.reply.ok();
    Ok(())
}

fn set_disable_deny_scripts(call: &mut Call) -> Outcome {
    call.services.scripting.allows_any_command = is_on(call.args[2]);
    call.reply.ok();
    Ok(())
}

/// Clients' test suites know these very samples.
fn protocol(call: &mut Call) -> Outcome {
    let reply = &mut *call.reply;
    match &*Keyword::new(call.args[2]) {
        b"STRING" => reply.bulk("Hello World"),
        b"INTEGER" => reply.integer(12345),
        b"DOUBLE" => reply.double_text(b"3.141"),
        b"BIGNUM" => reply.big_number(b"1234567999999999999999999999999999999"),
        b"NULL" => reply.null(),
        b"TRUE" => reply.boolean(true),
        b"FALSE" => reply.boolean(false),
        b"VERBATIM" => reply.verbatim("This is a verbatim\nstring"),
        kind @ (b"ARRAY" | b"SET") => {
            if kind == b"SET" {
                reply.set(3)
            } else {
                reply.array(3)
            }
            (0..3).for_each(|number| reply.integer(number));
        }
        b"MAP" => {
            reply.map(3);
            for number in 0..3 {
                reply.integer(number);
                reply.boolean(number == 1);
            }
        }
        b"ATTRIB" => {
            if reply.is_resp3() {
                reply.raw(b"|1\r\n");
                reply.field("key-popularity").array(2);
                reply.field("key:123").integer(90);
            }
            reply.bulk("Some real reply following the attribute");
        }
        _ => {
            return Err(Error::new(
                "ERR Wrong protocol type name. Please use one of the following: string|integer|double|bignum|null|array|set|map|attrib|verbatim|true|false",
            ));
        }
    }
    Ok(())
}

fn is_on(arg: &[u8]) -> bool {
    parse_integer(arg).is_some_and(|number| number != 0)
}

fn quicklist_packed_threshold(call: &mut Call) -> Outcome {
    let bytes = parse_size(call.args[2]).and_then(|bytes| u32::try_from(bytes).ok()).ok_or(BAD_THRESHOLD)?;
    call.core.tuning.list_new_node_bytes = args::zero_as_unlimited(bytes as usize);
    call.reply.ok();
    Ok(())
}

fn object(call: &mut Call) -> Outcome {
    let entry = call.db.database().keys().get(call.key(2)).ok_or(Error::NO_SUCH_KEY)?;
    let (address, encoding, idle) =
        (entry.key().as_ptr(), entry.encoding(), call.db.usage.idle_time(entry.access()).as_secs());
    let (lru, len) =
        (entry.access().number(), rdb::serialized_len(entry, rdb::Options::new(&call.core.config)));
    let nodes =
        entry.typed().ok().and_then(|list| describe_nodes(list, &call.core.config)).unwrap_or_default();
    call.reply.status(&format!(
        "Value at:{address:p} refcount:1 encoding:{encoding} serializedlength:{len} lru:{lru} \
         lru_seconds_idle:{idle}{nodes}"
    ));
    Ok(())
}

/// Every change to a list follows the settings of the moment, so those are the ones to report.
fn describe_nodes(list: &List, config: &Config) -> Option<String> {
    let sizes = list.node_sizes()?;
    let (nodes, bytes) = (sizes.len(), sizes.sum::<usize>());
    Some(format!(
        " ql_nodes:{nodes} ql_avg_node:{:.2} ql_listpack_max:{} ql_compressed:{} ql_uncompressed_size:{bytes}",
        list.len() as f64 / nodes as f64,
        config.list_max_listpack_size,
        u8::from(config.list_compress_depth > 0),
    ))
}

fn populate(call: &mut Call) -> Outcome {
    let (count, prefix, size) = match *call.args {
        [_, _, count] => (args::count(count)?, &b"key"[..], 0),
        [_, _, count, prefix] => (args::count(count)?, prefix, 0),
        [_, _, count, prefix, size] => (args::count(count)?, prefix, args::count(size)?),
        _ => return Err(Error::subcommand_syntax("debug", call.args[1])),
    };
    if size > call.core.config.string_bytes_max() {
        return Err(Error::STRING_TOO_LONG);
    }
    for number in 0..count {
        let key = [prefix, b":", itoa::Buffer::new().format(number).as_bytes()].concat();
        let mut value = format!("value:{number}").into_bytes();
        if size > 0 {
            value.resize(size, 0);
        }
        let mut slot = call.db.slot(Key::new(&key));
        if !slot.exists() {
            slot.set_string(Source::Borrowed(&value), None, Event::SILENT);
            // A replica need not allow DEBUG.
            call.core.stream.rewrite(|command| command.arg("SET").arg(&key).arg(&value));
        }
    }
    call.reply.ok();
    Ok(())
}

fn log(call: &mut Call) -> Outcome {
    call.core.log.warning(format_args!("DEBUG LOG: {}", String::from_utf8_lossy(call.args[2])));
    call.reply.ok();
    Ok(())
}
