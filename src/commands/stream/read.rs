//! Reading what is new in several streams, alone or as a member of a group, and waiting for it.

use std::ops::Range;

use super::handout::{Handout, Recipient};
use super::{ids, limit, no_key_or_group, reply_with_entry, reply_with_fields};
use crate::commands::prelude::*;
use crate::commands::support::time;
use crate::engine::command::{Begin, Find, FoundKeys, KeyFlag};
use crate::engine::{Awaited, Wake};
use crate::sys::UnixMillis;
use crate::value::stream::{Delivery, Id, Record};
use crate::value::{Kind, Stream};

pub const FAMILY: Family = Family {
    group: Group::Stream,
    commands: &[
        Command::new("xread", -4, xread)
            .flags(&[ReadOnly, Blocking, MovableKeys])
            .keys(stream_keys(1))
            .key_finder(find_keys)
            .docs(
                "5.0.0",
                "[COUNT count:int] [BLOCK milliseconds:int] <STREAMS key... id...>",
                "Returns the entries after an id in each of some streams, or waits for one.",
            ),
        Command::new("xreadgroup", -7, xreadgroup)
            .flags(&[Write, Blocking, MovableKeys])
            .keys(stream_keys(4))
            .key_finder(find_keys)
            .docs(
                "5.0.0",
                "<GROUP group consumer> [COUNT count:int] [BLOCK milliseconds:int] [CLAIM min-idle-time:int] \
                 [NOACK] <STREAMS key... id...>",
                "Gives a consumer entries that its group has not read, or those that it has pending.",
            ),
    ],
};

const fn stream_keys(from: i8) -> Keys {
    Keys::new(
        Begin::Keyword { word: "STREAMS", from },
        Find::Range { last: -1, step: 1, limit: 2 },
        &[RO, Access],
    )
}

/// A group or a consumer may be called `STREAMS`, so the options have to be read.
fn find_keys(args: &[&[u8]]) -> Option<FoundKeys> {
    let mut index = 1;
    loop {
        index += match &*Keyword::new(args.get(index)?) {
            b"STREAMS" => break,
            b"GROUP" => 3,
            b"BLOCK" | b"COUNT" | b"CLAIM" => 2,
            b"NOACK" => 1,
            _ => return None,
        };
    }
    let keys = key_positions(args, index + 1)?;
    Some(keys.map(|index| (index, KeyFlag::set(&[RO, Access]))).collect())
}

/// The first half of the arguments from `first` on, if they have halves.
fn key_positions(args: &[&[u8]], first: usize) -> Option<Range<usize>> {
    let count = args.len() - first;
    (count > 0 && count.is_multiple_of(2)).then_some(first..first + count / 2)
}

const NO_GROUP_OPTION: Error = Error::new("ERR Missing GROUP option for XREADGROUP");
const IDLE_NOT_INTEGER: Error = Error::new("ERR min-idle-time is not an integer or out of range");
const NEGATIVE_IDLE: Error = Error::new("ERR min-idle-time must be a positive integer");
const UNREAD_WITHOUT_GROUP: Error = Error::new(
    "ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.",
);

/// Stands for `>`: the entries that a group has not read.
const UNREAD: Id = Id::MAX;

/// How often at most a reader that waits to claim looks at a group with nothing pending.
const CLAIM_CHECK_PAUSE_MILLIS: i64 = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reader {
    Alone,
    InGroup,
}

#[derive(Default)]
struct Request<'a> {
    /// The indexes of the keys. Their ids follow them.
    keys: Range<usize>,
    count: usize,
    wait_until: Option<UnixMillis>,
    group_and_consumer: Option<(&'a [u8], &'a [u8])>,
    /// Also claim the entries that have been pending for this long.
    claim_after_millis: Option<i64>,
    no_ack: bool,
}

