//! `COMMAND`: the command table, as clients and `redis-cli` ask for it.

use crate::collections::Glob;
use crate::commands::prelude::*;
use crate::commands::support::{help, tips};
use crate::commands::{CommandTable, Listed};
use crate::engine::command::usage::{self, Argument, Kind, Repeat};
use crate::engine::command::{Begin, Find, Flag, FoundKeys, KeyFlag, Naming, Set};

const ANY_TIME: &[Flag] = &[Loading, Stale];

const fn command(name: &'static str, arity: i32, handler: fn(&mut Call) -> Outcome) -> Command {
    Command::new(name, arity, handler).flags(ANY_TIME).acl(&[Category::Connection])
}

pub const FAMILY: Family = Family {
    group: Group::Server,
    commands: &[command("command", -1, all).subcommands(SUBCOMMANDS).tips(&[tips::VARYING_ORDER]).docs(
        "2.8.13",
        "",
        "Describes every command.",
    )],
};

const SUBCOMMANDS: &[Command] = &[
    command("count", 2, count).docs("2.8.13", "", "Counts the commands."),
    command("list", -2, list).tips(&[tips::VARYING_ORDER]).docs(
        "7.0.0",
        "[FILTERBY <MODULE module-name|ACLCAT category|PATTERN pattern>]",
        "Names the commands and subcommands.",
    ),
    command("info", -2, info).tips(&[tips::VARYING_ORDER]).docs(
        "2.8.13",
        "[command-name...]",
        "Gives the arity, flags and keys of commands.",
    ),
    command("docs", -2, docs).tips(&[tips::VARYING_ORDER]).docs(
        "7.0.0",
        "[command-name...]",
        "Gives the summary and arguments of commands.",
    ),
    command("getkeys", -3, getkeys).docs("2.8.13", "command [arg...]", "Picks the keys out of a request."),
    command("getkeysandflags", -3, getkeysandflags).docs(
        "7.0.0",
        "command [arg...]",
        "Picks the keys out of a request, with what it does to each.",
    ),
    help::command("5.0.0").acl(&[Category::Connection]),
];

const NO_SUCH_COMMAND: Error = Error::new("ERR Invalid command specified");
const NO_KEYS: Error = Error::new("ERR The command has no key arguments");
const WRONG_ARGUMENT_COUNT: Error = Error::new("ERR Invalid number of arguments specified for command");
const WRONG_ARGUMENTS: Error = Error::new("ERR Invalid arguments specified for command");

fn is_shown(listed: &&Listed) -> bool {
    listed.naming != Naming::Hidden
}

fn count(call: &mut Call) -> Outcome {
    call.reply.integer(call.table.top_level().iter().filter(is_shown).count());
    Ok(())
}

fn list(call: &mut Call) -> Outcome {
    let is_wanted: Box<dyn Fn(&Listed) -> bool> = match call.args[2..] {
        [] => Box::new(|_| true),
        [word, filter, operand] if word.eq_ignore_ascii_case(b"FILTERBY") => match &*Keyword::new(filter) {
            b"MODULE" => Box::new(|_| false),
            b"ACLCAT" => {
                let category = Category::named(operand);
                Box::new(move |listed| category.is_some_and(|category| listed.categories.contains(category)))
            }
            b"PATTERN" => {
                let pattern = Glob::ignoring_case(operand);
                Box::new(move |listed| pattern.matches(listed.full_name.as_bytes()))
            }
            _ => return Err(Error::SYNTAX),
        },
        _ => return Err(Error::SYNTAX),
    };
    let names: Vec<_> = call
        .table
        .all()
        .iter()
        .filter(is_shown)
        .filter(|listed| is_wanted(listed))
        .map(|listed| &listed.full_name)
        .collect();
    call.reply.bulks(names);
    Ok(())
}

/// The commands that a request names, or all if it names none.
fn named<'a>(call: &Call<'a>) -> Vec<Option<&'a Listed>> {
    match call.args.get(2..) {
        None | Some([]) => call.table.top_level().iter().filter(is_shown).map(Some).collect(),
        Some(names) => names.iter().map(|name| call.table.with_full_name(name).filter(is_shown)).collect(),
    }
}

fn all(call: &mut Call) -> Outcome {
    match call.args.get(1) {
        Some(word) => Err(Error::unknown_subcommand("command", word)),
        None => info(call),
    }
}

fn info(call: &mut Call) -> Outcome {
    let commands = named(call);
    call.reply.array(commands.len());
    for listed in commands {
        match listed {
            Some(listed) => describe(call.reply, listed, call.table),
            None => call.reply.null(),
        }
    }
    Ok(())
}

fn describe(reply: &mut Reply, listed: &Listed, table: &CommandTable) {
    reply.array(10);
    reply.bulk(&listed.full_name);
    reply.integer(listed.command.arity);
    statuses(reply, listed.flags.iter().map(Flag::name).filter(|name| !name.is_empty()));
    let positions = listed.fixed_keys.map(|keys| [keys.first.into(), keys.last.into(), keys.step.into()]);
    positions.unwrap_or([0i32; 3]).into_iter().for_each(|number| reply.integer(number));
    statuses(reply, listed.categories.iter().map(|category| format!("@{}", category.name())));
    reply.set(listed.command.tips.len());
    listed.command.tips.iter().for_each(|tip| reply.bulk(tip));
    reply.set(listed.command.key_specs().count());
    listed.command.key_specs().for_each(|keys| describe_keys(reply, keys));
    match table.subcommands(listed) {
        [] => reply.set(0),
        subcommands => {
            reply.array(subcommands.len());
            subcommands.iter().for_each(|subcommand| describe(reply, subcommand, table));
        }
    }
}

