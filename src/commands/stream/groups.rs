//! `XGROUP`: making and removing groups and their consumers.

use super::{CREATE_CONSUMER, GROUP_CHECKED, ids, no_group, open_or_create, quiet_event};
use crate::commands::prelude::*;
use crate::commands::support::help;
use crate::keyspace::{Edit, Slot};
use crate::value::{Stream, stream};

pub const FAMILY: Family = Family {
    group: Group::Stream,
    commands: &[Command::container("xgroup").subcommands(SUBCOMMANDS).docs(
        "5.0.0",
        "",
        "Manages consumer groups.",
    )],
};

const SUBCOMMANDS: &[Command] = &[
    Command::new("create", -5, create).flags(&[Write, DenyOom]).keys(Keys::at(2, &[RW, Insert])).docs(
        "5.0.0",
        "key group <id|$> [MKSTREAM] [ENTRIESREAD entries-read:int]",
        "Makes a group that will read the entries after an id.",
    ),
    Command::new("createconsumer", 5, create_consumer)
        .flags(&[Write, DenyOom])
        .keys(Keys::at(2, &[RW, Insert]))
        .docs("6.2.0", "key group consumer", "Adds a consumer to a group."),
    Command::new("delconsumer", 5, delete_consumer).flags(&[Write]).keys(Keys::at(2, &[RW, Delete])).docs(
        "5.0.0",
        "key group consumer",
        "Removes a consumer, and its pending entries with it.",
    ),
    Command::new("destroy", 4, destroy).flags(&[Write]).keys(Keys::at(2, &[RW, Delete])).docs(
        "5.0.0",
        "key group",
        "Removes a group.",
    ),
    Command::new("setid", -5, set_id).flags(&[Write]).keys(Keys::at(2, &[RW, Update])).docs(
        "5.0.0",
        "key group <id|$> [ENTRIESREAD entries-read:int]",
        "Sets the id after which a group will read.",
    ),
    help::command("5.0.0"),
];

const CREATE: Event = quiet_event("xgroup-create");
const SET_ID: Event = quiet_event("xgroup-setid");
const DELETE_CONSUMER: Event = quiet_event("xgroup-delconsumer");
/// The group's blocked readers wake to an error.
const DESTROY: Event = Event::new(Class::Stream, "xgroup-destroy").modifying(false);

const BAD_ENTRIES_READ: Error = Error::new("ERR value for ENTRIESREAD must be positive or -1");
const GROUP_EXISTS: Error = Error::new("BUSYGROUP Consumer Group name already exists");
const NEEDS_KEY: Error = Error::new(
    "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use the \
     MKSTREAM option to create an empty stream automatically.",
);

/// The options of `CREATE` and `SETID`.
#[derive(Default)]
struct Start {
    may_create: bool,
    entries_read: Option<u64>,
}

impl Start {
    fn parse(args: &[&[u8]], takes_mkstream: bool) -> Result<Self, Error> {
        let (mut start, mut options) = (Self::default(), Options::new(&args[5..]));
        while let Some(option) = options.keyword() {
            match &*option {
                b"MKSTREAM" if takes_mkstream => start.may_create = true,
                b"ENTRIESREAD" if !options.rest.is_empty() => match args::integer(options.value()?)? {
                    ..-1 => return Err(BAD_ENTRIES_READ),
                    count => start.entries_read = count.try_into().ok(),
                },
                _ => return Err(Error::subcommand_syntax("xgroup", args[1])),
            }
        }
        Ok(start)
    }
}

fn open_group<'a>(slot: Slot<'a>, args: &[&[u8]]) -> Result<Edit<'a, Stream>, Error> {
    let stream = slot.edit::<Stream>()?.ok_or(NEEDS_KEY)?;
    if stream.groups.contains_key(args[3]) { Ok(stream) } else { Err(no_group(args[2], args[3])) }
}

fn create(call: &mut Call) -> Outcome {
    let (name, start) = (call.args[3], Start::parse(call.args, true)?);
    let mut stream = open_or_create(call.db.slot(call.key(2)), &call.core.tuning)?;
    let last_id = match call.args[4] {
        _ if stream.is_new() && !start.may_create => return Err(NEEDS_KEY),
        _ if call.args.len() > 8 => return Err(Error::subcommand_syntax("xgroup", call.args[1])),
        b"$" => stream.log.last_id,
        id => ids::exact(id)?,
    };
    if stream.groups.contains_key(name) {
        return Err(GROUP_EXISTS);
    }
    let mut group = stream::Group::default();
    group.seek(&stream.log, last_id, start.entries_read);
    stream.change(CREATE, |stream| _ = stream.groups.insert(name.into(), group));
    call.reply.ok();
    Ok(())
}

fn set_id(call: &mut Call) -> Outcome {
    let start = Start::parse(call.args, false)?;
    let mut stream = open_group(call.db.slot(call.key(2)), call.args)?;
    let last_id = match call.args[4] {
        _ if call.args.len() > 7 => return Err(Error::subcommand_syntax("xgroup", call.args[1])),
        b"$" => stream.log.last_id,
        id => ids::exact_or_extreme(id)?,
    };
    stream.change(SET_ID, |stream| {
        let (group, log) = stream.group_mut(call.args[3]).expect(GROUP_CHECKED);
        group.seek(log, last_id, start.entries_read);
    });
    call.reply.ok();
    Ok(())
}

fn destroy(call: &mut Call) -> Outcome {
    let mut stream = call.db.write::<Stream>(call.key(2))?.ok_or(NEEDS_KEY)?;
    call.reply.flag(stream.change(DESTROY, |stream| stream.groups.remove(call.args[3]).is_some()));
    Ok(())
}

fn create_consumer(call: &mut Call) -> Outcome {
    let now = call.db.now();
    let is_new = open_group(call.db.slot(call.key(2)), call.args)?.change(CREATE_CONSUMER, |stream| {
        stream.groups.get_mut(call.args[3]).expect(GROUP_CHECKED).add_consumer(call.args[4], now)
    });
    call.reply.flag(is_new);
    Ok(())
}

fn delete_consumer(call: &mut Call) -> Outcome {
    let pending = open_group(call.db.slot(call.key(2)), call.args)?.change(DELETE_CONSUMER, |stream| {
        stream.groups.get_mut(call.args[3]).expect(GROUP_CHECKED).remove_consumer(call.args[4])
    });
    call.reply.integer(pending.unwrap_or(0));
    Ok(())
}
