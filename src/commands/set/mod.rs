//! Commands on the members of one set.

pub mod algebra;

use std::iter;

use rand::Rng;

use super::prelude::*;
use super::support::sampling::{self, Picks, Population};
use super::support::{scan, tips};
use crate::collections::Element;
use crate::value::Set;

pub const FAMILY: Family = Family {
    group: Group::Set,
    commands: &[
        Command::new("sadd", -3, sadd)
            .flags(&[Write, DenyOom, Fast])
            .keys(Keys::at(1, &[RW, Insert]))
            .members(2, 1)
            .docs("1.0.0", "key member...", "Adds members to a set."),
        Command::new("srem", -3, srem)
            .flags(&[Write, Fast])
            .keys(Keys::at(1, &[RW, Delete]))
            .members(2, 1)
            .docs("1.0.0", "key member...", "Takes members out of a set."),
        Command::new("smove", 4, smove)
            .flags(&[Write, Fast])
            .keys(Keys::at(1, &[RW, Access, Delete]))
            .keys(Keys::at(2, &[RW, Insert]))
            .member(3)
            .docs(
                "1.0.0",
                "source:key destination:key member",
                "Takes a member out of one set and into another.",
            ),
        Command::new("scard", 2, scard).flags(&[ReadOnly, Fast]).keys(Keys::at(1, &[RO])).docs(
            "1.0.0",
            "key",
            "Counts a set's members.",
        ),
        Command::new("sismember", 3, answer_membership)
            .flags(&[ReadOnly, Fast])
            .keys(Keys::at(1, &[RO]))
            .member(2)
            .docs("1.0.0", "key member", "Tells whether a set has a member."),
        Command::new("smismember", -3, smismember)
            .flags(&[ReadOnly, Fast])
            .keys(Keys::at(1, &[RO, Access]))
            .members(2, 1)
            .docs("6.2.0", "key member...", "Tells which of several members a set has."),
        Command::new("smembers", 2, smembers)
            .flags(&[ReadOnly])
            .keys(Keys::at(1, &[RO, Access]))
            .tips(&[tips::VARYING_ORDER])
            .docs("1.0.0", "key", "Returns a whole set."),
        Command::new("sscan", -3, sscan)
            .flags(&[ReadOnly])
            .keys(Keys::at(1, &[RO, Access]))
            .tips(&[tips::VARYING_OUTPUT])
            .docs(
                "2.8.0",
                "key cursor:int [MATCH pattern:pattern] [COUNT count:int]",
                "Returns a set a page at a time.",
            ),
        Command::new("srandmember", -2, srandmember)
            .flags(&[ReadOnly])
            .keys(Keys::at(1, &[RO, Access]))
            .tips(&[tips::VARYING_OUTPUT])
            .docs(
                "1.0.0",
                "key [count:int]",
                "Picks members at random. With a negative count, they may repeat.",
            ),
        Command::new("spop", -2, spop)
            .flags(&[Write, Fast])
            .keys(Keys::at(1, &[RW, Access, Delete]))
            .tips(&[tips::VARYING_OUTPUT])
            .docs("1.0.0", "key [count:int]", "Takes members out of a set at random, and returns them."),
    ],
};

const SADD: Event = Event::new(Class::Set, "sadd");
const SREM: Event = Event::new(Class::Set, "srem");
const SPOP: Event = Event::new(Class::Set, "spop");

/// How many popped members one `SREM` in the write stream names.
const REWRITTEN_MEMBERS_MAX: usize = 1024;

impl<'a> Population<'a> for &'a Set {
    type Item = Element<'a>;

    fn size(self) -> usize {
        self.len()
    }

    fn all(self) -> impl Iterator<Item = Element<'a>> {
        self.iter()
    }

    fn any(self, rng: &mut impl Rng) -> Element<'a> {
        self.random(rng)
    }

    fn has_random_access(self) -> bool {
        Set::has_random_access(self)
    }

    fn member(item: Element<'a>) -> Element<'a> {
        item
    }
}

fn reply_with_set(reply: &mut Reply, set: Option<&Set>) {
    reply.set(set.map_or(0, Set::len));
    set.into_iter().flat_map(Set::iter).for_each(|member| reply.element(member));
}

