//! Reading strings, and editing them in place.

mod compare;
pub mod counters;
pub mod increx;
pub mod lcs;
mod options;
pub mod set;

use compare::Comparison;
use options::{Allowed, Lifetime, WriteOptions};

use super::keys::expire::{self, Conditions};
use super::prelude::*;
use super::support::deletion::delete_as_del;
use super::support::tips;
use crate::engine::command::{FoundKeys, KeyFlag};
use crate::value::Str;
use crate::value::string::Source;

pub const FAMILY: Family = Family {
    group: Group::String,
    commands: &[
        Command::new("get", 2, get)
            .flags(&[ReadOnly, Fast])
            .keys(Keys::at(1, &[RO, Access]))
            .docs("1.0.0", "key", "Returns a string."),
        Command::new("mget", -2, mget)
            .flags(&[ReadOnly, Fast])
            .keys(Keys::from(1, &[RO, Access]))
            .tips(&[tips::MULTI_SHARD])
            .docs("1.0.0", "key...", "Returns several strings, with a null for each key that holds none."),
        Command::new("getdel", 2, getdel)
            .flags(&[Write, Fast])
            .keys(Keys::at(1, &[RW, Access, Delete]))
            .docs("6.2.0", "key", "Returns a string and deletes its key."),
        Command::new("getex", -2, getex).flags(&[Write, Fast]).keys(Keys::at(1, &[RW, Access, Update])).docs(
            "6.2.0",
            "key [EX seconds:int|PX milliseconds:int|EXAT unix-time-seconds:time|PXAT unix-time-milliseconds:time|PERSIST]",
            "Returns a string, and changes its deadline.",
        ),
        Command::new("delex", -2, delex)
            .flags(&[Write, Fast])
            .keys(Keys::at(1, &[RW, Delete, VariableFlags]))
            .key_finder(delex_keys)
            .docs(
                "8.4.0",
                "key [IFEQ ifeq-value|IFNE ifne-value|IFDEQ ifdeq-digest:int|IFDNE ifdne-digest:int]",
                "Deletes a key, if its string passes a comparison.",
            ),
        Command::new("digest", 2, digest)
            .flags(&[ReadOnly, Fast])
            .keys(Keys::at(1, &[RO, Access]))
            .docs("8.4.0", "key", "Returns the XXH3 hash of a string."),
        Command::new("strlen", 2, strlen)
            .flags(&[ReadOnly, Fast])
            .keys(Keys::at(1, &[RO]))
            .docs("2.2.0", "key", "Returns the length of a string."),
        Command::new("getrange", 4, getrange)
            .flags(&[ReadOnly])
            .keys(Keys::at(1, &[RO, Access]))
            .docs("2.4.0", "key start:int end:int", "Returns part of a string."),
        Command::new("substr", 4, getrange)
            .flags(&[ReadOnly])
            .keys(Keys::at(1, &[RO, Access]))
            .docs("1.0.0", "key start:int end:int", "An older name for GETRANGE."),
        Command::new("setrange", 4, setrange)
            .flags(&[Write, DenyOom])
            .keys(Keys::at(1, &[RW, Update]))
            .docs("2.2.0", "key offset:int value", "Overwrites part of a string, padding it with zeros if need be."),
        Command::new("append", 3, append)
            .flags(&[Write, DenyOom, Fast])
            .keys(Keys::at(1, &[RW, Insert]))
            .docs("2.0.0", "key value", "Adds to the end of a string."),
    ],
};

const SETRANGE: Event = Event::new(Class::String, "setrange");
const APPEND: Event = Event::new(Class::String, "append");

const BAD_OFFSET: Error = Error::new("ERR offset is out of range");
const CONDITION_NEEDS_STRING: Error =
    Error::new("ERR Key should be of string type if conditions are specified");
const BAD_CONDITION: Error = Error::new("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");

/// Replies with a stored string, or with null.
#[inline(always)]
pub fn reply_with(reply: &mut Reply, string: Option<&Str>) {
    match string.map(Str::source) {
        Some(Source::Borrowed(bytes)) => reply.bulk(bytes),
        Some(Source::Shared(sds)) => reply.shared_bulk(sds),
        None => reply.null(),
    }
}

