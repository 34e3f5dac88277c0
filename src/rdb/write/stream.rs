//! Writing a stream.

use std::io::Write;

use super::Output;
use crate::rdb::format::tag;
use crate::sys::UnixMillis;
use crate::value::stream::{Group, Id, Log, Parts, Producers};

pub fn tag_for(stream: &Parts) -> u8 {
    let has_hand_backs = stream.groups.values().any(|group| group.handed_back().next().is_some());
    if has_hand_backs || !stream.producers.is_untouched() {
        tag::STREAM_WITH_HAND_BACKS
    } else {
        tag::STREAM_WITH_ACTIVITY
    }
}

pub fn write(output: &mut Output<impl Write>, tag: u8, stream: &Parts) {
    log(output, &stream.log);
    output.count(stream.groups.len());
    for (name, each) in &stream.groups {
        output.string(name);
        group(output, each);
        if tag == tag::STREAM_WITH_HAND_BACKS {
            output.count(each.handed_back().len());
            each.handed_back().for_each(|id| output.raw(&id.to_be_bytes()));
        }
    }
    if tag == tag::STREAM_WITH_HAND_BACKS {
        producers(output, &stream.producers);
    }
}

fn id(output: &mut Output<impl Write>, id: Id) {
    output.number(id.millis);
    output.number(id.sequence);
}

/// Redis refuses a node whose records are all dead.
fn log(output: &mut Output<impl Write>, log: &Log) {
    output.count(log.live_nodes().count());
    for (base, listpack) in log.live_nodes() {
        output.string(&base.to_be_bytes());
        output.string(listpack);
    }
    output.count(log.len());
    [log.last_id, log.first_id(), log.max_deleted_id].into_iter().for_each(|each| id(output, each));
    output.number(log.entries_added);
}

fn group(output: &mut Output<impl Write>, group: &Group) {
    id(output, group.last_id);
    output.number(group.entries_read.unwrap_or(u64::MAX));
    output.count(group.pending().len());
    for (id, pending) in group.pending() {
        output.raw(&id.to_be_bytes());
        output.time(pending.delivery.time);
        output.number(pending.delivery.count.cast_unsigned());
    }
    output.count(group.consumers().len());
    for (name, consumer) in group.consumers() {
        output.string(name);
        output.time(consumer.seen);
        output.time(consumer.active.unwrap_or(UnixMillis(-1)));
        output.count(consumer.pending().len());
        consumer.pending().iter().for_each(|id| output.raw(&id.to_be_bytes()));
    }
}

fn producers(output: &mut Output<impl Write>, producers: &Producers) {
    output.number(producers.retention().seconds);
    output.count(producers.retention().records_per_producer);
    output.count(producers.iter().len());
    for (name, records) in producers.iter() {
        output.string(name);
        output.count(records.len());
        for (message, entry) in records {
            output.string(message);
            id(output, entry);
        }
    }
    output.number(producers.records_added);
    output.number(producers.duplicates);
}
