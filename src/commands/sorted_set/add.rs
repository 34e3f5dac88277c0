//! Adding members and changing their scores.

use crate::collections::Key;
use crate::commands::prelude::*;
use crate::resp::parse_float;
use crate::value::SortedSet;

pub const FAMILY: Family = Family {
    group: Group::SortedSet,
    commands: &[
        Command::new("zadd", -4, |call| zadd(call, Rules::empty()))
            .flags(&[Write, DenyOom, Fast])
            .keys(Keys::at(1, &[RW, Update]))
            .members(3, 2)
            .docs(
                "1.2.0",
                "key [NX|XX] [GT|LT] [CH] [INCR] <score:float member>...",
                "Adds members to a sorted set, or changes their scores.",
            ),
        Command::new("zincrby", 4, |call| zadd(call, Rules::INCREMENT))
            .flags(&[Write, DenyOom, Fast])
            .keys(Keys::at(1, &[RW, Access, Update]))
            .member(3)
            .docs("1.2.0", "key increment:int member", "Adds to a member's score, which starts at zero."),
    ],
};

const ZADD: Event = Event::new(Class::SortedSet, "zadd");
const ZINCR: Event = Event::new(Class::SortedSet, "zincr");

const NEW_AND_EXISTING: Error = Error::new("ERR XX and NX options at the same time are not compatible");
const CONFLICTING_CONDITIONS: Error =
    Error::new("ERR GT, LT, and/or NX options at the same time are not compatible");
const ONE_INCREMENT_ONLY: Error = Error::new("ERR INCR option supports a single increment-element pair");
const NOT_A_NUMBER: Error = Error::new("ERR resulting score is not a number (NaN)");

bitflags::bitflags! {
    /// The options of `ZADD`.
    #[derive(Clone, Copy)]
    pub struct Rules: u8 {
        const ONLY_NEW = 1;
        const ONLY_EXISTING = 1 << 1;
        const COUNT_CHANGED = 1 << 2;
        const ONLY_GREATER = 1 << 3;
        const ONLY_LESS = 1 << 4;
        const INCREMENT = 1 << 5;
    }
}

impl Rules {
    /// Reads those of `allowed` that follow the key, and returns the index of the next argument too.
    #[inline]
    pub fn parse(args: &[&[u8]], allowed: Self) -> (Self, usize) {
        let given = args[2..].iter().map_while(|arg| Self::named(arg).filter(|&rule| allowed.contains(rule)));
        given.fold((Self::empty(), 2), |(rules, next), rule| (rules | rule, next + 1))
    }

    #[inline]
    fn named(arg: &[u8]) -> Option<Self> {
        // Nearly always this is a number, which one byte gives away.
        arg.first().filter(|first| first.is_ascii_alphabetic())?;
        match &*Keyword::new(arg) {
            b"NX" => Some(Self::ONLY_NEW),
            b"XX" => Some(Self::ONLY_EXISTING),
            b"CH" => Some(Self::COUNT_CHANGED),
            b"GT" => Some(Self::ONLY_GREATER),
            b"LT" => Some(Self::ONLY_LESS),
            b"INCR" => Some(Self::INCREMENT),
            _ => None,
        }
    }

    #[inline]
    fn check(self, arg_count: usize) -> Outcome {
        let conditions = self & (Self::ONLY_NEW | Self::ONLY_GREATER | Self::ONLY_LESS);
        if arg_count == 0 || !arg_count.is_multiple_of(2) {
            Err(Error::SYNTAX)
        } else if self.contains(Self::ONLY_NEW | Self::ONLY_EXISTING) {
            Err(NEW_AND_EXISTING)
        } else if conditions.bits().count_ones() > 1 {
            Err(CONFLICTING_CONDITIONS)
        } else if self.contains(Self::INCREMENT) && arg_count > 2 {
            Err(ONE_INCREMENT_ONLY)
        } else {
            Ok(())
        }
    }

    /// The score that a member is to get, if any. It is NaN if opposite infinities were added.
    #[inline]
    fn decide(self, old: Option<f64>, given: f64) -> Option<f64> {
        let Some(old) = old else { return (!self.contains(Self::ONLY_EXISTING)).then_some(given) };
        let new = if self.contains(Self::INCREMENT) { old + given } else { given };
        let is_refused = self.contains(Self::ONLY_NEW)
            || self.contains(Self::ONLY_GREATER) && new <= old
            || self.contains(Self::ONLY_LESS) && new >= old;
        (!is_refused).then_some(new)
    }
}

#[inline]
fn zadd(call: &mut Call, implied: Rules) -> Outcome {
    let (rules, first) = Rules::parse(call.args, Rules::all());
    let (rules, args) = (rules | implied, call.key_args());
    rules.check(call.args.len() - first)?;
    let member =
        |index: usize| Ok((parse_float(call.args[index]).ok_or(Error::NOT_FLOAT)?, args.get(index + 1)));
    if first + 2 == call.args.len() {
        let only = member(first)?;
        return add(call, rules, &[only]);
    }
    let members: Vec<_> = (first..call.args.len()).step_by(2).map(member).collect::<Result<_, Error>>()?;
    add(call, rules, &members)
}

/// Adds `members` to the set that the first argument names, and replies as `ZADD` does.
pub fn add(call: &mut Call, rules: Rules, members: &[(f64, Key)]) -> Outcome {
    let mut set = call.db.write_or_create::<SortedSet>(call.key(1))?;
    let tuning = &call.core.tuning;
    let (mut added, mut score) = (0, None);
    let changed = set.change(if rules.contains(Rules::INCREMENT) { ZINCR } else { ZADD }, |set| {
        set.expect(members.len(), tuning);
        let mut changed = 0;
        for &(given, name) in members {
            set.update(name, tuning, |old| {
                score = rules.decide(old, given);
                let new = score.filter(|new| !new.is_nan())?;
                added += usize::from(old.is_none());
                changed += usize::from(old != Some(new));
                Some(new)
            });
        }
        changed
    });
    match score {
        _ if !rules.contains(Rules::INCREMENT) => {
            call.reply.integer(if rules.contains(Rules::COUNT_CHANGED) { changed } else { added });
        }
        Some(score) if score.is_nan() => return Err(NOT_A_NUMBER),
        Some(score) => call.reply.double(score),
        None => call.reply.null(),
    }
    Ok(())
}
