//! Reading a stream. Each of its five layouts adds to the one before, so their tags are compared.

use std::collections::BTreeMap;
use std::io::BufRead;

use super::{Input, Target};
use crate::rdb::error::{OrDamaged, Result, ensure};
use crate::rdb::format::tag;
use crate::sys::UnixMillis;
use crate::value::stream::{Delivery, Group, Id, Log, Name, Producers, Retention};
use crate::value::{Stream, Typed};

const PENDING: &str = "the pending list of a consumer group";

pub fn read(input: &mut Input<impl BufRead>, tag: u8, target: Target) -> Result<Stream> {
    let mut stream = Stream::new(target.key);
    stream.log = log(input, tag)?;
    for _ in 0..input.number()? {
        let (name, group) = (Name::from(input.string()?), group(input, tag, &stream.log)?);
        ensure(stream.groups.insert(name, group).is_none(), "the list of consumer groups")?;
    }
    stream.producers.set_retention(target.tuning.stream_retention);
    if tag >= tag::STREAM_WITH_PRODUCERS {
        producers(input, &mut stream.producers)?;
    }
    Ok(stream)
}

fn id(input: &mut Input<impl BufRead>) -> Result<Id> {
    Ok(Id::new(input.number()?, input.number()?))
}

fn raw_id(input: &mut Input<impl BufRead>) -> Result<Id> {
    input.array().map(Id::from_be_bytes)
}

fn log(input: &mut Input<impl BufRead>, tag: u8) -> Result<Log> {
    let mut log = Log::default();
    for _ in 0..input.number()? {
        let base = input.string()?.try_into().ok().map(Id::from_be_bytes).or_damaged("an id in a stream")?;
        ensure(log.adopt_node(base, input.listpack()?), "a node of a stream")?;
    }
    let (len, last_id) = (input.number()?, id(input)?);
    ensure(len == log.len() as u64, "the length of a stream")?;
    ensure(last_id >= log.last_id, "the last id of a stream")?;
    (log.last_id, log.entries_added) = (last_id, len);
    if tag >= tag::STREAM_WITH_COUNTERS {
        // The first id, which the nodes have given already.
        id(input)?;
        (log.max_deleted_id, log.entries_added) = (id(input)?, input.number()?);
    }
    Ok(log)
}

fn group(input: &mut Input<impl BufRead>, tag: u8, log: &Log) -> Result<Group> {
    let mut group = Group::default();
    group.last_id = id(input)?;
    group.entries_read = match tag {
        tag::STREAM => log.added_up_to(group.last_id),
        _ => Some(input.number()?).filter(|&read| read != u64::MAX),
    };
    let mut unclaimed = deliveries(input)?;
    let mut owned = Vec::new();
    for _ in 0..input.number()? {
        let name = consumer(input, tag, &mut group)?;
        for id in input.list_of(raw_id)? {
            owned.push((id, name.clone(), unclaimed.remove(&id).or_damaged(PENDING)?));
        }
    }
    // Entries that were delivered in the same millisecond are claimed in the order of their ids.
    owned.sort_by_key(|&(id, ..)| id);
    owned.into_iter().for_each(|(id, name, delivery)| group.assign(id, &name, delivery));
    if tag >= tag::STREAM_WITH_HAND_BACKS {
        for id in input.list_of(raw_id)? {
            group.hand_back(id, unclaimed.remove(&id).or_damaged(PENDING)?.count);
        }
    }
    ensure(unclaimed.is_empty(), PENDING)?;
    Ok(group)
}

fn deliveries(input: &mut Input<impl BufRead>) -> Result<BTreeMap<Id, Delivery>> {
    let mut deliveries = BTreeMap::new();
    for _ in 0..input.number()? {
        let (id, time) = (raw_id(input)?, input.time()?.max(UnixMillis(0)));
        let count = input.number()?.try_into().unwrap_or(i64::MAX);
        ensure(deliveries.insert(id, Delivery { time, count }).is_none(), PENDING)?;
    }
    Ok(deliveries)
}

/// Adds a consumer to `group`, and returns its name.
fn consumer(input: &mut Input<impl BufRead>, tag: u8, group: &mut Group) -> Result<Name> {
    let (name, seen) = (Name::from(input.string()?), input.time()?.max(UnixMillis(0)));
    let active = if tag >= tag::STREAM_WITH_ACTIVITY { input.time()? } else { seen };
    ensure(group.add_consumer(&name, seen), "the list of a group's consumers")?;
    group.consumer_mut(&name).expect("it has just been added").active = (active.0 >= 0).then_some(active);
    Ok(name)
}

fn producers(input: &mut Input<impl BufRead>, producers: &mut Producers) -> Result<()> {
    let retention = Retention { seconds: input.number()?, records_per_producer: input.number()? as usize };
    ensure(retention.is_allowed(), "the retention of a stream's idempotent adds")?;
    producers.set_retention(retention);
    for _ in 0..input.number()? {
        let name = input.owned_string()?;
        for _ in 0..input.number()? {
            let (message, entry) = (input.owned_string()?, id(input)?);
            producers.record(&name, &message, entry);
        }
    }
    (producers.records_added, producers.duplicates) = (input.number()?, input.number()?);
    Ok(())
}
