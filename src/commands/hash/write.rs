//! Setting, counting with and deleting the fields of hashes.

use super::arguments::{self, Extended, ExtendedOptions, Timing};
use super::deadlines::{HEXPIRE, note_early_deletions};
use crate::collections::{Digits, Key};
use crate::commands::Services;
use crate::commands::prelude::*;
use crate::engine::command::Handler;
use crate::keyspace::Edit;
use crate::resp::LongDouble;
use crate::value::hash::Lifetime;
use crate::value::{Hash, Tuning};

const fn setter(name: &'static str, arity: i32, handler: Handler<Services>) -> Command {
    Command::new(name, arity, handler).flags(&[Write, DenyOom, Fast])
}

pub const FAMILY: Family = Family {
    group: Group::Hash,
    commands: &[
        setter("hset", -4, hset)
            .keys(Keys::at(1, &[RW, Update]))
            .members(2, 2)
            .docs("2.0.0", "key <field value>...", "Sets fields of a hash, and takes away their deadlines."),
        setter("hmset", -4, hmset)
            .keys(Keys::at(1, &[RW, Update]))
            .members(2, 2)
            .docs("2.0.0", "key <field value>...", "An older form of HSET."),
        setter("hsetnx", 4, hsetnx)
            .keys(Keys::at(1, &[RW, Insert]))
            .member(2)
            .docs("2.0.0", "key field value", "Sets a field that does not exist yet."),
        setter("hsetex", -6, hsetex).keys(Keys::at(1, &[RW, Update])).members(4, 2).docs(
            "8.0.0",
            "key [FNX|FXX] [EX seconds:int|PX milliseconds:int|EXAT unix-time-seconds:time|PXAT unix-time-milliseconds:time|KEEPTTL] \
             <FIELDS numfields:int <field value>...>",
            "Sets fields of a hash, with a deadline or on a condition.",
        ),
        setter("hincrby", 4, hincrby)
            .keys(Keys::at(1, &[RW, Access, Update]))
            .member(2)
            .docs("2.0.0", "key field increment:int", "Adds to the integer in a field."),
        setter("hincrbyfloat", 4, hincrbyfloat)
            .keys(Keys::at(1, &[RW, Access, Update]))
            .member(2)
            .docs("2.6.0", "key field increment:float", "Adds to the decimal number in a field."),
        Command::new("hdel", -3, hdel)
            .flags(&[Write, Fast])
            .keys(Keys::at(1, &[RW, Delete]))
            .members(2, 1)
            .docs("2.0.0", "key field...", "Deletes fields of a hash."),
        Command::new("hgetdel", -5, hgetdel)
            .flags(&[Write, Fast])
            .keys(Keys::at(1, &[RW, Access, Delete]))
            .members(4, 1)
            .docs("8.0.0", "key <FIELDS numfields:int field...>", "Returns the values of fields, and deletes them."),
    ],
};

pub(super) const HDEL: Event = Event::new(Class::Hash, "hdel");
const HSET: Event = Event::new(Class::Hash, "hset");
const HINCRBY: Event = Event::new(Class::Hash, "hincrby");
const HINCRBYFLOAT: Event = Event::new(Class::Hash, "hincrbyfloat");

const VALUE_NOT_INTEGER: Error = Error::new("ERR hash value is not an integer");
const VALUE_NOT_FLOAT: Error = Error::new("ERR hash value is not a float");
const INCREMENT_NOT_FINITE: Error = Error::new("ERR value is NaN or Infinity");

/// Sets each field to the argument after it, and returns how many are new.
#[inline(always)]
fn set_each<'a>(
    hash: &mut Edit<Hash>,
    names: impl Iterator<Item = Key<'a>>,
    names_and_values: &[&[u8]],
    lifetime: Lifetime,
    tuning: &Tuning,
    afterwards: impl Fn(&mut Hash, Key),
) -> usize {
    let mut added = 0;
    hash.change_fields(HSET, |hash, touched| {
        hash.make_room(names_and_values, tuning);
        for (name, [_, value]) in names.zip(names_and_values.as_chunks().0) {
            added += usize::from(hash.set(name, value, lifetime, tuning));
            touched.add(name.bytes);
            afterwards(hash, name);
        }
    });
    added
}

#[inline(always)]
fn set_pairs(call: &mut Call) -> Result<usize, Error> {
    if call.args.len() % 2 == 1 {
        return Err(call.arity_error());
    }
    let arguments = call.key_args();
    let names = (1..).map(|pair| arguments.get(pair * 2)).take(call.args.len() / 2 - 1);
    let mut hash = call.db.write_or_create(call.key(1))?;
    Ok(set_each(&mut hash, names, &call.args[2..], Lifetime::Endless, &call.core.tuning, |_, _| {}))
}

fn hset(call: &mut Call) -> Outcome {
    let added = set_pairs(call)?;
    call.reply.integer(added);
    Ok(())
}

fn hmset(call: &mut Call) -> Outcome {
    set_pairs(call)?;
    call.reply.ok();
    Ok(())
}

fn hsetnx(call: &mut Call) -> Outcome {
    let name = call.key(2);
    let mut hash = call.db.slot(call.key(1)).without_expired([name]).edit_or_create::<Hash>()?;
    let is_new = hash.get(name).is_none();
    if is_new {
        set_one(&mut hash, HSET, name, call.args[3], &call.core.tuning);
    }
    call.reply.flag(is_new);
    Ok(())
}

