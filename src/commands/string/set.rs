//! Setting strings: one or many, with conditions and deadlines.

use super::options::{Allowed, Lifetime, Presence, WriteOptions};
use super::reply_with;
use crate::commands::prelude::*;
use crate::commands::support::deletion::expire_at_once;
use crate::commands::support::time::TimeForm;
use crate::commands::support::tips;
use crate::engine::command::{Begin, Find, FoundKeys, KeyFlag};
use crate::keyspace::Slot;
use crate::sys::UnixMillis;
use crate::value::string::Source;

pub const FAMILY: Family = Family {
    group: Group::String,
    commands: &[
        Command::new("set", -3, set)
            .flags(&[Write, DenyOom])
            .keys(Keys::at(1, &[RW, Access, Update, VariableFlags]))
            .key_finder(set_keys)
            .docs(
                "1.0.0",
                "key value [NX|XX|IFEQ ifeq-value|IFNE ifne-value|IFDEQ ifdeq-digest:int|IFDNE ifdne-digest:int] [GET] \
                 [EX seconds:int|PX milliseconds:int|EXAT unix-time-seconds:time|PXAT unix-time-milliseconds:time|KEEPTTL]",
                "Makes a key hold a string, whatever it held before.",
            ),
        Command::new("setnx", 3, setnx)
            .flags(&[Write, DenyOom, Fast])
            .keys(Keys::at(1, &[OW, Insert]))
            .docs("1.0.0", "key value", "Sets a string if its key does not exist."),
        Command::new("setex", 4, |call| set_expiring(call, TimeForm::Ex))
            .flags(&[Write, DenyOom])
            .keys(Keys::at(1, &[OW, Update]))
            .docs("2.0.0", "key seconds:int value", "Sets a string that expires in so many seconds."),
        Command::new("psetex", 4, |call| set_expiring(call, TimeForm::Px))
            .flags(&[Write, DenyOom])
            .keys(Keys::at(1, &[OW, Update]))
            .docs("2.6.0", "key milliseconds:int value", "Sets a string that expires in so many milliseconds."),
        Command::new("getset", 3, getset)
            .flags(&[Write, DenyOom, Fast])
            .keys(Keys::at(1, &[RW, Access, Update]))
            .docs("1.0.0", "key value", "Sets a string and returns the one that it replaces."),
        Command::new("mset", -3, mset)
            .flags(&[Write, DenyOom])
            .keys(Keys::range(1, -1, 2, &[OW, Update]))
            .tips(&[tips::MULTI_SHARD, tips::ALL_SUCCEEDED])
            .docs("1.0.1", "<key value>...", "Sets several strings at once."),
        Command::new("msetnx", -3, msetnx)
            .flags(&[Write, DenyOom])
            .keys(Keys::range(1, -1, 2, &[OW, Insert]))
            .docs("1.0.1", "<key value>...", "Sets several strings at once, if none of the keys exists."),
        Command::new("msetex", -4, msetex)
            .flags(&[Write, DenyOom])
            .keys(Keys::new(Begin::Index(1), Find::Counted { step: 2 }, &[OW, Update]))
            .tips(&[tips::MULTI_SHARD, tips::ALL_SUCCEEDED])
            .docs(
                "8.4.0",
                "numkeys:int <key value>... [NX|XX] \
                 [EX seconds:int|PX milliseconds:int|EXAT unix-time-seconds:time|PXAT unix-time-milliseconds:time|KEEPTTL]",
                "Sets several strings at once, with one condition and one deadline.",
            ),
    ],
};

const SET: Event = Event::new(Class::String, "set");

const BAD_KEY_COUNT: Error = Error::new("ERR invalid numkeys value");
const TOO_FEW_PAIRS: Error = Error::new("ERR wrong number of key-value pairs");

/// The deadline that a string is set with.
#[derive(Clone, Copy)]
enum Deadline {
    None,
    Kept,
    At(UnixMillis),
}

impl Deadline {
    #[inline(always)]
    fn parse(lifetime: Option<Lifetime>, call: &Call) -> Result<Self, Error> {
        Ok(match lifetime {
            None | Some(Lifetime::Persist) => Self::None,
            Some(Lifetime::Keep) => Self::Kept,
            Some(Lifetime::Until(form, time)) => Self::At(form.parse(time, call)?),
        })
    }
}

fn set(call: &mut Call) -> Outcome {
    let options = WriteOptions::parse(&call.args[3..], Allowed::Set)?;
    let done = set_one(call, 2, options)?;
    match (options.returns_old, done) {
        (true, _) => {}
        (false, true) => call.reply.ok(),
        (false, false) => call.reply.null(),
    }
    Ok(())
}

fn set_keys(args: &[&[u8]]) -> Option<FoundKeys> {
    let options = WriteOptions::parse(&args[3..], Allowed::Set).unwrap_or_default();
    let flags: &[KeyFlag] = match options {
        // As in Redis, even where the word is an option's value.
        _ if args[3..].iter().any(|arg| arg.eq_ignore_ascii_case(b"GET")) => &[RW, Access, Update],
        WriteOptions { comparison: Some(_), .. } => &[RW, Update],
        _ => &[OW, Update],
    };
    Some(vec![(1, KeyFlag::set(flags))])
}

