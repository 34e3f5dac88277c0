//! `ACL`: managing users.

use std::ops::RangeInclusive;

use rand::RngExt;
use rand::rand_core::UnwrapErr;
use rand::rngs::SysRng;

use crate::commands::Services;
use crate::commands::prelude::*;
use crate::commands::support::privilege::ADMIN;
use crate::commands::support::{help, tips};
use crate::engine::acl::{BadRule, DEFAULT_USER, RuleError, Selector, User, Users, Vocabulary};
use crate::engine::command::Flag;
use crate::persistence::replace_file;

const ANYONE: &[Flag] = &[NoScript, Loading, Stale];
const EVERYWHERE: &[&str] = &[tips::ALL_NODES, tips::ALL_SUCCEEDED];

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[Command::container("acl").subcommands(ACL).docs(
        "6.0.0",
        "",
        "Manages users and their rights.",
    )],
};

const ACL: &[Command] = &[
    Command::new("setuser", -3, setuser).flags(ADMIN).tips(EVERYWHERE).secrets(operands).docs(
        "6.0.0",
        "username [rule...]",
        "Creates or changes a user: by all of the rules, or by none.",
    ),
    Command::new("getuser", 3, getuser).flags(ADMIN).secrets(operands).docs(
        "6.0.0",
        "username",
        "Describes a user.",
    ),
    Command::new("deluser", -3, deluser).flags(ADMIN).tips(EVERYWHERE).secrets(operands).docs(
        "6.0.0",
        "username...",
        "Deletes users, and closes their connections.",
    ),
    Command::new("users", 2, users).flags(ADMIN).docs("6.0.0", "", "Names the users."),
    Command::new("list", 2, list).flags(ADMIN).docs("6.0.0", "", "Gives each user as a line of an ACL file."),
    Command::new("whoami", 2, whoami).flags(ANYONE).docs("6.0.0", "", "Names this connection's user."),
    Command::new("cat", -2, cat).flags(ANYONE).docs(
        "6.0.0",
        "[category]",
        "Names the categories, or the commands in one.",
    ),
    Command::new("genpass", -2, genpass).flags(ANYONE).docs(
        "6.0.0",
        "[bits:int]",
        "Makes up a password, of 256 bits unless told otherwise.",
    ),
    Command::new("dryrun", -4, dryrun).flags(ADMIN).secrets(|args| (4..args.len()).collect()).docs(
        "7.0.0",
        "username command [arg...]",
        "Tells whether a user may send a request, without running it.",
    ),
    Command::new("log", -2, log).flags(ADMIN).docs(
        "6.0.0",
        "[count:int|RESET]",
        "Lists the latest denials, or forgets them.",
    ),
    Command::new("load", 2, load).flags(ADMIN).docs(
        "6.0.0",
        "",
        "Replaces the users with those of the ACL file.",
    ),
    Command::new("save", 2, save).flags(ADMIN).tips(EVERYWHERE).docs(
        "6.0.0",
        "",
        "Writes the users to the ACL file.",
    ),
    help::command("6.0.0"),
];

const PASSWORD_BITS: RangeInclusive<i64> = 1..=4096;

const BAD_NAME: Error = Error::new("ERR Usernames can't contain spaces or null characters");
const NO_NAME: Error = Error::new("ERR Usernames can't be empty");
const DEFAULT_STAYS: Error = Error::new("ERR The 'default' user cannot be removed");
const BAD_BITS: Error = Error::new(
    "ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to 4096",
);
const NO_FILE: Error = Error::new(
    "ERR This Redis instance is not configured to use an ACL file. You may want to specify users via the ACL \
     SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis configuration file set) in \
     order to store users in the Redis configuration.",
);
const NOT_SAVED: Error = Error::new(
    "ERR There was an error trying to save the ACLs. Please check the server logs for more information",
);

fn operands(args: &[&[u8]]) -> Vec<usize> {
    (2..args.len()).collect()
}

/// The one argument that the subcommand may have.
fn operand<'a>(call: &Call<'a>) -> Result<Option<&'a [u8]>, Error> {
    if call.args.len() > 3 {
        Err(Error::subcommand_syntax("acl", call.args[1]))
    } else {
        Ok(call.args.get(2).copied())
    }
}

fn follow_users(call: &mut Call) {
    let caller = call.client;
    call.nested().0.follow_users(caller);
}

/// Gives the default user the password that `requirepass` has just been set to.
pub fn follow_requirepass(call: &mut Call) {
    let user = User::clone(call.core.users.default_user());
    call.core.users.insert(user.with_only_password(call.core.config.requirepass.as_ref()));
    follow_users(call);
}

fn setuser(call: &mut Call) -> Outcome {
    let (name, channels) = (call.args[2], call.core.config.acl_pubsub_default);
    if !User::is_valid_name(name) {
        return Err(if name.is_empty() { NO_NAME } else { BAD_NAME });
    }
    let user = call.core.users.get(name).map_or_else(|| User::new(name, channels), |user| User::clone(user));
    let vocabulary = Vocabulary::<Services> { table: call.table, channels };
    let user = user.with_rules(&call.args[3..], vocabulary).map_err(
        |BadRule { text: rule, error, .. }| match error {
            RuleError::UnmatchedParenthesis => {
                Error::quoting(&format!("ERR {error} starting at '"), &rule, "'.")
            }
            _ => Error::quoting("ERR Error in ACL SETUSER modifier '", &rule, &format!("': {error}")),
        },
    )?;
    if call.core.users.insert(user) {
        follow_users(call);
    }
    call.reply.ok();
    Ok(())
}

