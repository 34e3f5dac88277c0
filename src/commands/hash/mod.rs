//! Reading the fields of hashes.

mod arguments;
pub mod deadlines;
pub mod write;

use rand::Rng;

use super::Services;
use super::prelude::*;
use super::support::sampling::{Picks, Population};
use super::support::{scan, tips};
use crate::collections::{Digits, Element};
use crate::engine::command::Handler;
use crate::value::hash::Field;
use crate::value::{Hash, Value};

const fn lister(name: &'static str, handler: Handler<Services>, summary: &'static str) -> Command {
    Command::new(name, 2, handler)
        .flags(&[ReadOnly])
        .keys(Keys::at(1, &[RO, Access]))
        .tips(&[tips::VARYING_ORDER])
        .docs("2.0.0", "key", summary)
}

pub const FAMILY: Family = Family {
    group: Group::Hash,
    commands: &[
        Command::new("hget", 3, hget)
            .flags(&[ReadOnly, Fast])
            .keys(Keys::at(1, &[RO, Access]))
            .member(2)
            .docs("2.0.0", "key field", "Returns the value of a field."),
        Command::new("hmget", -3, hmget)
            .flags(&[ReadOnly, Fast])
            .keys(Keys::at(1, &[RO, Access]))
            .members(2, 1)
            .docs("2.0.0", "key field...", "Returns the values of several fields."),
        Command::new("hexists", 3, hexists).flags(&[ReadOnly, Fast]).keys(Keys::at(1, &[RO])).member(2).docs(
            "2.0.0",
            "key field",
            "Tells whether a hash has a field.",
        ),
        Command::new("hstrlen", 3, hstrlen).flags(&[ReadOnly, Fast]).keys(Keys::at(1, &[RO])).member(2).docs(
            "3.2.0",
            "key field",
            "Returns the length of a field's value.",
        ),
        Command::new("hlen", 2, hlen).flags(&[ReadOnly, Fast]).keys(Keys::at(1, &[RO])).docs(
            "2.0.0",
            "key",
            "Counts a hash's fields.",
        ),
        lister("hgetall", |call| list(call, Reply::map, reply_with_both), "Returns a whole hash."),
        lister(
            "hkeys",
            |call| list(call, Reply::array, reply_with_name),
            "Returns the names of a hash's fields.",
        ),
        lister(
            "hvals",
            |call| list(call, Reply::array, reply_with_value),
            "Returns the values of a hash's fields.",
        ),
        Command::new("hscan", -3, hscan)
            .flags(&[ReadOnly])
            .keys(Keys::at(1, &[RO, Access]))
            .tips(&[tips::VARYING_OUTPUT])
            .docs(
                "2.8.0",
                "key cursor:int [MATCH pattern:pattern] [COUNT count:int] [NOVALUES]",
                "Returns a hash a page at a time.",
            ),
        Command::new("hrandfield", -2, hrandfield)
            .flags(&[ReadOnly])
            .keys(Keys::at(1, &[RO, Access]))
            .tips(&[tips::VARYING_OUTPUT])
            .docs(
                "6.2.0",
                "key [count:int [WITHVALUES]]",
                "Picks fields at random. With a negative count, they may repeat.",
            ),
    ],
};

impl<'a> Population<'a> for &'a Hash {
    type Item = Field<'a>;

    fn size(self) -> usize {
        self.len()
    }

    fn all(self) -> impl Iterator<Item = Field<'a>> {
        self.iter()
    }

    fn any(self, rng: &mut impl Rng) -> Field<'a> {
        self.random(rng)
    }

    fn has_random_access(self) -> bool {
        Hash::has_random_access(self)
    }

    fn member(field: Field<'a>) -> Element<'a> {
        field.name
    }
}

#[inline(always)]
fn reply_with_name(reply: &mut Reply, field: Field) {
    reply.element(field.name);
}

#[inline(always)]
fn reply_with_value(reply: &mut Reply, field: Field) {
    reply.element(field.value);
}

#[inline(always)]
fn reply_with_both(reply: &mut Reply, field: Field) {
    reply.element(field.name);
    reply.element(field.value);
}

/// Lets `answer` reply for each field that is named from the second argument on.
#[inline(always)]
fn answer_each(call: &mut Call, answer: impl Fn(&mut Reply, Option<Element>)) -> Outcome {
    let names = call.keys_from(2);
    let hash = call.db.read_fields(call.key(1), names.clone())?;
    names.for_each(|name| answer(call.reply, hash.and_then(|hash| hash.get(name)).map(|field| field.value)));
    Ok(())
}

fn hget(call: &mut Call) -> Outcome {
    answer_each(call, Reply::element_or_null)
}

fn hmget(call: &mut Call) -> Outcome {
    call.reply.array(call.args.len() - 2);
    hget(call)
}

fn hexists(call: &mut Call) -> Outcome {
    answer_each(call, |reply, value| reply.flag(value.is_some()))
}

fn hstrlen(call: &mut Call) -> Outcome {
    answer_each(call, |reply, value| {
        reply.integer(value.map_or(0, |value| value.text(&mut Digits::new()).len()))
    })
}

fn hlen(call: &mut Call) -> Outcome {
    let hash = call.db.read(call.key(1))?;
    call.reply.integer(hash.map_or(0, Hash::len));
    Ok(())
}

#[inline(always)]
fn list(call: &mut Call, header: impl Fn(&mut Reply, usize), write: impl Fn(&mut Reply, Field)) -> Outcome {
    let horizon = call.db.horizon();
    let (hash, reply) = (call.db.read::<Hash>(call.key(1))?, &mut *call.reply);
    let Some(hash) = hash else {
        header(reply, 0);
        return Ok(());
    };
    let live = || hash.iter().filter(|field| field.outlives(horizon));
    let all_live = hash.part_deadline().is_none_or(|deadline| deadline >= horizon);
    header(reply, if all_live { hash.len() } else { live().count() });
    live().for_each(|field| write(reply, field));
    Ok(())
}

fn hscan(call: &mut Call) -> Outcome {
    let horizon = call.db.horizon();
    scan::collection(call, |hash: &Hash, cursor, options, reply| {
        let (write, width): (fn(&mut Reply, Field), _) =
            if options.no_values { (reply_with_name, 1) } else { (reply_with_both, 2) };
        let mut items = 0;
        let cursor = hash.scan(cursor, options.count, |field| {
            if field.outlives(horizon) && options.matches_element(field.name) {
                write(reply, field);
                items += width;
            }
        });
        (cursor, items)
    })
}

fn hrandfield(call: &mut Call) -> Outcome {
    let picks =
        call.args[2..].split_first().map(|(count, rest)| Picks::parse_with(count, rest, "WITHVALUES"));
    match (picks.transpose()?, call.db.read_live_fields(call.key(1))?) {
        (None, hash) => call.reply.element_or_null(hash.map(|hash| hash.random(&mut call.core.rng).name)),
        (Some(_), None) => call.reply.array(0),
        (Some((picks, false)), Some(hash)) => {
            picks.reply(hash, call.core, call.reply, Reply::array, reply_with_name)?
        }
        (Some((picks, true)), Some(hash)) => {
            picks.reply(hash, call.core, call.reply, Reply::pairs, |reply, field| {
                reply.pair();
                reply_with_both(reply, field);
            })?
        }
    }
    Ok(())
}
