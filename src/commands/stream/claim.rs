//! Taking over the pending entries of other consumers.

use std::ops::Bound;

use super::handout::{Handout, Recipient};
use super::{ids, open_with_group, reply_with_entry};
use crate::commands::prelude::*;
use crate::commands::support::tips;
use crate::sys::UnixMillis;
use crate::value::stream::{Delivery, Id};

pub const FAMILY: Family = Family {
    group: Group::Stream,
    commands: &[
        Command::new("xclaim", -6, xclaim)
            .flags(&[Write, Fast])
            .keys(Keys::at(1, &[RW, Update]))
            .tips(&[tips::VARYING_OUTPUT])
            .docs(
                "5.0.0",
                "key group consumer min-idle-time id... [IDLE ms:int] [TIME unix-time-milliseconds:time] \
                 [RETRYCOUNT count:int] [FORCE] [JUSTID] [LASTID lastid]",
                "Gives a consumer the named entries, if they have been pending for long enough.",
            ),
        Command::new("xautoclaim", -6, xautoclaim)
            .flags(&[Write, Fast])
            .keys(Keys::at(1, &[RW, Delete]))
            .tips(&[tips::VARYING_OUTPUT])
            .docs(
                "6.2.0",
                "key group consumer min-idle-time start [COUNT count:int] [JUSTID]",
                "Looks for entries that have been pending for long enough, and gives them to a consumer.",
            ),
    ],
};

const BAD_COUNT: Error = Error::new("ERR COUNT must be > 0");

const DEFAULT_COUNT: usize = 100;
const COUNT_MAX: usize = i64::MAX as usize / size_of::<Id>();
/// `XAUTOCLAIM` looks at this many pending entries for each that it may claim.
const LOOKS_PER_CLAIM: usize = 10;

/// On what terms entries are claimed.
struct Terms {
    min_idle_millis: i64,
    /// The delivery time that claimed entries get.
    time: UnixMillis,
    /// The delivery count that they get, if not the next.
    deliveries: Option<i64>,
    /// Also claim entries that are not pending.
    force: bool,
    /// Reply with ids alone, which does not count as a delivery.
    just_ids: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    Claimed,
    Passed,
    /// The entry has been deleted.
    Gone,
}

impl Terms {
    fn new(min_idle_millis: i64, now: UnixMillis) -> Self {
        Self { min_idle_millis, time: now, deliveries: None, force: false, just_ids: false }
    }

    /// Reads the options of `XCLAIM`, and returns the id that the group is to reach.
    fn parse(&mut self, mut options: Options, now: UnixMillis) -> Result<Id, Error> {
        let mut last_id = Id::ZERO;
        let number = |value: &[u8], option: &str| integer(value, &format!("{option} option"), "XCLAIM");
        while let Some(option) = options.keyword() {
            match (&*option, options.rest.len()) {
                (b"FORCE", _) => self.force = true,
                (b"JUSTID", _) => self.just_ids = true,
                (b"IDLE", 1..) => self.time.0 = now.0.saturating_sub(number(options.value()?, "IDLE")?),
                (b"TIME", 1..) => self.time.0 = number(options.value()?, "TIME")?,
                (b"RETRYCOUNT", 1..) => {
                    self.deliveries =
                        Some(number(options.value()?, "RETRYCOUNT")?).filter(|&count| count >= 0);
                }
                (b"LASTID", 1..) => last_id = ids::exact(options.value()?)?,
                _ => return Err(Error::quoting("ERR Unrecognized XCLAIM option '", option.given, "'")),
            }
        }
        // The client's clock may differ from ours, so an impossible time is no error.
        if !(UnixMillis(0)..=now).contains(&self.time) {
            self.time = now;
        }
        Ok(last_id)
    }

