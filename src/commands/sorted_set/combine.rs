//! Unions, intersections and differences: their arguments and their replies.

use super::algebra::{self, Aggregate, Input, Members};
use super::listing::Listing;
use super::{own_event, store};
use crate::commands::Services;
use crate::commands::prelude::*;
use crate::engine::command::Handler;
use crate::keyspace::Keyspace;
use crate::resp::parse_float;
use crate::value::SortedSet;
use crate::value::sorted_set::Scored;

const fn reading(name: &'static str, handler: Handler<Services>) -> Command {
    Command::new(name, -3, handler).flags(&[ReadOnly]).keys(Keys::counted(1, &[RO, Access]))
}

const fn storing(name: &'static str, handler: Handler<Services>) -> Command {
    Command::new(name, -4, handler)
        .flags(&[Write, DenyOom])
        .keys(Keys::at(1, &[OW, Update]))
        .keys(Keys::counted(2, &[RO, Access]))
}

const READING_USAGE: &str =
    "numkeys:int key... [WEIGHTS weight:int...] [AGGREGATE <SUM|MIN|MAX|COUNT>] [WITHSCORES]";
const STORING_USAGE: &str =
    "destination:key numkeys:int key... [WEIGHTS weight:int...] [AGGREGATE <SUM|MIN|MAX|COUNT>]";

pub const FAMILY: Family = Family {
    group: Group::SortedSet,
    commands: &[
        reading("zunion", |call| list(call, Operation::Union)).docs(
            "6.2.0",
            READING_USAGE,
            "Returns the members of any of the sets, with their scores combined.",
        ),
        reading("zinter", |call| list(call, Operation::Intersection)).docs(
            "6.2.0",
            READING_USAGE,
            "Returns the members that all the sets share, with their scores combined.",
        ),
        reading("zdiff", |call| list(call, Operation::Difference)).docs(
            "6.2.0",
            "numkeys:int key... [WITHSCORES]",
            "Returns the members of the first set that no other has.",
        ),
        reading("zintercard", zintercard).docs(
            "7.0.0",
            "numkeys:int key... [LIMIT limit:int]",
            "Counts the members that all the sets share.",
        ),
        storing("zunionstore", |call| keep(call, Operation::Union)).docs(
            "2.0.0",
            STORING_USAGE,
            "Stores what ZUNION would return.",
        ),
        storing("zinterstore", |call| keep(call, Operation::Intersection)).docs(
            "2.0.0",
            STORING_USAGE,
            "Stores what ZINTER would return.",
        ),
        storing("zdiffstore", |call| keep(call, Operation::Difference)).docs(
            "6.2.0",
            "destination:key numkeys:int key...",
            "Stores what ZDIFF would return.",
        ),
    ],
};

const BAD_WEIGHT: Error = Error::new("ERR weight value is not a float");
const BAD_LIMIT: Error = Error::new("ERR LIMIT can't be negative");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Union,
    Intersection,
    Difference,
}

/// What becomes of the result.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Output {
    Listed,
    Stored,
    Counted,
}

struct Combination<'a> {
    operation: Operation,
    inputs: Vec<Input<'a>>,
    aggregate: Aggregate,
    listing: Listing,
    /// Zero for none.
    limit: usize,
}

impl<'a> Combination<'a> {
    /// Looks the keys up, and only then reads the options: that is the order of Redis's errors.
    fn parse(
        db: &'a mut Keyspace,
        args: &[&[u8]],
        operation: Operation,
        output: Output,
    ) -> Result<Self, Error> {
        let (keys, options) = split_keys(args, if output == Output::Stored { 2 } else { 1 })?;
        let inputs = Input::read_all(db, keys)?;
        let mut parsed =
            Self { operation, inputs, aggregate: Aggregate::Sum, listing: Listing::Names, limit: 0 };
        let combines_scores = operation != Operation::Difference && output != Output::Counted;
        let mut options = Options::new(options);
        while let Some(option) = options.keyword() {
            match &*option {
                b"WEIGHTS" if combines_scores && options.rest.len() >= keys.len() => {
                    for input in &mut parsed.inputs {
                        input.weight = parse_float(options.value()?).ok_or(BAD_WEIGHT)?;
                    }
                }
                b"AGGREGATE" if combines_scores => {
                    parsed.aggregate =
                        Aggregate::named(&Keyword::new(options.value()?)).ok_or(Error::SYNTAX)?;
                }
                b"WITHSCORES" if output == Output::Listed => parsed.listing = Listing::WithScores,
                b"LIMIT" if output == Output::Counted => {
                    parsed.limit = args::at_least(options.value()?, 0).ok_or(BAD_LIMIT)?;
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(parsed)
    }

    /// The result, in the order of a sorted set.
    fn evaluate(mut self) -> Members<'a> {
        let mut members = match self.operation {
            Operation::Union => algebra::union(&mut self.inputs, self.aggregate),
            Operation::Intersection => algebra::intersection(&mut self.inputs, self.aggregate).collect(),
            Operation::Difference => algebra::difference(&self.inputs),
        };
        SortedSet::sort(&mut members);
        members
    }
}

type Arguments<'a> = &'a [&'a [u8]];

/// The keys that the number at `index` announces, and the arguments after them.
fn split_keys(args: Arguments, index: usize) -> Result<(Arguments, Arguments), Error> {
    let Ok(count @ 1..) = usize::try_from(args::integer(args[index])?) else {
        let name = args[0].to_ascii_lowercase();
        return Err(Error::quoting("ERR at least 1 input key is needed for '", &name, "' command"));
    };
    args[index + 1..].split_at_checked(count).ok_or(Error::SYNTAX)
}

fn list(call: &mut Call, operation: Operation) -> Outcome {
    let combination = Combination::parse(call.db, call.args, operation, Output::Listed)?;
    let (listing, members) = (combination.listing, combination.evaluate());
    listing.header(call.reply, members.len());
    members.into_iter().for_each(|(name, score)| listing.member(call.reply, Scored::new(name, score)));
    Ok(())
}

fn keep(call: &mut Call, operation: Operation) -> Outcome {
    let members = Combination::parse(call.db, call.args, operation, Output::Stored)?.evaluate();
    let result = SortedSet::from_sorted(call.args[1], &members, &call.core.tuning);
    store(call, call.key(1), result, own_event(call));
    Ok(())
}

fn zintercard(call: &mut Call) -> Outcome {
    let Combination { mut inputs, aggregate, limit, .. } =
        Combination::parse(call.db, call.args, Operation::Intersection, Output::Counted)?;
    let shared = algebra::intersection(&mut inputs, aggregate);
    call.reply.integer(shared.take(if limit == 0 { usize::MAX } else { limit }).count());
    Ok(())
}
