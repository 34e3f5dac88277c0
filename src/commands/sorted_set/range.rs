//! Reading, counting, copying and removing runs of members.

use std::ops::Range;

use super::interval::{By, Interval, part};
use super::listing::Listing;
use super::{own_event, reader, store};
use crate::collections::End::{self, Back, Front};
use crate::commands::Services;
use crate::commands::prelude::*;
use crate::engine::Rewrite;
use crate::engine::command::Handler;
use crate::value::SortedSet;
use crate::value::sorted_set::Scored;

const fn remover(name: &'static str, handler: Handler<Services>) -> Command {
    Command::new(name, 4, handler).flags(&[Write]).keys(Keys::at(1, &[RW, Delete]))
}

pub const FAMILY: Family = Family {
    group: Group::SortedSet,
    commands: &[
        reader("zrange", -4, |call| zrange(call, None)).docs(
            "1.2.0",
            "key start stop [BYSCORE|BYLEX] [REV] [LIMIT offset:int count:int] [WITHSCORES]",
            "Returns the members between two ranks, scores or names.",
        ),
        reader("zrevrange", -4, |call| zrange(call, Some((By::Rank, Back)))).docs(
            "1.2.0",
            "key start:int stop:int [WITHSCORES]",
            "An older form of ZRANGE with REV.",
        ),
        reader("zrangebyscore", -4, |call| zrange(call, Some((By::Score, Front)))).docs(
            "1.0.5",
            "key min:float max:float [WITHSCORES] [LIMIT offset:int count:int]",
            "An older form of ZRANGE with BYSCORE.",
        ),
        reader("zrevrangebyscore", -4, |call| zrange(call, Some((By::Score, Back)))).docs(
            "2.2.0",
            "key max:float min:float [WITHSCORES] [LIMIT offset:int count:int]",
            "An older form of ZRANGE with BYSCORE and REV.",
        ),
        reader("zrangebylex", -4, |call| zrange(call, Some((By::Name, Front)))).docs(
            "2.8.9",
            "key min max [LIMIT offset:int count:int]",
            "An older form of ZRANGE with BYLEX.",
        ),
        reader("zrevrangebylex", -4, |call| zrange(call, Some((By::Name, Back)))).docs(
            "2.8.9",
            "key max min [LIMIT offset:int count:int]",
            "An older form of ZRANGE with BYLEX and REV.",
        ),
        Command::new("zrangestore", -5, zrangestore)
            .flags(&[Write, DenyOom])
            .keys(Keys::at(1, &[OW, Update]))
            .keys(Keys::at(2, &[RO, Access]))
            .docs(
                "6.2.0",
                "dst:key src:key min max [BYSCORE|BYLEX] [REV] [LIMIT offset:int count:int]",
                "Stores the members that ZRANGE would return.",
            ),
        reader("zcount", 4, |call| count(call, By::Score)).flags(&[ReadOnly, Fast]).docs(
            "2.0.0",
            "key min:float max:float",
            "Counts the members between two scores.",
        ),
        reader("zlexcount", 4, |call| count(call, By::Name)).flags(&[ReadOnly, Fast]).docs(
            "2.8.9",
            "key min max",
            "Counts the members between two names.",
        ),
        remover("zremrangebyrank", |call| remove(call, By::Rank)).docs(
            "2.0.0",
            "key start:int stop:int",
            "Removes the members between two ranks.",
        ),
        remover("zremrangebyscore", |call| remove(call, By::Score)).docs(
            "1.2.0",
            "key min:float max:float",
            "Removes the members between two scores.",
        ),
        remover("zremrangebylex", |call| remove(call, By::Name)).docs(
            "2.8.9",
            "key min max",
            "Removes the members between two names.",
        ),
    ],
};

const LIMIT_WITH_RANKS: Error =
    Error::new("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX");
const SCORES_WITH_NAMES: Error =
    Error::new("ERR syntax error, WITHSCORES not supported in combination with BYLEX");

/// The arguments of `ZRANGE` after its key.
struct Query<'a> {
    interval: Interval<'a>,
    from: End,
    /// What `LIMIT` keeps.
    window: Range<usize>,
    /// `None` for a command that lists nothing.
    listing: Option<Listing>,
}