fn sadd(call: &mut Call) -> Outcome {
    let members = call.keys_from(2);
    let mut set = call.db.write_or_create::<Set>(call.key(1))?;
    call.reply.integer(set.change(SADD, |set| set.insert_all(members, &call.core.tuning)));
    Ok(())
}

fn srem(call: &mut Call) -> Outcome {
    let members = call.keys_from(2);
    let removed = call
        .db
        .write::<Set>(call.key(1))?
        .map_or(0, |mut set| set.change(SREM, |set| members.filter(|&member| set.remove(member)).count()));
    call.reply.integer(removed);
    Ok(())
}

fn smove(call: &mut Call) -> Outcome {
    let (source, destination, member) = (call.key(1), call.key(2), call.key(3));
    let destination_fits = call.db.write::<Set>(destination).map(drop);
    let moved = match call.db.write::<Set>(source)? {
        None => false,
        Some(set) if source.bytes == destination.bytes => set.contains(member),
        Some(mut set) => destination_fits.map(|()| set.change(SREM, |set| set.remove(member)))?,
    };
    if moved && source.bytes != destination.bytes {
        let mut set = call.db.write_or_create::<Set>(destination)?;
        set.change(SADD, |set| set.insert_all(iter::once(member), &call.core.tuning));
    }
    call.reply.flag(moved);
    Ok(())
}

fn scard(call: &mut Call) -> Outcome {
    let set = call.db.read(call.key(1))?;
    call.reply.integer(set.map_or(0, Set::len));
    Ok(())
}

fn answer_membership(call: &mut Call) -> Outcome {
    let members = call.keys_from(2);
    let set = call.db.read::<Set>(call.key(1))?;
    members.for_each(|member| call.reply.flag(set.is_some_and(|set| set.contains(member))));
    Ok(())
}

fn smismember(call: &mut Call) -> Outcome {
    call.reply.array(call.args.len() - 2);
    answer_membership(call)
}

fn smembers(call: &mut Call) -> Outcome {
    let set = call.db.read(call.key(1))?;
    reply_with_set(call.reply, set);
    Ok(())
}

fn sscan(call: &mut Call) -> Outcome {
    scan::collection(call, |set: &Set, cursor, options, reply| {
        let mut items = 0;
        let cursor = set.scan(cursor, options.count, |member| {
            if options.matches_element(member) {
                reply.element(member);
                items += 1;
            }
        });
        (cursor, items)
    })
}

fn optional_count<'a>(call: &Call<'a>) -> Result<Option<&'a [u8]>, Error> {
    if call.args.len() > 3 { Err(Error::SYNTAX) } else { Ok(call.args.get(2).copied()) }
}

fn srandmember(call: &mut Call) -> Outcome {
    let picks = optional_count(call)?.map(Picks::parse).transpose()?;
    match (call.db.read::<Set>(call.key(1))?, picks) {
        (Some(set), Some(picks)) => picks.reply(set, call.core, call.reply, Reply::array, Reply::element)?,
        (None, Some(_)) => call.reply.array(0),
        (set, None) => call.reply.element_or_null(set.map(|set| set.random(&mut call.core.rng))),
    }
    Ok(())
}

fn spop(call: &mut Call) -> Outcome {
    let (key, count) = (call.key(1), optional_count(call)?.map(args::count).transpose()?);
    match (call.db.write::<Set>(key)?, count) {
        (None, None) => call.reply.null(),
        (None, Some(_)) => call.reply.set(0),
        (Some(mut set), Some(count)) if count >= set.len() => {
            reply_with_set(call.reply, Some(&set));
            set.change(SPOP, Set::clear);
            call.core.stream.rewrite(|command| command.arg("DEL").arg(key.bytes));
        }
        (Some(mut set), count) => {
            let mut picks = Vec::new();
            sampling::distinct(&*set, count.unwrap_or(1), &mut call.core.rng, |pick| {
                picks.push(pick.to_vec())
            });
            set.change(SPOP, |set| set.remove_picks(&picks, &call.core.tuning));
            if let Some(count) = count {
                call.reply.set(count);
            }
            picks.iter().for_each(|pick| call.reply.bulk(pick));
            for batch in picks.chunks(REWRITTEN_MEMBERS_MAX) {
                call.core.stream.rewrite(|command| command.arg("SREM").arg(key.bytes).args(batch));
            }
        }
    }
    Ok(())
}
