//! A value as bytes, and back.

use std::time::Duration;

use crate::commands::prelude::*;
use crate::commands::support::deletion::expire_at_once;
use crate::commands::support::tips;
use crate::engine::command::Flag;
use crate::rdb::{self, Payload};
use crate::sys::UnixMillis;
use crate::value::Entry;

pub const FAMILY: Family = Family {
    group: Group::Generic,
    commands: &[
        Command::new("dump", 2, dump)
            .flags(&[ReadOnly])
            .keys(Keys::at(1, &[RO, Access]))
            .tips(&[tips::VARYING_OUTPUT])
            .docs("2.6.0", "key", "Returns a key's value in the form that RESTORE takes."),
        restoring("restore", &[Write, DenyOom]).docs(
            "2.6.0",
            USAGE,
            "Makes a key of what DUMP has returned.",
        ),
    ],
};

/// What the nodes of a cluster send each other.
pub const ASKING_FAMILY: Family = Family {
    group: Group::Server,
    commands: &[restoring("restore-asking", &[Write, DenyOom, Asking])
        .acl(&[Category::Keyspace, Category::Dangerous])
        .docs("3.0.0", USAGE, "Is the same as RESTORE.")],
};

const USAGE: &str =
    "key ttl:int serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds:int] [FREQ frequency:int]";

const fn restoring(name: &'static str, flags: &[Flag]) -> Command {
    Command::new(name, -4, restore).flags(flags).acl(&[Category::Dangerous]).keys(Keys::at(1, &[OW, Update]))
}

const RESTORE: Event = Event::new(Class::Generic, "restore");

const BUSY_KEY: Error = Error::new("BUSYKEY Target key name already exists.");
const NEGATIVE_TTL: Error = Error::new("ERR Invalid TTL value, must be >= 0");
const NEGATIVE_IDLE_TIME: Error = Error::new("ERR Invalid IDLETIME value, must be >= 0");
const BAD_FREQUENCY: Error = Error::new("ERR Invalid FREQ value, must be >= 0 and <= 255");
const BAD_FOOTER: Error = Error::new("ERR DUMP payload version or checksum are wrong");
const BAD_DATA: Error = Error::new("ERR Bad data format");

fn dump(call: &mut Call) -> Outcome {
    let options = rdb::Options::new(&call.core.config);
    call.reply.bulk_or_null(call.db.read_any(call.key(1)).map(|entry| rdb::dump_value(entry, options)));
    Ok(())
}

#[derive(Default)]
struct Restoring {
    replaces: bool,
    is_absolute: bool,
    idle_time: Option<Duration>,
    frequency: Option<u8>,
}

impl Restoring {
    fn parse(args: &[&[u8]]) -> Result<Self, Error> {
        let (mut parsed, mut options) = (Self::default(), Options::new(args));
        while let Some(option) = options.keyword() {
            match &*option {
                b"REPLACE" => parsed.replaces = true,
                b"ABSTTL" => parsed.is_absolute = true,
                b"IDLETIME" if parsed.frequency.is_none() => {
                    let seconds = args::integer(options.value()?)?.try_into().or(Err(NEGATIVE_IDLE_TIME))?;
                    parsed.idle_time = Some(Duration::from_secs(seconds));
                }
                b"FREQ" if parsed.idle_time.is_none() => {
                    parsed.frequency =
                        Some(args::integer(options.value()?)?.try_into().or(Err(BAD_FREQUENCY))?);
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(parsed)
    }
}

fn restore(call: &mut Call) -> Outcome {
    let (key, options) = (call.key(1), Restoring::parse(&call.args[4..])?);
    if call.db.slot(key).exists() && !options.replaces {
        return Err(BUSY_KEY);
    }
    let deadline = match args::integer(call.args[2])? {
        ..0 => return Err(NEGATIVE_TTL),
        0 => None,
        millis if options.is_absolute => Some(UnixMillis(millis)),
        millis => Some(call.db.now().plus_millis(millis)),
    };
    let mut entry = decode(call)?;
    if deadline.is_some_and(|deadline| call.db.is_too_early(deadline)) {
        expire_at_once(call, key);
    } else {
        entry.set_deadline(deadline);
        let stamp = call.db.usage.stamp_for(options.idle_time, options.frequency);
        let mut slot = call.db.slot(key);
        slot.receive(entry, None, RESTORE);
        slot.set_access(stamp);
        if let Some(deadline) = deadline.filter(|_| !options.is_absolute) {
            let (before, after) = (&call.args[..2], &call.args[3..]);
            call.core
                .stream
                .rewrite(|command| command.args(before).integer(deadline.0).args(after).arg("ABSTTL"));
        }
    }
    call.reply.ok();
    Ok(())
}

/// Redis's reply does not say what is wrong, so the log does.
fn decode(call: &mut Call) -> Result<Entry, Error> {
    let payload = Payload::open(call.args[3], call.services.payload_checksum).or(Err(BAD_FOOTER))?;
    payload.restore(call.args[1], &call.core.tuning).map_err(|cause| {
        call.core.log.verbose(format_args!("Refused a RESTORE payload: {cause}"));
        BAD_DATA
    })
}