impl<'a> Query<'a> {
    /// The older commands have `fixed` what `ZRANGE` takes as options.
    #[inline]
    fn parse(
        args: &'a [&'a [u8]],
        fixed: Option<(By, End)>,
        mut listing: Option<Listing>,
    ) -> Result<Self, Error> {
        let (mut by, mut from) = fixed.unzip();
        let (mut options, mut offset, mut count) = (Options::new(&args[2..]), 0, -1);
        while let Some(option) = options.keyword() {
            match &*option {
                b"WITHSCORES" if listing.is_some() => listing = Some(Listing::WithScores),
                b"LIMIT" if options.rest.len() >= 2 => {
                    (offset, count) = (args::integer(options.value()?)?, args::integer(options.value()?)?);
                }
                b"REV" if from.is_none() => from = Some(Back),
                b"BYSCORE" if by.is_none() => by = Some(By::Score),
                b"BYLEX" if by.is_none() => by = Some(By::Name),
                _ => return Err(Error::SYNTAX),
            }
        }
        let (by, from) = (by.unwrap_or(By::Rank), from.unwrap_or(Front));
        let window = match by {
            By::Rank if count != -1 => return Err(LIMIT_WITH_RANKS),
            By::Name if listing == Some(Listing::WithScores) => return Err(SCORES_WITH_NAMES),
            By::Rank => 0..usize::MAX,
            _ => {
                // A negative offset is past every member, and a negative count is no limit.
                let [offset, count] =
                    [offset, count].map(|number| usize::try_from(number).unwrap_or(usize::MAX));
                offset..offset.saturating_add(count)
            }
        };
        Ok(Self { interval: Interval::parse(by, args[0], args[1], from)?, from, window, listing })
    }

    #[inline]
    fn ranks(&self, set: &SortedSet) -> Range<usize> {
        part(self.interval.ranks(set), self.window.clone(), self.from)
    }
}

fn zrange(call: &mut Call, fixed: Option<(By, End)>) -> Outcome {
    let query = Query::parse(&call.args[2..], fixed, Some(Listing::Names))?;
    match (call.db.read::<SortedSet>(call.key(1))?, query.listing) {
        (Some(set), Some(listing)) => listing.range(call.reply, set, query.ranks(set), query.from),
        _ => call.reply.array(0),
    }
    Ok(())
}

fn zrangestore(call: &mut Call) -> Outcome {
    let (query, tuning) = (Query::parse(&call.args[3..], None, None)?, &call.core.tuning);
    let source = call.db.read::<SortedSet>(call.key(2))?;
    let ranks = source.map_or(0..0, |source| query.ranks(source));
    if call.core.stream.is_on() && source.is_some_and(|source| query.interval.is_unspecified_in(source)) {
        call.core
            .stream
            .rewrite(|command| with_ranks(command.arg("ZRANGESTORE").args(&call.args[1..3]), &ranks));
    }
    let run = source.into_iter().flat_map(|source| source.range(ranks.clone()));
    let mut members = Vec::from_iter(run.map(|Scored { name, score }| (name, score.number())));
    // Redis counts ahead only for ranks.
    let expected = if matches!(query.interval, Interval::Ranks { .. }) { members.len() } else { 0 };
    SortedSet::score_as_if_added(query.from.walk(members.iter_mut()), expected, tuning);
    let copy = SortedSet::from_sorted(call.args[1], &members, tuning);
    store(call, call.key(1), copy, own_event(call));
    Ok(())
}

fn count(call: &mut Call, by: By) -> Outcome {
    let interval = Interval::parse(by, call.args[2], call.args[3], Front)?;
    let set = call.db.read::<SortedSet>(call.key(1))?;
    call.reply.integer(set.map_or(0, |set| interval.ranks(set).len()));
    Ok(())
}

fn remove(call: &mut Call, by: By) -> Outcome {
    let (interval, event) = (Interval::parse(by, call.args[2], call.args[3], Front)?, own_event(call));
    let removed = call.db.write::<SortedSet>(call.key(1))?.map_or(0, |mut set| {
        let ranks = interval.ranks(&set);
        if call.core.stream.is_on() && !ranks.is_empty() && interval.is_unspecified_in(&set) {
            call.core
                .stream
                .rewrite(|command| with_ranks(command.arg("ZREMRANGEBYRANK").arg(call.args[1]), &ranks));
        }
        set.change(event, |set| {
            set.remove_range(ranks.clone());
            ranks.len()
        })
    });
    call.reply.integer(removed);
    Ok(())
}

fn with_ranks<'a, 'b>(command: &'a mut Rewrite<'b>, ranks: &Range<usize>) -> &'a mut Rewrite<'b> {
    let (first, last) = if ranks.is_empty() { (1, 0) } else { (ranks.start, ranks.end - 1) };
    command.integer(first).integer(last)
}
