//! The three ways of naming a run of members, each of which comes down to ranks.

use std::ops::{Bound, Range};

use crate::collections::End;
use crate::commands::prelude::*;
use crate::resp::parse_float_laxly;
use crate::value::SortedSet;
use crate::value::sorted_set::{Bounds, Scored};

const BAD_SCORE_BOUND: Error = Error::new("ERR min or max is not a float");
const BAD_NAME_BOUND: Error = Error::new("ERR min or max not valid string range item");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    Rank,
    Score,
    Name,
}

#[derive(Clone, Copy)]
pub enum Interval<'a> {
    /// Inclusive, and counted from one end, or from the other if negative.
    Ranks {
        start: i64,
        stop: i64,
        from: End,
    },
    Scores(Bounds<f64>),
    Names(Bounds<&'a [u8]>),
    /// From above every name, or to below every name.
    Nothing,
}

impl<'a> Interval<'a> {
    /// `near` is the bound that lies towards `from`.
    #[inline]
    pub fn parse(by: By, near: &'a [u8], far: &'a [u8], from: End) -> Result<Self, Error> {
        let (low, high) = if from == End::Front { (near, far) } else { (far, near) };
        Ok(match by {
            By::Rank => Self::Ranks { start: args::integer(near)?, stop: args::integer(far)?, from },
            By::Score => {
                Self::Scores((score_bound(low, f64::NEG_INFINITY)?, score_bound(high, f64::INFINITY)?))
            }
            By::Name => {
                name_bound(low, b'-')?.zip(name_bound(high, b'+')?).map_or(Self::Nothing, Self::Names)
            }
        })
    }

    #[inline]
    pub fn ranks(self, set: &SortedSet) -> Range<usize> {
        match self {
            Self::Ranks { start, stop, from } => part(0..set.len(), args::span(start, stop, set.len()), from),
            Self::Scores(scores) => set.ranks_by_score(scores),
            Self::Names(names) => set.ranks_by_name(names),
            Self::Nothing => 0..0,
        }
    }

    /// Among unequal scores, what lies between two names depends on the encoding, which a replay may not share.
    pub fn is_unspecified_in(self, set: &SortedSet) -> bool {
        let score = |member: Option<Scored>| member.map(|member| member.score.number());
        matches!(self, Self::Names(_)) && score(set.iter().next()) != score(set.iter().next_back())
    }
}

/// Those of `ranks` that are at `offsets` from one of its ends.
#[inline]
pub fn part(ranks: Range<usize>, offsets: Range<usize>, from: End) -> Range<usize> {
    let (near, far) = (offsets.start.min(ranks.len()), offsets.end.min(ranks.len()));
    match from {
        End::Front => ranks.start + near..ranks.start + far,
        End::Back => ranks.end - far..ranks.end - near,
    }
}

/// A bound that takes in the `extreme` score needs no search.
#[inline]
fn score_bound(arg: &[u8], extreme: f64) -> Result<Bound<f64>, Error> {
    let parse = |text| parse_float_laxly(text).ok_or(BAD_SCORE_BOUND);
    match arg {
        [b'(', score @ ..] => parse(score).map(Bound::Excluded),
        _ => parse(arg).map(|score| if score == extreme { Bound::Unbounded } else { Bound::Included(score) }),
    }
}

/// `None` for the sign that stands for the opposite extreme.
fn name_bound(arg: &[u8], extreme: u8) -> Result<Option<Bound<&[u8]>>, Error> {
    match arg {
        [b'[', name @ ..] => Ok(Some(Bound::Included(name))),
        [b'(', name @ ..] => Ok(Some(Bound::Excluded(name))),
        [sign @ (b'-' | b'+')] | [sign @ (b'-' | b'+'), 0, ..] => {
            Ok((*sign == extreme).then_some(Bound::Unbounded))
        }
        _ => Err(BAD_NAME_BOUND),
    }
}