fn getuser(call: &mut Call) -> Outcome {
    fn describe(reply: &mut Reply, selector: &Selector) {
        reply.field("commands").bulk(selector.command_rules().join(&b' '));
        reply.field("keys").bulk(selector.key_rules().join(&b' '));
        reply.field("channels").bulk(selector.channel_rules().join(&b' '));
    }
    let reply = &mut *call.reply;
    let Some(user) = call.core.users.get(call.args[2]) else {
        reply.null();
        return Ok(());
    };
    let (flags, selectors) = (user.flags(), Vec::from_iter(user.selectors()));
    reply.map(6);
    reply.field("flags").set(flags.len());
    flags.into_iter().for_each(|flag| reply.bulk(flag));
    reply.field("passwords").bulks(user.password_digests());
    describe(reply, selectors[0]);
    reply.field("selectors").array(selectors.len() - 1);
    for selector in &selectors[1..] {
        reply.map(3);
        describe(reply, selector);
    }
    Ok(())
}

fn deluser(call: &mut Call) -> Outcome {
    let names = &call.args[2..];
    if names.contains(&DEFAULT_USER) {
        return Err(DEFAULT_STAYS);
    }
    call.reply.integer(names.iter().filter(|name| call.core.users.remove(name)).count());
    follow_users(call);
    Ok(())
}

fn users(call: &mut Call) -> Outcome {
    call.reply.bulks(call.core.users.iter().map(User::name));
    Ok(())
}

fn list(call: &mut Call) -> Outcome {
    call.reply.bulks(call.core.users.iter().map(|user| user.declaration().join(&b' ')));
    Ok(())
}

fn whoami(call: &mut Call) -> Outcome {
    call.reply.bulk_or_null(call.core.clients[call.client].user().map(|user| user.name()));
    Ok(())
}

fn cat(call: &mut Call) -> Outcome {
    let Some(name) = operand(call)? else {
        call.reply.bulks(Category::ALL.iter().map(|category| category.name()));
        return Ok(());
    };
    let unknown = || Error::quoting("ERR Unknown category '", &name[..name.len().min(128)], "'");
    let category = Category::named(name).ok_or_else(unknown)?;
    let members = call.table.all().iter().filter(|listed| listed.categories.contains(category));
    call.reply.bulks(Vec::from_iter(members.map(|listed| &listed.full_name)));
    Ok(())
}

fn genpass(call: &mut Call) -> Outcome {
    let bits = operand(call)?.map_or(Ok(256), args::integer)?;
    if !PASSWORD_BITS.contains(&bits) {
        return Err(BAD_BITS);
    }
    // Clients see what the engine's own generator draws, and a test may have seeded it.
    let digits =
        (0..(bits + 3) / 4).map(|_| b"0123456789abcdef"[usize::from(UnwrapErr(SysRng).random::<u8>() % 16)]);
    call.reply.bulk(Vec::from_iter(digits));
    Ok(())
}

fn dryrun(call: &mut Call) -> Outcome {
    let (name, request) = (call.args[2], &call.args[3..]);
    let user = call.core.users.get(name).ok_or_else(|| Error::quoting("ERR User '", name, "' not found"))?;
    let listed = call.table.lookup_exactly(request);
    let listed = listed.ok_or_else(|| Error::quoting("ERR Command '", request[0], "' not found"))?;
    if !listed.command.accepts(request.len()) {
        return Err(Error::arity(&listed.full_name));
    }
    match user.check(listed, request) {
        Ok(()) => call.reply.ok(),
        Err(denial) => call.reply.bulk(denial.explain(user, listed, request)),
    }
    Ok(())
}

fn log(call: &mut Call) -> Outcome {
    let count = match operand(call)? {
        Some(word) if word.eq_ignore_ascii_case(b"RESET") => {
            call.core.denials.entries.clear();
            call.reply.ok();
            return Ok(());
        }
        count => usize::try_from(count.map_or(Ok(10), args::integer)?).unwrap_or_default(),
    };
    let (reply, entries) = (&mut *call.reply, call.core.denials.entries.iter().take(count));
    reply.array(entries.len());
    for entry in entries {
        reply.map(10);
        reply.field("count").integer(entry.count);
        reply.field("reason").bulk(entry.attempt.reason.name());
        reply.field("context").bulk(entry.attempt.setting.name());
        reply.field("object").bulk(&entry.attempt.object);
        reply.field("username").bulk(&entry.attempt.user);
        reply.field("age-seconds").double(call.db.now().since(entry.last_seen).as_millis() as f64 / 1000.0);
        reply.field("client-info").bulk(&entry.client);
        reply.field("entry-id").integer(entry.id);
        reply.field("timestamp-created").integer(entry.first_seen.0);
        reply.field("timestamp-last-updated").integer(entry.last_seen.0);
    }
    Ok(())
}

fn load(call: &mut Call) -> Outcome {
    call.core.config.aclfile.as_ref().ok_or(NO_FILE)?;
    call.core.users = Users::load(&call.core.config, call.table).map_err(|error| {
        format!("ERR {error}. WARNING: ACL errors detected, no change to the previously active ACL rules was performed")
    })?;
    follow_users(call);
    call.reply.ok();
    Ok(())
}

fn save(call: &mut Call) -> Outcome {
    let path = call.core.config.dir.join(call.core.config.aclfile.as_ref().ok_or(NO_FILE)?);
    if let Err(error) = replace_file(&path, &call.core.users.to_text()) {
        call.core.log.warning(format_args!("ACL SAVE failed: {error}"));
        return Err(NOT_SAVED);
    }
    call.reply.ok();
    Ok(())
}
