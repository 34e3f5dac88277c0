//! Taking the lowest members or the highest, and waiting for some to take.

use std::ops::Range;

use super::interval::part;
use super::listing::Listing;
use crate::collections::End::{self, Back, Front};
use crate::commands::Services;
use crate::commands::prelude::*;
use crate::commands::support::multi_pop::MultiPop;
use crate::commands::support::time::timeout_in_seconds;
use crate::engine::command::{Handler, KeyFlag};
use crate::engine::{Awaited, Wake};
use crate::keyspace::Edit;
use crate::sys::UnixMillis;
use crate::value::{Kind, SortedSet};

const POPPED: &[KeyFlag] = &[RW, Access, Delete];

const fn immediate(name: &'static str, handler: Handler<Services>) -> Command {
    Command::new(name, -2, handler).flags(&[Write, Fast]).keys(Keys::at(1, POPPED))
}

const fn blocking(name: &'static str, handler: Handler<Services>) -> Command {
    Command::new(name, -3, handler).flags(&[Write, Blocking, Fast]).keys(Keys::range(1, -2, 1, POPPED))
}

pub const FAMILY: Family = Family {
    group: Group::SortedSet,
    commands: &[
        immediate("zpopmin", |call| zpop(call, Front)).docs(
            "5.0.0",
            "key [count:int]",
            "Removes and returns the members with the lowest scores.",
        ),
        immediate("zpopmax", |call| zpop(call, Back)).docs(
            "5.0.0",
            "key [count:int]",
            "Removes and returns the members with the highest scores.",
        ),
        blocking("bzpopmin", |call| bzpop(call, Front)).docs(
            "5.0.0",
            "key... timeout:float",
            "Takes the lowest member of the first sorted set that has one, waiting if none has.",
        ),
        blocking("bzpopmax", |call| bzpop(call, Back)).docs(
            "5.0.0",
            "key... timeout:float",
            "Takes the highest member of the first sorted set that has one, waiting if none has.",
        ),
        Command::new("zmpop", -4, zmpop).flags(&[Write]).keys(Keys::counted(1, POPPED)).docs(
            "7.0.0",
            "numkeys:int key... <MIN|MAX> [COUNT count:int]",
            "Takes members from one end of the first sorted set that has any.",
        ),
        Command::new("bzmpop", -5, bzmpop).flags(&[Write, Blocking]).keys(Keys::counted(2, POPPED)).docs(
            "7.0.0",
            "timeout:float numkeys:int key... <MIN|MAX> [COUNT count:int]",
            "As ZMPOP, but waits if all the sorted sets are empty.",
        ),
    ],
};

const ENDS: [&str; 2] = ["MIN", "MAX"];

fn zpop(call: &mut Call, end: End) -> Outcome {
    let count = match call.args[2..] {
        [] => None,
        [count] => Some(args::count(count)?),
        _ => return Err(Error::SYNTAX),
    };
    match (call.db.write(call.key(1))?, count) {
        (None, _) => call.reply.array(0),
        (Some(mut set), Some(count)) => _ = take(&mut set, end, count, Listing::WithScores, call.reply),
        (Some(mut set), None) => {
            call.reply.array(2);
            take(&mut set, end, 1, Listing::Bare, call.reply);
        }
    }
    Ok(())
}

fn bzpop(call: &mut Call, end: End) -> Outcome {
    let keys = 1..call.args.len() - 1;
    let until = timeout_in_seconds(call.args[keys.end], call.db.now())?;
    if !take_from_first(call, keys.clone(), end, None)? {
        wait(call, keys, until);
    }
    Ok(())
}

fn zmpop(call: &mut Call) -> Outcome {
    let MultiPop { keys, end, count } = MultiPop::parse(call.args, 1, ENDS)?;
    if !take_from_first(call, keys, end, Some(count))? {
        call.reply.null_array();
    }
    Ok(())
}

fn bzmpop(call: &mut Call) -> Outcome {
    let MultiPop { keys, end, count } = MultiPop::parse(call.args, 2, ENDS)?;
    let until = timeout_in_seconds(call.args[1], call.db.now())?;
    if !take_from_first(call, keys.clone(), end, Some(count))? {
        wait(call, keys, until);
    }
    Ok(())
}

fn wait(call: &mut Call, keys: Range<usize>, until: UnixMillis) {
    let wake = Wake::Holding(Kind::SortedSet);
    call.block(Awaited { keys: &call.args[keys], wake, until, nothing: Reply::null_array });
}

/// Replies with the first of `keys` that exists and what is taken from it. Returns whether any does.
fn take_from_first(
    call: &mut Call,
    keys: Range<usize>,
    end: End,
    count: Option<usize>,
) -> Result<bool, Error> {
    for index in keys {
        let key = call.key(index);
        let Some(mut set) = call.db.write(key)? else { continue };
        let (items, listing) = if count.is_some() { (2, Listing::Nested) } else { (3, Listing::Bare) };
        call.reply.array(items);
        call.reply.bulk(key.bytes);
        let taken = take(&mut set, end, count.unwrap_or(1), listing, call.reply);
        call.core.stream.rewrite(|command| {
            command.arg(if end == Front { "ZPOPMIN" } else { "ZPOPMAX" }).arg(key.bytes);
            if count.is_some() { command.integer(taken) } else { command }
        });
        return Ok(true);
    }
    Ok(false)
}

/// Lists up to `count` members and removes them. Returns how many they were.
#[inline]
fn take(set: &mut Edit<SortedSet>, end: End, count: usize, listing: Listing, reply: &mut Reply) -> usize {
    let event = Event::new(Class::SortedSet, if end == Front { "zpopmin" } else { "zpopmax" });
    set.change(event, |set| {
        let ranks = part(0..set.len(), 0..count, end);
        listing.range(reply, set, ranks.clone(), end);
        set.remove_range(ranks.clone());
        ranks.len()
    })
}
