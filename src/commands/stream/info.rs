//! `XINFO`: reports on a stream, its groups and their consumers.

use super::{limit, no_group, reply_with_entry};
use crate::commands::prelude::*;
use crate::commands::support::{help, tips};
use crate::value::Stream;
use crate::value::stream::{self, Delivery, Id, Log, Parts};

pub const FAMILY: Family = Family {
    group: Group::Stream,
    commands: &[Command::container("xinfo").subcommands(SUBCOMMANDS).docs(
        "5.0.0",
        "",
        "Describes a stream and its readers.",
    )],
};

const KEY: Keys = Keys::at(2, &[RO, Access]);

const SUBCOMMANDS: &[Command] = &[
    Command::new("consumers", 4, consumers).flags(&[ReadOnly]).keys(KEY).tips(&[tips::VARYING_OUTPUT]).docs(
        "5.0.0",
        "key group",
        "Lists the consumers of a group.",
    ),
    Command::new("groups", 3, groups).flags(&[ReadOnly]).keys(KEY).docs(
        "5.0.0",
        "key",
        "Lists the groups of a stream, and how far behind they are.",
    ),
    Command::new("stream", -3, stream).flags(&[ReadOnly]).keys(KEY).docs(
        "5.0.0",
        "key [FULL [COUNT count:int]]",
        "Describes a stream, briefly or with its entries and groups.",
    ),
    help::command("5.0.0"),
];

/// How many items each list in a full report has, unless the client says.
const DEFAULT_COUNT: usize = 10;

fn consumers(call: &mut Call) -> Outcome {
    let now = call.db.now();
    let stream = call.db.read::<Stream>(call.key(2))?.ok_or(Error::NO_SUCH_KEY)?;
    let group = stream.groups.get(call.args[3]).ok_or_else(|| no_group(call.args[2], call.args[3]))?;
    call.reply.array_of(group.consumers().iter(), |reply, (name, consumer)| {
        reply.map(4);
        reply.field("name").bulk(name);
        reply.field("pending").integer(consumer.pending().len());
        reply.field("idle").integer(now.since(consumer.seen).as_millis());
        reply
            .field("inactive")
            .integer(consumer.active.map_or(-1, |time| now.since(time).as_millis() as i64));
    });
    Ok(())
}

fn groups(call: &mut Call) -> Outcome {
    let stream = call.db.read::<Stream>(call.key(2))?.ok_or(Error::NO_SUCH_KEY)?;
    call.reply.array_of(stream.groups.iter(), |reply, (name, group)| {
        reply.map(3 + PROGRESS_FIELDS);
        reply.field("name").bulk(name);
        reply.field("consumers").integer(group.consumers().len());
        reply.field("pending").integer(group.pending().len());
        write_progress(reply, group, &stream.log);
    });
    Ok(())
}

const PROGRESS_FIELDS: usize = 3;

fn write_progress(reply: &mut Reply, group: &stream::Group, log: &Log) {
    reply.field("last-delivered-id").bulk(group.last_id.text());
    for (name, count) in
        [("entries-read", group.entries_read.map(|read| read as i64)), ("lag", group.lag(log))]
    {
        match count {
            Some(count) => reply.field(name).integer(count),
            None => reply.field(name).null(),
        }
    }
}

fn stream(call: &mut Call) -> Outcome {
    let stream = call.db.read::<Stream>(call.key(2))?.ok_or(Error::NO_SUCH_KEY)?;
    let is = |arg: &[u8], word: &str| arg.eq_ignore_ascii_case(word.as_bytes());
    match call.args[3..] {
        [] => write_brief(call.reply, stream),
        [full] if is(full, "FULL") => write_full(call.reply, stream, DEFAULT_COUNT),
        [full, option, count] if is(full, "FULL") && is(option, "COUNT") => {
            let count = args::integer(count)?;
            write_full(call.reply, stream, if count < 0 { DEFAULT_COUNT } else { limit(count) });
        }
        _ => return Err(Error::subcommand_syntax("xinfo", call.args[1])),
    }
    Ok(())
}

const COUNTER_FIELDS: usize = 13;

fn write_counters(reply: &mut Reply, Parts { log, producers, .. }: &Parts) {
    reply.field("length").integer(log.len());
    // There is no radix tree, and each node is one item of the map that stands in for it.
    reply.field("radix-tree-keys").integer(log.nodes().len());
    reply.field("radix-tree-nodes").integer(log.nodes().len());
    reply.field("last-generated-id").bulk(log.last_id.text());
    reply.field("max-deleted-entry-id").bulk(log.max_deleted_id.text());
    reply.field("entries-added").integer(log.entries_added as i64);
    reply.field("recorded-first-entry-id").bulk(log.first_id().text());
    reply.field("idmp-duration").integer(producers.retention().seconds);
    reply.field("idmp-maxsize").integer(producers.retention().records_per_producer);
    reply.field("pids-tracked").integer(producers.iter().len());
    reply.field("iids-tracked").integer(producers.iter().map(|(_, records)| records.len()).sum::<usize>());
    reply.field("iids-added").integer(producers.records_added as i64);
    reply.field("iids-duplicates").integer(producers.duplicates as i64);
}

fn write_brief(reply: &mut Reply, stream: &Parts) {
    reply.map(COUNTER_FIELDS + 3);
    write_counters(reply, stream);
    reply.field("groups").integer(stream.groups.len());
    for (name, record) in [("first-entry", stream.log.first()), ("last-entry", stream.log.last())] {
        match record {
            Some(record) => reply_with_entry(reply.field(name), record),
            None => reply.field(name).null(),
        }
    }
}

fn write_full(reply: &mut Reply, stream: &Parts, count: usize) {
    reply.map(COUNTER_FIELDS + 2);
    write_counters(reply, stream);
    reply.field("entries").array_of(stream.log.after(Id::ZERO).take(count), reply_with_entry);
    reply.field("groups").array_of(stream.groups.iter(), |reply, (name, group)| {
        reply.map(5 + PROGRESS_FIELDS);
        reply.field("name").bulk(name);
        write_progress(reply, group, &stream.log);
        reply.field("pel-count").integer(group.pending().len());
        reply.field("nacked-count").integer(group.handed_back().len());
        reply.field("pending").array_of(group.pending().iter().take(count), |reply, (id, pending)| {
            reply.array(4);
            reply.bulk(id.text());
            reply.bulk(pending.owner.as_deref().unwrap_or_default());
            write_delivery(reply, pending.delivery);
        });
        write_full_consumers(reply.field("consumers"), group, count);
    });
}

fn write_full_consumers(reply: &mut Reply, group: &stream::Group, count: usize) {
    reply.array_of(group.consumers().iter(), |reply, (name, consumer)| {
        reply.map(5);
        reply.field("name").bulk(name);
        reply.field("seen-time").integer(consumer.seen.0);
        reply.field("active-time").integer(consumer.active.map_or(-1, |time| time.0));
        reply.field("pel-count").integer(consumer.pending().len());
        reply.field("pending").array_of(
            group.pending_of(name, Id::ZERO..).take(count),
            |reply, (id, pending)| {
                reply.array(3);
                reply.bulk(id.text());
                write_delivery(reply, pending.delivery);
            },
        );
    });
}

fn write_delivery(reply: &mut Reply, delivery: Delivery) {
    reply.integer(delivery.time.0);
    reply.integer(delivery.count);
}
