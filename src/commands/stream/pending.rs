//! Listing a group's pending entries, acknowledging them, and handing them back.

use std::ops::RangeInclusive;

use super::{GROUP_CHECKED, ids, no_key_or_group, open_with_group};
use crate::commands::prelude::*;
use crate::commands::support::tips;
use crate::sys::UnixMillis;
use crate::value::Stream;
use crate::value::stream::{self, Id, Pending};

pub const FAMILY: Family = Family {
    group: Group::Stream,
    commands: &[
        Command::new("xack", -4, xack).flags(&[Write, Fast]).keys(Keys::at(1, &[RW, Update])).docs(
            "5.0.0",
            "key group id...",
            "Takes entries off a group's pending list.",
        ),
        Command::new("xnack", -7, xnack).flags(&[Write, Fast]).keys(Keys::at(1, &[RW, Update])).docs(
            "8.8.0",
            "key group <SILENT|FAIL|FATAL> <IDS numids:int id...> [RETRYCOUNT count:int] [FORCE]",
            "Hands pending entries back, so that any consumer can claim them at once.",
        ),
        Command::new("xpending", -3, xpending)
            .flags(&[ReadOnly])
            .keys(Keys::at(1, &[RO, Access]))
            .tips(&[tips::VARYING_OUTPUT])
            .docs(
                "5.0.0",
                "key group [[IDLE min-idle-time:int] start end count:int [consumer]]",
                "Sums up a group's pending entries, or lists some of them.",
            ),
    ],
};

/// No event is published, but a reader that waits to claim has something to take.
const XNACK: Event = Event::SILENT.waking(true);

const BAD_MODE: Error = Error::new("ERR mode must be SILENT, FAIL, or FATAL");
const BAD_ID_COUNT: Error = Error::new("ERR numids must be a positive integer");
const TOO_FEW_IDS: Error = Error::new("ERR number of IDs doesn't match numids");
const NEGATIVE_RETRY_COUNT: Error = Error::new("ERR Invalid RETRYCOUNT value, must be >= 0");
const NO_IDS: Error = Error::new("ERR syntax error, expected IDS keyword");

fn xack(call: &mut Call) -> Outcome {
    let (name, mut acknowledged) = (call.args[2], 0);
    if let Some(mut stream) = call.db.slot(call.key(1)).counted_as_read().edit::<Stream>()? {
        acknowledged = stream.change(Event::SILENT, |stream| -> Result<usize, Error> {
            let Some(group) = stream.groups.get_mut(name) else { return Ok(0) };
            Ok(ids::all_exact(&call.args[3..])?.into_iter().filter(|&id| group.acknowledge(id)).count())
        })?;
    }
    call.reply.integer(acknowledged);
    Ok(())
}

/// What handing an entry back does to its count of deliveries.
#[derive(Clone, Copy)]
enum Recount {
    Undo,
    Keep,
    Set(i64),
}

/// The arguments of `XNACK`.
struct Return {
    ids: Vec<Id>,
    recount: Recount,
    /// Also hand back entries that are not pending.
    force: bool,
}

impl Return {
    fn parse(mut options: Options) -> Result<Self, Error> {
        let mut recount = match options.keyword().as_deref() {
            Some(b"SILENT") => Recount::Undo,
            Some(b"FAIL") => Recount::Keep,
            Some(b"FATAL") => Recount::Set(i64::MAX),
            _ => return Err(BAD_MODE),
        };
        let (mut listed, mut force) = (None, false);
        while let Some(option) = options.keyword() {
            match (&*option, options.rest.len()) {
                (b"IDS", 1..) => {
                    let count =
                        args::at_least(options.value()?, 1).filter(|&count| count <= i32::MAX as usize);
                    listed = Some(options.rest.split_off(..count.ok_or(BAD_ID_COUNT)?).ok_or(TOO_FEW_IDS)?);
                }
                (b"RETRYCOUNT", 1..) => match args::integer(options.value()?)? {
                    ..0 => return Err(NEGATIVE_RETRY_COUNT),
                    count => recount = Recount::Set(count),
                },
                (b"FORCE", _) => force = true,
                _ => return Err(Error::quoting("ERR Unrecognized XNACK option '", option.given, "'")),
            }
        }
        Ok(Self { ids: ids::all_exact(listed.ok_or(NO_IDS)?)?, recount, force })
    }
}