impl<'a> Request<'a> {
    fn parse(call: &Call<'a>, reader: Reader) -> Result<Self, Error> {
        let mut request = Self { count: usize::MAX, ..Self::default() };
        let mut options = Options::new(&call.args[1..]);
        loop {
            let option = options.keyword().ok_or(Error::SYNTAX)?;
            match (&*option, options.rest.len()) {
                (b"STREAMS", 1..) => break,
                (b"COUNT", 1..) => request.count = limit(args::integer(options.value()?)?),
                (b"BLOCK", 1..) => {
                    request.wait_until = Some(time::timeout_in_millis(options.value()?, call.db.now())?);
                }
                (b"GROUP", 2..) | (b"CLAIM", 1..) | (b"NOACK", _) if reader == Reader::Alone => {
                    let rest = " option is only supported by XREADGROUP. You called XREAD instead.";
                    return Err(Error::quoting("ERR The ", &option, rest));
                }
                (b"GROUP", 2..) => request.group_and_consumer = Some((options.value()?, options.value()?)),
                (b"CLAIM", 1..) => match args::integer(options.value()?).map_err(|_| IDLE_NOT_INTEGER)? {
                    ..0 => return Err(NEGATIVE_IDLE),
                    millis => request.claim_after_millis = Some(millis),
                },
                (b"NOACK", _) => request.no_ack = true,
                _ => return Err(Error::SYNTAX),
            }
        }
        request.keys = key_positions(call.args, call.args.len() - options.rest.len()).ok_or_else(|| {
            let ids = if reader == Reader::Alone { "ID, '+', or '$'" } else { "ID or '>'" };
            let name = &call.command.full_name;
            format!(
                "ERR Unbalanced '{name}' list of streams: for each stream key an {ids} must be specified."
            )
        })?;
        Ok(request)
    }

    /// Each key's index, with the id after which it is to be read.
    fn positions(
        &self,
        call: &mut Call,
        resolve: impl Fn(&[u8], Option<&Stream>, &[u8]) -> Result<Id, Error>,
    ) -> Result<Vec<(usize, Id)>, Error> {
        let position = |index| {
            let (key, id) = (call.key(index), call.args[index + self.keys.len()]);
            Ok((index, resolve(key.bytes, call.db.read(key)?, id)?))
        };
        self.keys.clone().map(position).collect()
    }
}

/// Writes each key with what `serve` writes for it, and drops those for which that returns false.
/// Returns whether any is left. If not, nothing has been written.
fn reply_by_key(
    call: &mut Call,
    positions: &[(usize, Id)],
    mut serve: impl FnMut(&mut Call, usize, Id) -> Result<bool, Error>,
) -> Result<bool, Error> {
    let (start, mut served) = (call.reply.mark(), 0);
    for &(index, after) in positions {
        let before_key = call.reply.mark();
        if !call.reply.is_resp3() {
            call.reply.array(2);
        }
        call.reply.bulk(call.args[index]);
        if serve(call, index, after)? { served += 1 } else { call.reply.rewind(before_key) }
    }
    if served > 0 {
        call.reply.insert_at(start, |header| {
            if header.is_resp3() { header.map(served) } else { header.array(served) }
        });
    }
    Ok(served > 0)
}

fn xread(call: &mut Call) -> Outcome {
    let request = Request::parse(call, Reader::Alone)?;
    let positions = request.positions(call, |_, stream, id| match id {
        b"$" => Ok(stream.map_or(Id::ZERO, |stream| stream.log.last_id)),
        b"+" => Ok(stream.and_then(|stream| stream.log.last()?.id.previous()).unwrap_or(Id::ZERO)),
        b">" => Err(UNREAD_WITHOUT_GROUP),
        _ => ids::exact(id),
    })?;
    let has_replied = reply_by_key(call, &positions, |call, index, after| {
        let Some(stream) = call.db.read::<Stream>(call.key(index))? else { return Ok(false) };
        Ok(call.reply.array_of(stream.log.after(after).take(request.count), reply_with_entry) > 0)
    })?;
    match request.wait_until {
        _ if has_replied => {}
        None => call.reply.null_array(),
        Some(until) => {
            // `$` means the last id as of now, not as of waking.
            let texts: Vec<_> = positions.iter().map(|(_, id)| id.text()).collect();
            let mut args = call.args.to_vec();
            let ids = args[request.keys.end..].iter_mut().zip(&texts);
            ids.filter(|(id, _)| **id == b"$").for_each(|(id, text)| *id = text);
            let (keys, wake) = (&call.args[request.keys], Wake::Holding(Kind::Stream));
            call.block_as(Awaited { keys, wake, until, nothing: Reply::null_array }, &args);
        }
    }
    Ok(())
}

