//! Reading lists, and editing them by index or by value.

pub mod ends;

use super::prelude::*;
use crate::collections::{Element, End};
use crate::value::List;

pub const FAMILY: Family = Family {
    group: Group::List,
    commands: &[
        Command::new("llen", 2, llen).flags(&[ReadOnly, Fast]).keys(Keys::at(1, &[RO])).docs(
            "1.0.0",
            "key",
            "Counts a list's elements.",
        ),
        Command::new("lindex", 3, lindex).flags(&[ReadOnly]).keys(Keys::at(1, &[RO, Access])).docs(
            "1.0.0",
            "key index:int",
            "Returns the element at an index.",
        ),
        Command::new("lrange", 4, lrange).flags(&[ReadOnly]).keys(Keys::at(1, &[RO, Access])).docs(
            "1.0.0",
            "key start:int stop:int",
            "Returns the elements from one index to another.",
        ),
        Command::new("lpos", -3, lpos).flags(&[ReadOnly]).keys(Keys::at(1, &[RO, Access])).docs(
            "6.0.6",
            "key element [RANK rank:int] [COUNT num-matches:int] [MAXLEN len:int]",
            "Finds the indexes at which a list has an element.",
        ),
        Command::new("lset", 4, lset).flags(&[Write, DenyOom]).keys(Keys::at(1, &[RW, Update])).docs(
            "1.0.0",
            "key index:int element",
            "Replaces the element at an index.",
        ),
        Command::new("linsert", 5, linsert).flags(&[Write, DenyOom]).keys(Keys::at(1, &[RW, Insert])).docs(
            "2.2.0",
            "key <BEFORE|AFTER> pivot element",
            "Puts an element next to another.",
        ),
        Command::new("lrem", 4, lrem).flags(&[Write]).keys(Keys::at(1, &[RW, Delete])).docs(
            "1.0.0",
            "key count:int element",
            "Takes some or all copies of an element out of a list.",
        ),
        Command::new("ltrim", 4, ltrim).flags(&[Write]).keys(Keys::at(1, &[RW, Delete])).docs(
            "1.0.0",
            "key start:int stop:int",
            "Keeps only the elements from one index to another.",
        ),
    ],
};

const LSET: Event = Event::new(Class::List, "lset");
const LINSERT: Event = Event::new(Class::List, "linsert");
const LREM: Event = Event::new(Class::List, "lrem");
const LTRIM: Event = Event::new(Class::List, "ltrim");

const BAD_INDEX: Error = Error::new("ERR index out of range");
const BAD_COUNT: Error = Error::new("ERR COUNT can't be negative");
const BAD_MAXLEN: Error = Error::new("ERR MAXLEN can't be negative");
const ZERO_RANK: Error = Error::new(
    "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use negative \
     to start from the end of the list",
);

fn llen(call: &mut Call) -> Outcome {
    let list = call.db.read(call.key(1))?;
    call.reply.integer(list.map_or(0, List::len));
    Ok(())
}

fn lindex(call: &mut Call) -> Outcome {
    if let Some(list) = call.db.read::<List>(call.key(1))?
        && let Some(index) = list.resolve(args::integer(call.args[2])?)
    {
        list.for_each(index..index + 1, End::Front, |element| call.reply.element(element));
    } else {
        call.reply.null();
    }
    Ok(())
}

fn lrange(call: &mut Call) -> Outcome {
    let (start, stop) = (args::integer(call.args[2])?, args::integer(call.args[3])?);
    let list = call.db.read::<List>(call.key(1))?;
    let (indexes, reply) = (args::span(start, stop, list.map_or(0, List::len)), &mut *call.reply);
    reply.array(indexes.len());
    if let Some(list) = list {
        list.for_each(indexes, End::Front, |element| reply.element(element));
    }
    Ok(())
}

/// A number whose sign says from which end it counts.
fn directed(arg: &[u8]) -> Result<(End, usize), Error> {
    let number = args::integer_in(arg, -i64::MAX..=i64::MAX)?;
    Ok((if number < 0 { End::Back } else { End::Front }, number.unsigned_abs() as usize))
}

