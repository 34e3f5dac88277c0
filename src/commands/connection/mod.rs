//! Commands about the connection itself.

mod flow;
mod roster;
mod tracking;

use super::prelude::*;
use super::support::privilege::ADMIN;
use super::support::{help, tips};
use crate::collections::parse_integer;
use crate::engine::acl::DEFAULT_USER;
use crate::engine::command::Flag;
use crate::engine::{Ending, Habits, Labels, Modes, ReplyMode};
use crate::keyspace::DbIndex;
use crate::resp::Protocol;

const GREETING: &[Flag] = &[NoScript, Loading, Stale, Fast, NoAuth, AllowBusy];
const LEAVING: &[Flag] = &[NoScript, Loading, Stale, Fast, NoAuth, AllowBusy, NotQueued, WhileSubscribed];
const CLIENT_FLAGS: &[Flag] = &[NoScript, Loading, Stale];

pub const FAMILY: Family = Family {
    group: Group::Connection,
    commands: &[
        Command::new("ping", -1, ping)
            .flags(&[Fast, WhileSubscribed, ProbesHealth])
            .tips(&[tips::ALL_SHARDS, tips::ALL_SUCCEEDED])
            .docs("1.0.0", "[message]", "Answers PONG, or repeats the message."),
        Command::new("echo", 2, echo).flags(&[Loading, Stale, Fast]).docs(
            "1.0.0",
            "message",
            "Repeats the message.",
        ),
        Command::new("select", 2, select).flags(&[Loading, Stale, Fast]).docs(
            "1.0.0",
            "index:int",
            "Chooses the database that this connection works in.",
        ),
        Command::new("hello", -1, hello).flags(GREETING).secrets(hello_secrets).docs(
            "6.0.0",
            "[protover:int [AUTH username password] [SETNAME clientname]]",
            "Chooses the protocol, and describes the server.",
        ),
        Command::new("auth", -2, auth).flags(GREETING).secrets(|args| (1..args.len()).collect()).docs(
            "1.0.0",
            "[username] password",
            "Logs the connection in as a user.",
        ),
        Command::new("reset", 1, reset).flags(LEAVING).docs(
            "6.2.0",
            "",
            "Puts the connection back as it was when it opened.",
        ),
        Command::new("quit", -1, quit).flags(LEAVING).docs(
            "1.0.0",
            "",
            "Closes the connection once its replies are sent.",
        ),
        Command::container("client").subcommands(CLIENT).docs(
            "2.4.0",
            "",
            "Looks at and changes connections.",
        ),
    ],
};

