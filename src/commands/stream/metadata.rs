//! Setting a stream's counters, and what it remembers of its producers.

use std::ops::RangeInclusive;

use super::{ids, quiet_event};
use crate::commands::prelude::*;
use crate::value::Stream;
use crate::value::stream::{Id, Log, Retention};

pub const FAMILY: Family = Family {
    group: Group::Stream,
    commands: &[
        Command::new("xsetid", -3, xsetid)
            .flags(&[Write, DenyOom, Fast])
            .keys(Keys::at(1, &[RW, Update]))
            .docs(
                "5.0.0",
                "key last-id [ENTRIESADDED entries-added:int] [MAXDELETEDID max-deleted-id]",
                "Sets a stream's last id and its counters, as when rebuilding it.",
            ),
        Command::new("xcfgset", -2, xcfgset).flags(&[Write, Fast]).keys(Keys::at(1, &[RW, Update])).docs(
            "8.6.0",
            "key [IDMP-DURATION idmp-duration:int] [IDMP-MAXSIZE idmp-maxsize:int]",
            "Sets how long a stream remembers idempotent adds, and how many.",
        ),
        Command::new("xidmprecord", 5, xidmprecord)
            .flags(&[Write, DenyOom, Fast])
            .keys(Keys::at(1, &[RW, Update]))
            .docs("8.6.2", "key pid iid stream-id", "Records that an entry came from an idempotent add."),
    ],
};

const XSETID: Event = quiet_event("xsetid");

const NEGATIVE_ENTRIES_ADDED: Error = Error::new("ERR entries_added must be positive");
const BELOW_GIVEN_DELETED_ID: Error =
    Error::new("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id");
const BELOW_DELETED_ID: Error =
    Error::new("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id");
const BELOW_LAST_ENTRY: Error =
    Error::new("ERR The ID specified in XSETID is smaller than the target stream top item");
const FEWER_ADDED_THAN_HELD: Error =
    Error::new("ERR The entries_added specified in XSETID is smaller than the target stream length");

const NO_SETTING: Error = Error::new("ERR At least one parameter must be specified");
const EMPTY_PRODUCER: Error = Error::new("ERR producer ID must be non-empty");
const EMPTY_MESSAGE: Error = Error::new("ERR idempotent ID must be non-empty");
const NO_SUCH_ENTRY: Error = Error::new("ERR No such message in stream");
const RECORDED_OTHERWISE: Error =
    Error::new("ERR IID already exists for this producer with a different stream ID");

fn xsetid(call: &mut Call) -> Outcome {
    let last_id = ids::exact(call.args[2])?;
    let (mut entries_added, mut max_deleted_id) = (None, Id::ZERO);
    let mut options = Options::new(&call.args[3..]);
    while let Some(option) = options.keyword() {
        match &*option {
            b"ENTRIESADDED" => {
                let count = args::integer(options.value()?)?;
                entries_added = Some(u64::try_from(count).map_err(|_| NEGATIVE_ENTRIES_ADDED)?);
            }
            b"MAXDELETEDID" => {
                let id = ids::exact(options.value()?)?;
                max_deleted_id = if id <= last_id { id } else { return Err(BELOW_GIVEN_DELETED_ID) };
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    let mut stream = call.db.write::<Stream>(call.key(1))?.ok_or(Error::NO_SUCH_KEY)?;
    check_counters(&stream.log, last_id, entries_added)?;
    stream.change(XSETID, |stream| {
        let log = &mut stream.log;
        log.last_id = last_id;
        log.entries_added = entries_added.unwrap_or(log.entries_added);
        if max_deleted_id != Id::ZERO {
            log.max_deleted_id = max_deleted_id;
        }
    });
    call.reply.ok();
    Ok(())
}

fn check_counters(log: &Log, last_id: Id, entries_added: Option<u64>) -> Outcome {
    if last_id < log.max_deleted_id {
        Err(BELOW_DELETED_ID)
    } else if log.last().is_some_and(|last| last_id < last.id) {
        Err(BELOW_LAST_ENTRY)
    } else if entries_added.is_some_and(|added| added < log.len() as u64) {
        Err(FEWER_ADDED_THAN_HELD)
    } else {
        Ok(())
    }
}

fn xcfgset(call: &mut Call) -> Outcome {
    let mut stream = call.db.write::<Stream>(call.key(1))?.ok_or(Error::NO_SUCH_KEY)?;
    let (mut seconds, mut records) = (None, None);
    let mut options = Options::new(&call.args[2..]);
    while let Some(option) = options.keyword() {
        let value = options.value()?;
        match &*option {
            b"IDMP-DURATION" => {
                read_setting(&mut seconds, value, "IDMP-DURATION", Retention::SECONDS, "seconds")?
            }
            b"IDMP-MAXSIZE" => {
                read_setting(&mut records, value, "IDMP-MAXSIZE", Retention::RECORDS, "entries")?
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    seconds.or(records).ok_or(NO_SETTING)?;
    let old = stream.producers.retention();
    let new = Retention {
        seconds: seconds.map_or(old.seconds, i64::unsigned_abs),
        records_per_producer: records.map_or(old.records_per_producer, |records| records as usize),
    };
    stream.change(Event::SILENT, |stream| stream.producers.set_retention(new));
    call.reply.ok();
    Ok(())
}

fn read_setting(
    setting: &mut Option<i64>,
    value: &[u8],
    name: &str,
    range: RangeInclusive<i64>,
    unit: &str,
) -> Outcome {
    if setting.is_some() {
        return Err(format!("ERR {name} specified multiple times").into());
    }
    if !range.contains(setting.insert(args::integer(value)?)) {
        return Err(format!("ERR {name} must be between {} and {} {unit}", range.start(), range.end()).into());
    }
    Ok(())
}

fn xidmprecord(call: &mut Call) -> Outcome {
    let (producer, message, id) = match (call.args[2], call.args[3], ids::exact(call.args[4])?) {
        ([], ..) => return Err(EMPTY_PRODUCER),
        (_, [], _) => return Err(EMPTY_MESSAGE),
        given => given,
    };
    let is_replaying = call.db.is_replaying();
    let mut stream = call.db.write::<Stream>(call.key(1))?.ok_or(Error::NO_SUCH_KEY)?;
    match stream.producers.find(producer, message) {
        _ if !stream.log.contains(id) => return Err(NO_SUCH_ENTRY),
        Some(recorded) if recorded == id => {}
        Some(_) if !is_replaying => return Err(RECORDED_OTHERWISE),
        _ => stream.change(Event::SILENT, |stream| stream.producers.record(producer, message, id)),
    }
    call.reply.ok();
    Ok(())
}
