//! Streams and their consumer groups.

pub mod add;
pub mod claim;
pub mod delete;
pub mod groups;
mod handout;
mod ids;
pub mod info;
pub mod metadata;
mod options;
pub mod pending;
pub mod range;
pub mod read;

use super::prelude::*;
use crate::keyspace::{Edit, Slot};
use crate::value::stream::{Fields, Record};
use crate::value::{Stream, Tuning};

/// An event that leaves blocked readers nothing new to see.
const fn quiet_event(name: &'static str) -> Event {
    Event::new(Class::Stream, name).waking(false).modifying(false)
}

const XTRIM: Event = quiet_event("xtrim").modifying(true);
const CREATE_CONSUMER: Event = quiet_event("xgroup-createconsumer");

/// A missing stream starts out empty, with the settings of the moment.
#[inline(always)]
fn open_or_create<'a>(slot: Slot<'a>, tuning: &Tuning) -> Result<Edit<'a, Stream>, Error> {
    let mut stream = slot.edit_or_create::<Stream>()?;
    if stream.is_new() {
        stream.adjust(|stream| stream.producers.set_retention(tuning.stream_retention));
    }
    Ok(stream)
}

/// The stream in the first argument, if it has the group in the second.
fn open_with_group<'a>(slot: Slot<'a>, args: &[&[u8]]) -> Result<Edit<'a, Stream>, Error> {
    let stream = slot.edit::<Stream>()?.filter(|stream| stream.groups.contains_key(args[2]));
    stream.ok_or_else(|| no_key_or_group(args[1], args[2], ""))
}

const GROUP_CHECKED: &str = "the group has been looked for";

#[cold]
fn no_key_or_group(key: &[u8], group: &[u8], context: &str) -> Error {
    let start = Error::quoting("NOGROUP No such key '", key, "' or consumer group '");
    [start.text(), Error::quoting("", group, "'").text(), context.as_bytes()].concat().into()
}

#[cold]
fn no_group(key: &[u8], group: &[u8]) -> Error {
    let start = Error::quoting("NOGROUP No such consumer group '", group, "' for key name '");
    [start.text(), Error::quoting("", key, "'").text()].concat().into()
}

/// A count in which zero or less means no limit.
fn limit(count: i64) -> usize {
    usize::try_from(count).ok().filter(|&count| count > 0).unwrap_or(usize::MAX)
}

#[inline]
fn reply_with_entry(reply: &mut Reply, record: Record) {
    reply.array(2);
    reply.bulk(record.id.text());
    reply_with_fields(reply, record.fields);
}

#[inline]
fn reply_with_fields(reply: &mut Reply, fields: Fields) {
    reply.array(2 * fields.len());
    for [name, value] in fields {
        reply.element(name);
        reply.element(value);
    }
}