fn xnack(call: &mut Call) -> Outcome {
    let mut stream = open_with_group(call.db.slot(call.key(1)), call.args)?;
    let Return { ids, recount, force } = Return::parse(Options::new(&call.args[3..]))?;
    let returned = stream.change(XNACK, |stream| {
        let (group, log) = stream.group_mut(call.args[2]).expect(GROUP_CHECKED);
        let hand_back = |id| {
            let deliveries = group.pending().get(&id).map(|pending| pending.delivery.count);
            let deliveries = match (recount, deliveries.or_else(|| (force && log.contains(id)).then_some(0))?)
            {
                (Recount::Undo, deliveries) => (deliveries - 1).max(0),
                (Recount::Keep, deliveries) | (Recount::Set(deliveries), _) => deliveries,
            };
            group.hand_back(id, deliveries);
            Some(())
        };
        ids.into_iter().filter_map(hand_back).count()
    });
    call.reply.integer(returned);
    Ok(())
}

/// Which pending entries `XPENDING` is to list.
struct Listing<'a> {
    min_idle_millis: i64,
    ids: RangeInclusive<Id>,
    count: usize,
    consumer: Option<&'a [u8]>,
}

impl<'a> Listing<'a> {
    fn parse(args: &[&'a [u8]]) -> Result<Self, Error> {
        let (min_idle_millis, rest) = match args {
            _ if !(3..=6).contains(&args.len()) => return Err(Error::SYNTAX),
            [option, millis, rest @ ..] if option.eq_ignore_ascii_case(b"IDLE") => {
                (args::integer(millis)?, rest)
            }
            _ => (0, args),
        };
        let [start, end, count, rest @ ..] = rest else { return Err(Error::SYNTAX) };
        let count = args::integer(count)?.try_into().unwrap_or(0);
        Ok(Self { min_idle_millis, ids: ids::range(start, end)?, count, consumer: rest.first().copied() })
    }

    fn write(&self, group: &stream::Group, now: UnixMillis, reply: &mut Reply) {
        let from_start = *self.ids.start()..;
        let pending: &mut dyn Iterator<Item = (Id, &Pending)> = match self.consumer {
            Some(consumer) => &mut group.pending_of(consumer, from_start),
            None => &mut group.pending().range(from_start).map(|(&id, pending)| (id, pending)),
        };
        let in_range = pending.take_while(|(id, _)| id <= self.ids.end());
        let listed = in_range.filter(|(_, pending)| pending.has_idled(self.min_idle_millis, now));
        reply.array_of(listed.take(self.count), |reply, (id, Pending { owner, delivery, .. })| {
            reply.array(4);
            reply.bulk(id.text());
            reply.bulk(owner.as_deref().unwrap_or_default());
            reply.integer(if owner.is_some() { delivery.idle_millis(now) } else { -1 });
            reply.integer(delivery.count);
        });
    }
}

fn xpending(call: &mut Call) -> Outcome {
    let listing = (call.args.len() > 3).then(|| Listing::parse(&call.args[3..])).transpose()?;
    let (key, name, now) = (call.key(1), call.args[2], call.db.now());
    let group = call.db.read::<Stream>(key)?.and_then(|stream| stream.groups.get(name));
    let group = group.ok_or_else(|| no_key_or_group(key.bytes, name, ""))?;
    match listing {
        Some(listing) => listing.write(group, now, call.reply),
        None => write_summary(group, call.reply),
    }
    Ok(())
}

fn write_summary(group: &stream::Group, reply: &mut Reply) {
    let pending = group.pending();
    reply.array(4);
    reply.integer(pending.len());
    for end in [pending.first_key_value(), pending.last_key_value()] {
        reply.bulk_or_null(end.map(|(id, _)| id.text()));
    }
    if pending.is_empty() {
        return reply.null_array();
    }
    let busy = group.consumers().iter().filter(|(_, consumer)| !consumer.pending().is_empty());
    reply.array_of(busy, |reply, (name, consumer)| {
        reply.array(2);
        reply.bulk(name);
        reply.bulk_integer(consumer.pending().len());
    });
}