fn describe_keys(reply: &mut Reply, keys: &Keys) {
    /// Opens a step of the search, which has that many parameters.
    fn step<'a>(reply: &'a mut Reply, name: &str, kind: &str, parameters: usize) -> &'a mut Reply {
        reply.field(name).map(2);
        reply.field("type").bulk(kind);
        reply.field("spec").map(parameters);
        reply
    }
    reply.map(3);
    key_flags(reply.field("flags"), keys.flags);
    match keys.begin {
        Begin::Index(index) => step(reply, "begin_search", "index", 1).field("index").integer(index),
        Begin::Keyword { word, from } => {
            step(reply, "begin_search", "keyword", 2).field("keyword").bulk(word);
            reply.field("startfrom").integer(from);
        }
        Begin::Unknown => _ = step(reply, "begin_search", "unknown", 0),
    }
    let (kind, parameters): (_, &[(_, i32)]) = match keys.find {
        Find::Range { last, step, limit } => {
            ("range", &[("lastkey", last.into()), ("keystep", step.into()), ("limit", limit.into())])
        }
        Find::Counted { step } => ("keynum", &[("keynumidx", 0), ("firstkey", 1), ("keystep", step.into())]),
        Find::Unknown => ("unknown", &[]),
    };
    step(reply, "find_keys", kind, parameters.len());
    parameters.iter().for_each(|&(name, number)| reply.field(name).integer(number));
}

fn key_flags(reply: &mut Reply, flags: Set<KeyFlag>) {
    statuses(reply, flags.iter().map(KeyFlag::name));
}

fn statuses(reply: &mut Reply, names: impl Iterator<Item: AsRef<str>> + Clone) {
    reply.set(names.clone().count());
    names.for_each(|name| reply.status(name.as_ref()));
}

fn docs(call: &mut Call) -> Outcome {
    let commands: Vec<_> = named(call).into_iter().flatten().collect();
    call.reply.map(commands.len());
    commands.into_iter().for_each(|listed| document(call.reply, listed, call.table));
    Ok(())
}

fn document(reply: &mut Reply, listed: &Listed, table: &CommandTable) {
    let (arguments, subcommands) = (usage::parse(listed.command.usage), table.subcommands(listed));
    reply
        .field(&listed.full_name)
        .map(3 + usize::from(!arguments.is_empty()) + usize::from(!subcommands.is_empty()));
    reply.field("summary").bulk(listed.command.summary);
    reply.field("since").bulk(listed.command.since);
    reply.field("group").bulk(listed.group.name());
    document_arguments(reply, &arguments);
    if !subcommands.is_empty() {
        reply.field("subcommands").map(subcommands.len());
        subcommands.iter().for_each(|subcommand| document(reply, subcommand, table));
    }
}

/// One field of a map, or none if there are no arguments.
fn document_arguments(reply: &mut Reply, arguments: &[Argument]) {
    if arguments.is_empty() {
        return;
    }
    reply.field("arguments").array(arguments.len());
    for argument in arguments {
        let flags = [
            argument.optional.then_some("optional"),
            (argument.repeat != Repeat::Once).then_some("multiple"),
            (argument.repeat == Repeat::WithToken).then_some("multiple_token"),
        ];
        let has_flags = flags.iter().any(Option::is_some);
        reply.map(3 + usize::from(argument.token.is_some()) + usize::from(has_flags));
        reply.field("name").bulk(&argument.name);
        reply.field("type").bulk(argument.kind.name());
        if !matches!(argument.kind, Kind::OneOf | Kind::Block) {
            reply.field("display_text").bulk(&argument.name);
        }
        if let Some(token) = argument.token {
            reply.field("token").bulk(token);
        }
        if has_flags {
            statuses(reply.field("flags"), flags.iter().flatten());
        }
        document_arguments(reply, &argument.children);
    }
}

fn getkeys(call: &mut Call) -> Outcome {
    let keys = keys_of(&call.args[2..], call.table)?;
    call.reply.bulks(keys.iter().map(|(index, _)| call.args[2 + index]));
    Ok(())
}

fn getkeysandflags(call: &mut Call) -> Outcome {
    let keys = keys_of(&call.args[2..], call.table)?;
    call.reply.array(keys.len());
    for (index, flags) in keys {
        call.reply.array(2);
        call.reply.bulk(call.args[2 + index]);
        key_flags(call.reply, flags);
    }
    Ok(())
}

fn keys_of(request: &[&[u8]], table: &CommandTable) -> Result<FoundKeys, Error> {
    let command = table.lookup_exactly(request).ok_or(NO_SUCH_COMMAND)?.command;
    if command.key_specs().all(|keys| keys.flags.contains(NotKey)) {
        return Err(NO_KEYS);
    }
    if !command.accepts(request.len()) {
        return Err(WRONG_ARGUMENT_COUNT);
    }
    let keys = command.find_keys(request).unwrap_or_default();
    if keys.is_empty() && !command.flags.contains(NoMandatoryKeys) { Err(WRONG_ARGUMENTS) } else { Ok(keys) }
}