fn hsetex(call: &mut Call) -> Outcome {
    let ExtendedOptions { timing, existence, fields } = ExtendedOptions::parse(call, Extended::Hsetex)?;
    let (key, names) = (call.key(1), arguments::names(call, &fields).step_by(2));
    let (lifetime, is_too_early) = match timing {
        None => (Lifetime::Endless, false),
        Some(Timing::Timeless) => (Lifetime::Unchanged, false),
        Some(Timing::Until { deadline, .. }) => (Lifetime::Until(deadline), call.db.is_too_early(deadline)),
    };
    // Whether an old field has expired matters only to a condition, or to a deadline that is kept.
    let examined = names.clone().filter(|_| existence.is_some() || lifetime == Lifetime::Unchanged);
    let mut hash = call.db.slot(key).without_expired(examined).edit_or_create::<Hash>()?;
    let allowed = existence.is_none_or(|exists| names.clone().all(|name| hash.get(name).is_some() == exists));
    call.reply.flag(allowed);
    if !allowed {
        return Ok(());
    }
    let (texts, rest, tuning) =
        (names.clone().map(|name| name.bytes), &call.args[fields.start..], &call.core.tuning);
    if is_too_early {
        // Each field goes before the next comes, so together they do not outgrow a listpack.
        set_each(&mut hash, names, rest, lifetime, tuning, |hash, name| _ = hash.remove(name));
        hash.announce_fields(HDEL, texts.clone());
        drop(hash);
        note_early_deletions(call, texts);
        return Ok(());
    }
    set_each(&mut hash, names, rest, lifetime, tuning, |_, _| {});
    if let Some(Timing::Until { deadline, option }) = timing {
        hash.announce_fields(HEXPIRE, texts);
        let (before, after) = (&call.args[..option], &call.args[option + 2..]);
        call.core.stream.rewrite(|command| command.args(before).arg("PXAT").integer(deadline.0).args(after));
    }
    Ok(())
}

/// Any deadline stays.
fn set_one(hash: &mut Edit<Hash>, event: Event, name: Key, text: &[u8], tuning: &Tuning) {
    hash.change_fields(event, |hash, touched| {
        hash.set(name, text, Lifetime::Unchanged, tuning);
        touched.add(name.bytes);
    });
}

fn hincrby(call: &mut Call) -> Outcome {
    let (name, increment) = (call.key(2), args::integer(call.args[3])?);
    let mut hash = call.db.slot(call.key(1)).without_expired([name]).edit_or_create::<Hash>()?;
    let old = hash.get(name).map_or(Some(0), |field| field.value.integer()).ok_or(VALUE_NOT_INTEGER)?;
    let new = old.checked_add(increment).ok_or(Error::OVERFLOW)?;
    set_one(&mut hash, HINCRBY, name, Digits::new().format(new).as_bytes(), &call.core.tuning);
    call.reply.integer(new);
    Ok(())
}

fn hincrbyfloat(call: &mut Call) -> Outcome {
    let (key, name, increment) =
        (call.key(1), call.key(2), LongDouble::parse(call.args[3]).ok_or(Error::NOT_FLOAT)?);
    if !increment.is_finite() {
        return Err(INCREMENT_NOT_FINITE);
    }
    let mut hash = call.db.slot(key).without_expired([name]).edit_or_create::<Hash>()?;
    let old = hash
        .get(name)
        .map_or(Some(LongDouble::ZERO), |field| LongDouble::parse(field.value.text(&mut Digits::new())));
    let sum = Some(old.ok_or(VALUE_NOT_FLOAT)? + increment).filter(|sum| sum.is_finite());
    let new = sum.ok_or(Error::NOT_FINITE)?.to_text();
    set_one(&mut hash, HINCRBYFLOAT, name, &new, &call.core.tuning);
    // Another machine might round the sum differently.
    call.core.stream.rewrite(|command| {
        command.args([b"HSETEX", key.bytes, b"KEEPTTL", b"FIELDS", b"1", name.bytes, &new])
    });
    call.reply.bulk(&new);
    Ok(())
}

fn hdel(call: &mut Call) -> Outcome {
    let names = call.keys_from(2);
    let removed = call.db.write::<Hash>(call.key(1))?.map_or(0, |mut hash| {
        hash.change_fields(HDEL, |hash, touched| {
            names.filter(|&name| hash.remove(name)).for_each(|name| touched.add(name.bytes));
        })
    });
    call.reply.integer(removed);
    Ok(())
}

fn hgetdel(call: &mut Call) -> Outcome {
    let fields = arguments::after_type_check(call, arguments::fields_only)?;
    let (key, names) = (call.key(1), arguments::names(call, &fields));
    let mut hash = call.db.slot(key).without_expired(names.clone()).edit_or_create::<Hash>()?;
    call.reply.array(names.len());
    let removed = hash.change_fields(HDEL, |hash, touched| {
        for name in names {
            call.reply.element_or_null(hash.get(name).map(|field| field.value));
            if hash.remove(name) {
                touched.add(name.bytes);
            }
        }
    });
    if removed > 0 {
        call.core.stream.rewrite(|command| command.arg("HDEL").arg(key.bytes).args(&call.args[fields]));
    }
    Ok(())
}