    /// Replies with the entry if it is claimed.
    fn attempt(&self, handout: &mut Handout, id: Id, reply: &mut Reply) -> Attempt {
        let Some(record) = handout.log.get(id) else {
            handout.discard(id);
            return Attempt::Gone;
        };
        let previous = match handout.group().pending().get(&id) {
            Some(pending) if pending.has_idled(self.min_idle_millis, handout.now()) => pending.delivery,
            None if self.force => Delivery::first(self.time),
            _ => return Attempt::Passed,
        };
        let count = self.deliveries.unwrap_or(previous.count.saturating_add((!self.just_ids).into()));
        handout.give(id, Delivery { time: self.time, count });
        if self.just_ids {
            reply.bulk(id.text())
        } else {
            reply_with_entry(reply, record)
        }
        Attempt::Claimed
    }
}

fn integer(arg: &[u8], what: &str, command: &str) -> Result<i64, Error> {
    args::integer(arg).map_err(|_| format!("ERR Invalid {what} argument for {command}").into())
}

fn recipient<'a>(call: &Call<'a>) -> Recipient<'a> {
    Recipient { key: call.args[1], group: call.args[2], consumer: call.args[3], now: call.db.now() }
}

fn xclaim(call: &mut Call) -> Outcome {
    let recipient = recipient(call);
    let mut stream = open_with_group(call.db.slot(call.key(1)).counted_as_read(), call.args)?;
    let mut terms = Terms::new(integer(call.args[4], "min-idle-time", "XCLAIM")?, recipient.now);
    let ids: Vec<Id> = call.args[5..].iter().map_while(|arg| ids::exact(arg).ok()).collect();
    let last_id = terms.parse(Options::new(&call.args[5 + ids.len()..]), recipient.now)?;
    recipient.visit(&mut stream, &mut call.core.stream, |handout| {
        handout.skip_to(last_id);
        call.reply.counted_array(|reply| {
            ids.into_iter().filter(|&id| terms.attempt(handout, id, reply) == Attempt::Claimed).count()
        });
    });
    Ok(())
}

fn xautoclaim(call: &mut Call) -> Outcome {
    call.db.slot(call.key(1)).counted_as_read();
    let recipient = recipient(call);
    let mut terms = Terms::new(integer(call.args[4], "min-idle-time", "XAUTOCLAIM")?, recipient.now);
    let (start, mut count) = (ids::start(call.args[5])?, DEFAULT_COUNT);
    let mut options = Options::new(&call.args[6..]);
    while let Some(option) = options.keyword() {
        match &*option {
            b"COUNT" => {
                count = args::at_least(options.value()?, 1)
                    .filter(|&count| count <= COUNT_MAX)
                    .ok_or(BAD_COUNT)?;
            }
            b"JUSTID" => terms.just_ids = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    let mut stream = open_with_group(call.db.slot(call.key(1)), call.args)?;
    recipient
        .visit(&mut stream, &mut call.core.stream, |handout| scan(handout, &terms, start, count, call.reply));
    Ok(())
}

/// Replies with where to carry on, the claimed entries, and the ids of those that had been deleted.
fn scan(handout: &mut Handout, terms: &Terms, start: Id, count: usize, reply: &mut Reply) {
    let pending_from = |handout: &Handout, start| {
        handout.group().pending().range((start, Bound::Unbounded)).next().map(|(&id, _)| id)
    };
    let (mut cursor, mut looks) = (pending_from(handout, Bound::Included(start)), count * LOOKS_PER_CLAIM);
    let (mark, mut claimed, mut gone) = (reply.mark(), 0, Vec::new());
    while let Some(id) = cursor.filter(|_| looks > 0 && claimed + gone.len() < count) {
        match terms.attempt(handout, id, reply) {
            Attempt::Claimed => claimed += 1,
            Attempt::Gone => gone.push(id),
            Attempt::Passed => {}
        }
        (cursor, looks) = (pending_from(handout, Bound::Excluded(id)), looks - 1);
    }
    reply.insert_at(mark, |header| {
        header.array(3);
        header.bulk(cursor.unwrap_or(Id::ZERO).text());
        header.array(claimed);
    });
    reply.bulks(gone.into_iter().map(Id::text));
}
