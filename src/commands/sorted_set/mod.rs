//! Sorted sets: looking members up and removing them by name.

pub mod add;
mod algebra;
pub mod combine;
mod interval;
mod listing;
pub mod pop;
pub mod range;

pub(super) use interval::part;
use listing::Listing;
use rand::Rng;

use super::Services;
use super::prelude::*;
use super::support::sampling::{Picks, Population};
use super::support::{scan, tips};
use crate::collections::{Element, End, Key};
use crate::engine::command::Handler;
use crate::resp::FloatText;
use crate::value::SortedSet;
use crate::value::sorted_set::{Score, Scored};

/// A command that reads its first key.
pub(super) const fn reader(name: &'static str, arity: i32, handler: Handler<Services>) -> Command {
    Command::new(name, arity, handler).flags(&[ReadOnly]).keys(Keys::at(1, &[RO, Access]))
}

pub const FAMILY: Family = Family {
    group: Group::SortedSet,
    commands: &[
        Command::new("zcard", 2, zcard).flags(&[ReadOnly, Fast]).keys(Keys::at(1, &[RO])).docs(
            "1.2.0",
            "key",
            "Counts the members of a sorted set.",
        ),
        reader("zscore", 3, zscore).flags(&[ReadOnly, Fast]).member(2).docs(
            "1.2.0",
            "key member",
            "Returns a member's score.",
        ),
        reader("zmscore", -3, zmscore).flags(&[ReadOnly, Fast]).members(2, 1).docs(
            "6.2.0",
            "key member...",
            "Returns the scores of several members.",
        ),
        reader("zrank", -3, |call| rank(call, End::Front)).flags(&[ReadOnly, Fast]).member(2).docs(
            "2.0.0",
            "key member [WITHSCORE]",
            "Counts the members that sort before a member.",
        ),
        reader("zrevrank", -3, |call| rank(call, End::Back)).flags(&[ReadOnly, Fast]).member(2).docs(
            "2.0.0",
            "key member [WITHSCORE]",
            "Counts the members that sort after a member.",
        ),
        reader("zrandmember", -2, zrandmember).tips(&[tips::VARYING_OUTPUT]).docs(
            "6.2.0",
            "key [count:int [WITHSCORES]]",
            "Picks members at random. With a negative count they may repeat.",
        ),
        reader("zscan", -3, zscan).tips(&[tips::VARYING_OUTPUT]).docs(
            "2.8.0",
            "key cursor:int [MATCH pattern] [COUNT count:int]",
            "Lists members and their scores a page at a time.",
        ),
        Command::new("zrem", -3, zrem)
            .flags(&[Write, Fast])
            .keys(Keys::at(1, &[RW, Delete]))
            .members(2, 1)
            .docs("1.2.0", "key member...", "Removes members from a sorted set."),
    ],
};

/// The event of a command that announces its changes under its own name.
fn own_event(call: &Call) -> Event {
    Event::new(Class::SortedSet, call.command.command.name)
}

/// Puts a result in the place of whatever `key` holds, and replies with its size.
pub(super) fn store(call: &mut Call, key: Key, result: SortedSet, event: Event) {
    call.reply.integer(result.len());
    call.db.slot(key).store(result, event);
}

fn zcard(call: &mut Call) -> Outcome {
    let set = call.db.read(call.key(1))?;
    call.reply.integer(set.map_or(0, SortedSet::len));
    Ok(())
}

fn zscore(call: &mut Call) -> Outcome {
    let names = call.keys_from(2);
    let set = call.db.read::<SortedSet>(call.key(1))?;
    for name in names {
        match set.and_then(|set| set.score(name)) {
            Some(score) => call.reply.double(score),
            None => call.reply.null(),
        }
    }
    Ok(())
}

fn zmscore(call: &mut Call) -> Outcome {
    call.reply.array(call.args.len() - 2);
    zscore(call)
}

#[inline]
fn rank(call: &mut Call, from: End) -> Outcome {
    let with_score = match call.args[3..] {
        [] => false,
        [option] if option.eq_ignore_ascii_case(b"WITHSCORE") => true,
        [_] => return Err(Error::SYNTAX),
        _ => return Err(call.arity_error()),
    };
    let name = call.key(2);
    let found = call.db.read::<SortedSet>(call.key(1))?.and_then(|set| {
        set.rank(name)
            .map(|(rank, score)| (if from == End::Front { rank } else { set.len() - 1 - rank }, score))
    });
    match (found, with_score) {
        (Some((rank, _)), false) => call.reply.integer(rank),
        (Some((rank, score)), true) => {
            call.reply.array(2);
            call.reply.integer(rank);
            call.reply.double(score);
        }
        (None, false) => call.reply.null(),
        (None, true) => call.reply.null_array(),
    }
    Ok(())
}

fn zrem(call: &mut Call) -> Outcome {
    let (names, event) = (call.keys_from(2), own_event(call));
    let set = call.db.write::<SortedSet>(call.key(1))?;
    let removed =
        set.map_or(0, |mut set| set.change(event, |set| names.filter(|&name| set.remove(name)).count()));
    call.reply.integer(removed);
    Ok(())
}

fn zrandmember(call: &mut Call) -> Outcome {
    let picks =
        call.args.get(2).map(|count| Picks::parse_with(count, &call.args[3..], "WITHSCORES")).transpose()?;
    match (call.db.read::<SortedSet>(call.key(1))?, picks) {
        (set, None) => call.reply.element_or_null(set.map(|set| set.random(&mut call.core.rng).name)),
        (None, Some(_)) => call.reply.array(0),
        (Some(set), Some((picks, with_scores))) => {
            let listing = if with_scores { Listing::WithScores } else { Listing::Names };
            let header = if with_scores { Reply::pairs } else { Reply::array };
            picks.reply(set, call.core, call.reply, header, |reply, member| listing.member(reply, member))?;
        }
    }
    Ok(())
}

impl<'a> Population<'a> for &'a SortedSet {
    type Item = Scored<'a>;

    fn size(self) -> usize {
        self.len()
    }

    fn all(self) -> impl Iterator<Item = Scored<'a>> {
        self.iter()
    }

    fn any(self, rng: &mut impl Rng) -> Scored<'a> {
        self.random(rng)
    }

    fn has_random_access(self) -> bool {
        SortedSet::has_random_access(self)
    }

    fn member(item: Scored<'a>) -> Element<'a> {
        item.name
    }
}

fn zscan(call: &mut Call) -> Outcome {
    scan::collection(call, |set: &SortedSet, cursor, options, reply| {
        let mut items = 0;
        let cursor = set.scan(cursor, options.count, |Scored { name, score }| {
            if options.matches_element(name) {
                reply.element(name);
                match score {
                    Score::Number(score) => reply.bulk(&*FloatText::with_17_digits(score)),
                    Score::Printed(score) => reply.element(score),
                }
                items += 2;
            }
        });
        (cursor, items)
    })
}