fn get(call: &mut Call) -> Outcome {
    let string = call.db.read(call.key(1))?;
    reply_with(call.reply, string);
    Ok(())
}

fn mget(call: &mut Call) -> Outcome {
    call.reply.array(call.args.len() - 1);
    for key in call.keys_from(1) {
        reply_with(call.reply, call.db.read(key).unwrap_or_default());
    }
    Ok(())
}

fn getdel(call: &mut Call) -> Outcome {
    get(call)?;
    delete_as_del(call, call.key(1));
    Ok(())
}

fn getex(call: &mut Call) -> Outcome {
    let (key, options) = (call.key(1), WriteOptions::parse(&call.args[2..], Allowed::Getex)?);
    get(call)?;
    match options.lifetime {
        Some(Lifetime::Until(form, time)) if call.db.peek(key).is_some() => {
            expire::set_deadline_if(call, key, form.parse(time, call)?, Conditions::empty());
        }
        Some(Lifetime::Persist) => _ = expire::remove_deadline(call, key),
        _ => {}
    }
    Ok(())
}

fn delex(call: &mut Call) -> Outcome {
    let (key, condition) = match *call.args {
        [_, _] => (call.key(1), None),
        [_, _, name, operand] => (call.key(1), Some((name, operand))),
        _ => return Err(call.arity_error()),
    };
    if let Some((name, operand)) = condition
        && let Some(string) = call.db.read::<Str>(key).map_err(|_| CONDITION_NEEDS_STRING)?
        && !Comparison::named(&Keyword::new(name)).ok_or(BAD_CONDITION)?.holds(Some(string), operand)?
    {
        call.reply.flag(false);
        return Ok(());
    }
    let deleted = delete_as_del(call, key);
    call.reply.flag(deleted);
    Ok(())
}

fn delex_keys(args: &[&[u8]]) -> Option<FoundKeys> {
    let compares = args[2..].iter().any(|arg| Comparison::named(&Keyword::new(arg)).is_some());
    Some(vec![(1, KeyFlag::set(if compares { &[RW, Delete] } else { &[RM, Delete] }))])
}

fn digest(call: &mut Call) -> Outcome {
    let string = call.db.read::<Str>(call.key(1))?;
    call.reply.bulk_or_null(string.map(|string| compare::digest(string)));
    Ok(())
}

fn strlen(call: &mut Call) -> Outcome {
    let string = call.db.read::<Str>(call.key(1))?;
    call.reply.integer(string.map_or(0, |string| string.len()));
    Ok(())
}

fn getrange(call: &mut Call) -> Outcome {
    let (start, end) = (args::integer(call.args[2])?, args::integer(call.args[3])?);
    let string = call.db.read::<Str>(call.key(1))?.map_or(&[][..], |string| string);
    let is_inverted = start < 0 && end < start;
    call.reply.bulk(if is_inverted { &[] } else { &string[args::string_span(start, end, string.len())] });
    Ok(())
}

fn setrange(call: &mut Call) -> Outcome {
    let offset = usize::try_from(args::integer(call.args[2])?).map_err(|_| BAD_OFFSET)?;
    let patch = call.args[3];
    let mut string = call.db.write_or_create::<Str>(call.key(1))?;
    if !patch.is_empty() {
        let end = checked_length(offset, patch, call.core.config.string_bytes_max())?;
        string.change(SETRANGE, |string| string.grown_to(end)[offset..end].copy_from_slice(patch));
    }
    call.reply.integer(string.len());
    Ok(())
}

fn append(call: &mut Call) -> Outcome {
    let (suffix, source) = (call.args[2], call.string(2));
    let mut slot = call.db.slot(call.key(1));
    if !slot.exists() {
        slot.set_string(source, None, APPEND);
        call.reply.integer(suffix.len());
        return Ok(());
    }
    let mut string = slot.edit_or_create::<Str>()?;
    let len = checked_length(string.len(), suffix, call.core.config.string_bytes_max())?;
    string.change(APPEND, |string| string.append(suffix));
    call.reply.integer(len);
    Ok(())
}

fn checked_length(offset: usize, bytes: &[u8], bytes_max: usize) -> Result<usize, Error> {
    offset.checked_add(bytes.len()).filter(|&len| len <= bytes_max).ok_or(Error::STRING_TOO_LONG)
}