const CLIENT: &[Command] = &[
    Command::new("id", 2, client_id).flags(CLIENT_FLAGS).docs(
        "5.0.0",
        "",
        "Returns this connection's number.",
    ),
    Command::new("getname", 2, client_getname).flags(CLIENT_FLAGS).docs(
        "2.6.9",
        "",
        "Returns this connection's name.",
    ),
    Command::new("setname", 3, client_setname)
        .flags(CLIENT_FLAGS)
        .tips(&[tips::ALL_NODES, tips::ALL_SUCCEEDED])
        .docs("2.6.9", "connection-name", "Names this connection."),
    Command::new("setinfo", 4, client_setinfo)
        .flags(CLIENT_FLAGS)
        .tips(&[tips::ALL_NODES, tips::ALL_SUCCEEDED])
        .docs("7.2.0", "<LIB-NAME libname|LIB-VER libver>", "Records which library this connection uses."),
    Command::new("info", 2, roster::info).flags(CLIENT_FLAGS).tips(&[tips::VARYING_OUTPUT]).docs(
        "6.2.0",
        "",
        "Describes this connection.",
    ),
    Command::new("list", -2, roster::list).flags(ADMIN).tips(&[tips::VARYING_OUTPUT]).docs(
        "2.4.0",
        "[TYPE <NORMAL|MASTER|REPLICA|PUBSUB>] [ID client-id:int...]",
        "Describes the open connections, one to a line.",
    ),
    Command::new("kill", -3, roster::kill).flags(ADMIN).docs(
        "2.4.0",
        "[address] [ID client-id:int] [TYPE <NORMAL|MASTER|REPLICA|PUBSUB>] [USER username] [ADDR address] \
         [LADDR address] [SKIPME <YES|NO>] [MAXAGE seconds:int]",
        "Closes the connections that fit.",
    ),
    Command::new("no-evict", 3, |call| set_habit(call, Habits::NO_EVICT)).flags(ADMIN).docs(
        "7.0.0",
        "<ON|OFF>",
        "Says whether maxmemory-clients spares this connection.",
    ),
    Command::new("no-touch", 3, |call| set_habit(call, Habits::NO_TOUCH)).flags(CLIENT_FLAGS).docs(
        "7.2.0",
        "<ON|OFF>",
        "Says whether this connection's commands leave keys' idle times and frequencies alone.",
    ),
    Command::new("reply", 3, flow::reply).flags(&[NoScript, Loading, Stale, Confirms]).docs(
        "3.2.0",
        "<ON|OFF|SKIP>",
        "Turns this connection's replies on or off, or skips the next.",
    ),
    Command::new("pause", -3, flow::pause).flags(ADMIN).docs(
        "3.0.0",
        "timeout:int [WRITE|ALL]",
        "Holds back all requests, or all writes, for so many milliseconds.",
    ),
    Command::new("unpause", 2, flow::unpause).flags(ADMIN).docs("6.2.0", "", "Ends a pause."),
    Command::new("unblock", -3, flow::unblock).flags(ADMIN).docs(
        "5.0.0",
        "client-id:int [TIMEOUT|ERROR]",
        "Ends the wait of a client in a blocking command.",
    ),
    Command::new("tracking", -3, tracking::tracking).flags(CLIENT_FLAGS).docs(
        "6.0.0",
        "<ON|OFF> [REDIRECT client-id:int] [PREFIX prefix]... [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
        "Asks to be told when keys that this connection may have cached change.",
    ),
    Command::new("caching", 3, tracking::caching).flags(CLIENT_FLAGS).docs(
        "6.0.0",
        "<YES|NO>",
        "Says whether to track the keys of the next request.",
    ),
    Command::new("getredir", 2, tracking::getredir).flags(CLIENT_FLAGS).docs(
        "6.0.0",
        "",
        "Names the client that gets this one's invalidations.",
    ),
    Command::new("trackinginfo", 2, tracking::trackinginfo).flags(CLIENT_FLAGS).docs(
        "6.2.0",
        "",
        "Tells how this connection is tracked.",
    ),
    help::command("5.0.0"),
];

const BAD_NAME: Error = Error::new("ERR Client names cannot contain spaces, newlines or special characters.");
const BAD_PROTOCOL_VERSION: Error = Error::new("ERR Protocol version is not an integer or out of range");
const UNSUPPORTED_PROTOCOL: Error = Error::new("NOPROTO unsupported protocol version");
const HELLO_WITHOUT_LOG_IN: Error = Error::new(
    "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH \
     <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the \
     same time",
);
const NO_PASSWORD_SET: Error = Error::new(
    "ERR AUTH <password> called without any password configured for the default user. \
     Are you sure your configuration is correct?",
);

fn ping(call: &mut Call) -> Outcome {
    let listens =
        !call.reply.is_resp3() && call.core.clients[call.client].modes().contains(Modes::SUBSCRIBED);
    match call.args {
        // A RESP2 subscriber expects nothing but arrays.
        [_] if listens => call.reply.bulks(["pong", ""]),
        [_, message] if listens => call.reply.bulks([b"pong", *message]),
        [_] => call.reply.status("PONG"),
        [_, message] => call.reply.bulk(message),
        _ => return Err(call.arity_error()),
    }
    Ok(())
}

fn echo(call: &mut Call) -> Outcome {
    call.reply.bulk(call.args[1]);
    Ok(())
}

fn select(call: &mut Call) -> Outcome {
    call.select(args::database(call.args[1], call.db)?);
    call.reply.ok();
    Ok(())
}

fn hello(call: &mut Call) -> Outcome {
    let protocol = match call.args.get(1).map(|version| parse_integer(version)) {
        None => call.reply.protocol,
        Some(Some(2)) => Protocol::Resp2,
        Some(Some(3)) => Protocol::Resp3,
        Some(Some(_)) => return Err(UNSUPPORTED_PROTOCOL),
        Some(None) => return Err(BAD_PROTOCOL_VERSION),
    };
    let (mut credentials, mut name) = (None, None);
    let mut options = Options::new(call.args.get(2..).unwrap_or_default());
    while let Some(option) = options.keyword() {
        match (&*option, options.rest) {
            (b"AUTH", [user, password, rest @ ..]) => {
                (credentials, options.rest) = (Some((*user, *password)), rest)
            }
            (b"SETNAME", [given, rest @ ..]) => {
                (name, options.rest) = (Some(label(given).ok_or(BAD_NAME)?), rest)
            }
            _ => return Err(Error::quoting("ERR Syntax error in HELLO option '", option.given, "'")),
        }
    }
    credentials.map(|(user, password)| log_in(call, user, password)).transpose()?;
    if call.core.must_log_in(call.client) {
        return Err(HELLO_WITHOUT_LOG_IN);
    }
    if let Some(name) = name {
        call.client().labels.name = name;
    }
    call.set_protocol(protocol);
    describe_server(call);
    Ok(())
}

