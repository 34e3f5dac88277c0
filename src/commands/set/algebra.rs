//! Commands that combine sets. A missing key counts as an empty one.

use super::reply_with_set;
use crate::commands::Services;
use crate::commands::prelude::*;
use crate::commands::support::tips;
use crate::engine::command::Handler;
use crate::value::{Set, Tuning, Typed};

const fn returning(name: &'static str, handler: Handler<Services>, summary: &'static str) -> Command {
    Command::new(name, -2, handler)
        .flags(&[ReadOnly])
        .keys(Keys::from(1, &[RO, Access]))
        .tips(&[tips::VARYING_ORDER])
        .docs("1.0.0", "key...", summary)
}

const fn storing(name: &'static str, handler: Handler<Services>, summary: &'static str) -> Command {
    Command::new(name, -3, handler)
        .flags(&[Write, DenyOom])
        .keys(Keys::at(1, &[OW, Update]))
        .keys(Keys::from(2, &[RO, Access]))
        .docs("1.0.0", "destination:key key...", summary)
}

pub const FAMILY: Family = Family {
    group: Group::Set,
    commands: &[
        returning("sinter", sinter, "Returns the members that are in all of the sets."),
        returning("sunion", |call| answer(call, union), "Returns the members that are in any of the sets."),
        returning(
            "sdiff",
            |call| answer(call, difference),
            "Returns the members that only the first set has.",
        ),
        storing("sinterstore", |call| store(call, intersection), "Stores what SINTER would return."),
        storing("sunionstore", |call| store(call, union), "Stores what SUNION would return."),
        storing("sdiffstore", |call| store(call, difference), "Stores what SDIFF would return."),
        Command::new("sintercard", -3, sintercard)
            .flags(&[ReadOnly])
            .keys(Keys::counted(1, &[RO, Access]))
            .docs(
                "7.0.0",
                "numkeys:int key... [LIMIT limit:int]",
                "Counts the members that are in all of the sets.",
            ),
    ],
};

const TOO_FEW_KEYS: Error = Error::new("ERR Number of keys can't be greater than number of args");
const BAD_LIMIT: Error = Error::new("ERR LIMIT can't be negative");

/// Makes a set under a key out of others.
type Operation = fn(&[u8], Vec<Option<&Set>>, &Tuning) -> Set;

fn intersection(key: &[u8], sets: Vec<Option<&Set>>, tuning: &Tuning) -> Set {
    Set::intersection(key, all_or_none(sets), tuning)
}

fn union(key: &[u8], sets: Vec<Option<&Set>>, tuning: &Tuning) -> Set {
    Set::union(key, &sets.into_iter().flatten().collect::<Vec<_>>(), tuning)
}

fn difference(key: &[u8], sets: Vec<Option<&Set>>, tuning: &Tuning) -> Set {
    let others = sets[1..].iter().flatten().copied().collect();
    sets[0].map_or_else(|| Set::new(key), |first| first.difference(key, others, tuning))
}

fn all_or_none(sets: Vec<Option<&Set>>) -> Vec<&Set> {
    sets.into_iter().collect::<Option<_>>().unwrap_or_default()
}

fn answer(call: &mut Call, operation: Operation) -> Outcome {
    let result = operation(b"", call.db.read_all(&call.args[1..])?, &call.core.tuning);
    reply_with_set(call.reply, Some(&result));
    Ok(())
}

fn store(call: &mut Call, operation: Operation) -> Outcome {
    let key = call.key(1);
    let result = operation(key.bytes, call.db.read_all(&call.args[2..])?, &call.core.tuning);
    call.reply.integer(result.len());
    call.db.slot(key).store(result, Event::new(Class::Set, call.command.command.name));
    Ok(())
}

fn sinter(call: &mut Call) -> Outcome {
    let (sets, start) = (all_or_none(call.db.read_all(&call.args[1..])?), call.reply.mark());
    let count = Set::common_members(sets).inspect(|&member| call.reply.element(member)).count();
    call.reply.insert_at(start, |reply| reply.set(count));
    Ok(())
}

fn sintercard(call: &mut Call) -> Outcome {
    let (keys, rest) = call.args[2..].split_at_checked(args::key_count(call.args[1])?).ok_or(TOO_FEW_KEYS)?;
    let (mut options, mut limit) = (Options::new(rest), 0);
    while let Some(option) = options.keyword() {
        match &*option {
            b"LIMIT" => limit = args::at_least(options.value()?, 0).ok_or(BAD_LIMIT)?,
            _ => return Err(Error::SYNTAX),
        }
    }
    let common = Set::common_members(all_or_none(call.db.read_all(keys)?));
    call.reply.integer(common.take(args::zero_as_unlimited(limit)).count());
    Ok(())
}