fn setnx(call: &mut Call) -> Outcome {
    let done =
        set_one(call, 2, WriteOptions { presence: Some(Presence::Missing), ..WriteOptions::default() })?;
    call.reply.flag(done);
    Ok(())
}

fn set_expiring(call: &mut Call, form: TimeForm) -> Outcome {
    let lifetime = Some(Lifetime::Until(form, call.args[2]));
    set_one(call, 3, WriteOptions { lifetime, ..WriteOptions::default() })?;
    call.reply.ok();
    Ok(())
}

fn getset(call: &mut Call) -> Outcome {
    set_one(call, 2, WriteOptions { returns_old: true, ..WriteOptions::default() }).map(drop)
}

/// Sets the first key to the argument at `value_at`, and says whether the conditions allowed it.
#[inline(always)]
fn set_one(call: &mut Call, value_at: usize, options: WriteOptions) -> Result<bool, Error> {
    let (key, value, deadline) =
        (call.key(1), call.string(value_at), Deadline::parse(options.lifetime, call)?);
    if options.returns_old {
        reply_with(call.reply, call.db.read(key)?);
    }
    let is_too_early = matches!(deadline, Deadline::At(time) if call.db.is_too_early(time));
    let mut slot = call.db.slot(key);
    if !is_present_as(options.presence, &slot) {
        return Ok(false);
    }
    if let Some((comparison, operand)) = options.comparison
        && !comparison.holds(slot.get()?, operand)?
    {
        return Ok(false);
    }
    if is_too_early {
        expire_at_once(call, key);
        return Ok(true);
    }
    store(&mut slot, value, deadline, [SET, Event::EXPIRE]);
    let (stream, words) = (&mut call.core.stream, [b"SET", key.bytes, call.args[value_at]]);
    match deadline {
        Deadline::At(time) => stream.rewrite(|command| command.args(words).arg("PXAT").integer(time.0)),
        Deadline::Kept if options.returns_old => stream.rewrite(|command| command.args(words).arg("KEEPTTL")),
        Deadline::None if options.returns_old => stream.rewrite(|command| command.args(words)),
        _ => {}
    }
    Ok(true)
}

#[inline(always)]
fn is_present_as(presence: Option<Presence>, slot: &Slot) -> bool {
    presence.is_none_or(|presence| slot.exists() == (presence == Presence::Existing))
}

#[inline(always)]
fn store(slot: &mut Slot, value: Source, deadline: Deadline, events_with_deadline: [Event; 2]) {
    let time = match deadline {
        Deadline::None => None,
        Deadline::Kept => slot.deadline(),
        Deadline::At(time) => Some(time),
    };
    let is_timed = matches!(deadline, Deadline::At(_));
    slot.set_string(value, time, if is_timed { events_with_deadline[0] } else { SET });
    if is_timed {
        slot.announce(events_with_deadline[1]);
    }
}

fn mset(call: &mut Call) -> Outcome {
    set_many(call, all_pairs(call)?, None, Deadline::None);
    call.reply.ok();
    Ok(())
}

fn msetnx(call: &mut Call) -> Outcome {
    let done = set_many(call, all_pairs(call)?, Some(Presence::Missing), Deadline::None);
    call.reply.flag(done);
    Ok(())
}

fn all_pairs(call: &Call) -> Result<std::ops::Range<usize>, Error> {
    if call.args.len() % 2 == 1 { Ok(1..call.args.len()) } else { Err(call.arity_error()) }
}

fn msetex(call: &mut Call) -> Outcome {
    let count =
        args::at_least(call.args[1], 1).filter(|&count| i32::try_from(count).is_ok()).ok_or(BAD_KEY_COUNT)?;
    let (words, options) = call.args.split_at_checked(2 + 2 * count).ok_or(TOO_FEW_PAIRS)?;
    let options = WriteOptions::parse(options, Allowed::Msetex)?;
    let deadline = Deadline::parse(options.lifetime, call)?;
    let done = set_many(call, 2..words.len(), options.presence, deadline);
    if done && let Deadline::At(time) = deadline {
        call.core.stream.rewrite(|command| command.args(words).arg("PXAT").integer(time.0));
    }
    call.reply.flag(done);
    Ok(())
}

/// Sets every pair in that range of the arguments, or none.
#[inline(always)]
fn set_many(
    call: &mut Call,
    pairs: std::ops::Range<usize>,
    presence: Option<Presence>,
    deadline: Deadline,
) -> bool {
    let indices = pairs.step_by(2);
    if presence.is_some()
        && !indices.clone().all(|index| is_present_as(presence, &call.db.slot(call.key(index))))
    {
        return false;
    }
    for index in indices {
        let value = call.string(index + 1);
        store(&mut call.db.slot(call.key(index)), value, deadline, [Event::EXPIRE, SET]);
    }
    true
}