/// The two arguments after `AUTH`, wherever that stands.
fn hello_secrets(args: &[&[u8]]) -> Vec<usize> {
    let is_auth = |arg: &&[u8]| arg.eq_ignore_ascii_case(b"AUTH");
    (2..args.len()).filter(|&index| args[index - 2..index].iter().any(is_auth)).collect()
}

fn describe_server(call: &mut Call) {
    let serial = call.client().serial.0;
    let reply = &mut *call.reply;
    reply.map(7);
    reply.field("server").bulk("redis");
    reply.field("version").bulk(crate::REDIS_VERSION);
    let protocol = reply.protocol as u8;
    reply.field("proto").integer(protocol);
    reply.field("id").integer(serial);
    reply.field("mode").bulk("standalone");
    reply.field("role").bulk(if call.core.config.replicaof.is_some() { "replica" } else { "master" });
    reply.field("modules").array(0);
}

fn auth(call: &mut Call) -> Outcome {
    match call.args {
        [_, _] if !call.core.users.default_user().needs_password() => return Err(NO_PASSWORD_SET),
        [_, password] => log_in(call, DEFAULT_USER, password)?,
        [_, user, password] => log_in(call, user, password)?,
        _ => return Err(Error::SYNTAX),
    }
    call.reply.ok();
    Ok(())
}

fn log_in(call: &mut Call, user: &[u8], password: &[u8]) -> Outcome {
    let (client, command) = (call.client, call.args[0]);
    call.nested().0.log_in(client, user, password, command)
}

fn reset(call: &mut Call) -> Outcome {
    call.select(DbIndex::default());
    call.client().labels.name = Box::default();
    call.client().set_reply_mode(ReplyMode::On);
    call.set_protocol(Protocol::Resp2);
    let client = call.client;
    call.nested().0.clear_modes(client);
    call.core.log_out(client);
    (call.client().habits, call.db.usage.is_frozen) = (Habits::empty(), false);
    call.reply.status("RESET");
    Ok(())
}

fn quit(call: &mut Call) -> Outcome {
    let client = call.client;
    call.nested().0.close(client, Ending::AfterReplies);
    call.reply.ok();
    Ok(())
}

fn set_habit(call: &mut Call, habit: Habits) -> Outcome {
    match &*Keyword::new(call.args[2]) {
        b"ON" => call.client().habits.insert(habit),
        b"OFF" => call.client().habits.remove(habit),
        _ => return Err(Error::SYNTAX),
    }
    call.db.usage.is_frozen = call.client().habits.contains(Habits::NO_TOUCH);
    call.reply.ok();
    Ok(())
}

fn client_id(call: &mut Call) -> Outcome {
    call.reply.integer(call.core.clients[call.client].serial.0);
    Ok(())
}

fn client_getname(call: &mut Call) -> Outcome {
    let name = &call.core.clients[call.client].labels.name;
    call.reply.bulk_or_null(Some(name).filter(|name| !name.is_empty()));
    Ok(())
}

fn client_setname(call: &mut Call) -> Outcome {
    call.client().labels.name = label(call.args[2]).ok_or(BAD_NAME)?;
    call.reply.ok();
    Ok(())
}

fn client_setinfo(call: &mut Call) -> Outcome {
    let (attribute, value) = (call.args[2], call.args[3]);
    let Labels { library_name, library_version, .. } = &mut call.client().labels;
    let field = match &*Keyword::new(attribute) {
        b"LIB-NAME" => library_name,
        b"LIB-VER" => library_version,
        _ => return Err(Error::quoting("ERR Unrecognized option '", attribute, "'")),
    };
    *field = label(value).ok_or_else(|| {
        Error::quoting("ERR ", attribute, " cannot contain spaces, newlines or special characters.")
    })?;
    call.reply.ok();
    Ok(())
}

/// Labels are listed with spaces between them, so they may have none.
fn label(text: &[u8]) -> Option<Box<[u8]>> {
    text.iter().all(u8::is_ascii_graphic).then(|| text.into())
}