/// The options of `LPOS`.
struct Search {
    from: End,
    /// The first match to report, counted from one.
    rank: usize,
    /// `None` asks for one index rather than an array.
    count: Option<usize>,
    compared_max: usize,
}

impl Search {
    fn parse(mut options: Options) -> Result<Self, Error> {
        let mut search = Self { from: End::Front, rank: 1, count: None, compared_max: usize::MAX };
        let limit = |arg, error| args::at_least(arg, 0).map(args::zero_as_unlimited).ok_or(error);
        while let Some(option) = options.keyword() {
            match &*option {
                b"RANK" => (search.from, search.rank) = directed(options.value()?)?,
                b"COUNT" => search.count = Some(limit(options.value()?, BAD_COUNT)?),
                b"MAXLEN" => search.compared_max = limit(options.value()?, BAD_MAXLEN)?,
                _ => return Err(Error::SYNTAX),
            }
            if search.rank == 0 {
                return Err(ZERO_RANK);
            }
        }
        Ok(search)
    }

    /// Gives `report` the index of each match that was asked for, and returns their number.
    fn run(&self, list: &List, needle: Element, mut report: impl FnMut(usize)) -> usize {
        let (mut indexes, mut to_skip, mut reported) =
            (list.outermost(self.from, self.compared_max), self.rank - 1, 0);
        list.find_map(indexes.clone(), self.from, |element| {
            let index = if self.from == End::Front { indexes.next() } else { indexes.next_back() };
            let index = index.filter(|_| element == needle)?;
            if to_skip > 0 {
                to_skip -= 1;
            } else {
                report(index);
                reported += 1;
            }
            (reported == self.count.unwrap_or(1)).then_some(())
        });
        reported
    }
}

fn lpos(call: &mut Call) -> Outcome {
    let (needle, search) = (Element::compact(call.args[2]), Search::parse(Options::new(&call.args[3..]))?);
    let (list, start) = (call.db.read(call.key(1))?, call.reply.mark());
    let found = list.map_or(0, |list| search.run(list, needle, |index| call.reply.integer(index)));
    if search.count.is_some() {
        call.reply.insert_at(start, |reply| reply.array(found));
    } else if found == 0 {
        call.reply.null();
    }
    Ok(())
}

fn lset(call: &mut Call) -> Outcome {
    let mut list = call.db.write::<List>(call.key(1))?.ok_or(Error::NO_SUCH_KEY)?;
    let index = args::integer(call.args[2])?;
    if !list.change(LSET, |list| list.set(index, call.args[3], &call.core.tuning)) {
        return Err(BAD_INDEX);
    }
    call.reply.ok();
    Ok(())
}

fn linsert(call: &mut Call) -> Outcome {
    let (side, pivot, element) = (args::end(call.args[2], ["BEFORE", "AFTER"])?, call.args[3], call.args[4]);
    let answer = call.db.write::<List>(call.key(1))?.map_or(0, |mut list| {
        let inserted = list.change(LINSERT, |list| list.insert(pivot, side, element, &call.core.tuning));
        if inserted { list.len() as i64 } else { -1 }
    });
    call.reply.integer(answer);
    Ok(())
}

fn lrem(call: &mut Call) -> Outcome {
    let (from, count) = directed(call.args[2])?;
    let (needle, limit) = (call.args[3], args::zero_as_unlimited(count));
    let removed = call.db.write::<List>(call.key(1))?.map_or(0, |mut list| {
        list.change(LREM, |list| list.remove_matches(needle, from, limit, &call.core.tuning))
    });
    call.reply.integer(removed);
    Ok(())
}

fn ltrim(call: &mut Call) -> Outcome {
    let (start, stop) = (args::integer(call.args[2])?, args::integer(call.args[3])?);
    if let Some(mut list) = call.db.write::<List>(call.key(1))?
        && list.change(LTRIM, |list| list.trim(args::span(start, stop, list.len()), &call.core.tuning)) == 0
    {
        // Clients hear of a trim even if it had nothing to do.
        list.announce(LTRIM);
    }
    call.reply.ok();
    Ok(())
}