fn xreadgroup(call: &mut Call) -> Outcome {
    let (mut request, now) = (Request::parse(call, Reader::InGroup)?, call.db.now());
    let (group, consumer) = request.group_and_consumer.ok_or(NO_GROUP_OPTION)?;
    let positions = request.positions(call, |key, stream, id| match id {
        _ if !stream.is_some_and(|stream| stream.groups.contains_key(group)) => {
            Err(no_key_or_group(key, group, " in XREADGROUP with GROUP option"))
        }
        b"$" | b"+" => Err(meaningless_in_group(id[0].into())),
        b">" => Ok(UNREAD),
        _ => ids::exact(id),
    })?;
    let mut next_claim = UnixMillis::NEVER;
    let has_replied = reply_by_key(call, &positions, |call, index, after| {
        let recipient = Recipient { key: call.args[index], group, consumer, now };
        let Some(mut stream) = call.db.write::<Stream>(call.key(index))? else { return Ok(false) };
        Ok(recipient.visit(&mut stream, &mut call.core.stream, |handout| {
            if after != UNREAD {
                // As in Redis, this turns claiming off for the keys that follow too.
                request.claim_after_millis = None;
                call.reply.counted_array(|reply| reread(handout, consumer, after, request.count, reply));
                return true;
            }
            let served = call.reply.counted_array(|reply| read_unread(handout, &request, reply));
            if let (0, Some(millis)) = (served, request.claim_after_millis) {
                next_claim = next_claim.min(next_claim_time(handout, millis));
            }
            served > 0
        }))
    })?;
    match request.wait_until {
        _ if has_replied => {}
        None => call.reply.null_array(),
        Some(until) => {
            let keys = &call.args[request.keys];
            call.block(Awaited { keys, wake: Wake::Always, until, nothing: Reply::null_array });
            call.retry_at(next_claim);
        }
    }
    Ok(())
}

fn meaningless_in_group(id: char) -> Error {
    format!(
        "ERR The {id} ID is meaningless in the context of XREADGROUP: you want to read the history of this \
         consumer by specifying a proper ID, or use the > ID to get new messages. The {id} ID would just return \
         an empty result set."
    )
    .into()
}

/// Delivers the consumer's own pending entries again. Returns how many.
fn reread(handout: &mut Handout, consumer: &[u8], after: Id, count: usize, reply: &mut Reply) -> usize {
    let pending = handout.group().pending_of(consumer, after.next().unwrap_or(Id::MAX)..);
    let pending: Vec<_> = pending.map(|(id, pending)| (id, pending.delivery)).take(count).collect();
    for &(id, delivery) in &pending {
        if let Some(record) = handout.log.get(id) {
            reply_with_entry(reply, record);
            handout.give_again(id, delivery.repeated(handout.now()));
        } else {
            reply.array(2);
            reply.bulk(id.text());
            reply.null_array();
        }
    }
    pending.len()
}

/// Delivers what can be claimed, then what is new. Returns how many entries that is.
fn read_unread(handout: &mut Handout, request: &Request, reply: &mut Reply) -> usize {
    let (log, now) = (handout.log, handout.now());
    let mut served =
        request.claim_after_millis.map_or(0, |millis| claim(handout, millis, request.count, reply));
    for record in log.after(handout.group().last_id).take(request.count - served) {
        handout.advance(record.id);
        if !request.no_ack {
            handout.give(record.id, Delivery::first(now));
        }
        match request.claim_after_millis {
            Some(_) => reply_with_history(reply, record, Delivery { time: now, count: 0 }, now),
            None => reply_with_entry(reply, record),
        }
        served += 1;
    }
    served
}

fn claim(handout: &mut Handout, idle_millis: i64, count: usize, reply: &mut Reply) -> usize {
    let (log, now) = (handout.log, handout.now());
    let due =
        handout.group().queue().take_while(|(_, pending)| pending.delivery.idle_millis(now) >= idle_millis);
    let due: Vec<_> =
        due.filter_map(|(id, pending)| Some((log.get(id)?, pending.delivery))).take(count).collect();
    let claimed = due.len();
    for (record, delivery) in due {
        handout.give(record.id, delivery.repeated(now));
        reply_with_history(reply, record, delivery, now);
    }
    claimed
}

/// When there may next be an entry to claim.
fn next_claim_time(handout: &Handout, idle_millis: i64) -> UnixMillis {
    match handout.group().queue().find(|&(id, _)| handout.log.contains(id)) {
        Some((_, oldest)) => oldest.delivery.time.plus_millis(idle_millis),
        None => handout.now().plus_millis(idle_millis.max(CLAIM_CHECK_PAUSE_MILLIS)),
    }
}

/// An entry, how long it has waited, and how often it has been delivered before.
fn reply_with_history(reply: &mut Reply, record: Record, previous: Delivery, now: UnixMillis) {
    reply.array(4);
    reply.bulk(record.id.text());
    reply_with_fields(reply, record.fields);
    reply.integer(previous.idle_millis(now));
    reply.integer(previous.count);
}
