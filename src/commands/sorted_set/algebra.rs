//! Combining sorted sets, and plain sets as if all their scores were 1.
//!
//! Float addition depends on its order, so scores are combined in Redis's: from the smallest input up.

use std::collections::{HashMap, HashSet};

use either::Either;

use crate::collections::{Element, Key, sifted};
use crate::keyspace::Keyspace;
use crate::value::{Entry, Set, SortedSet, WrongType};

/// Distinct names with their scores.
pub type Members<'a> = Vec<(Element<'a>, f64)>;

#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// `None` for a missing key.
    source: Option<Either<&'a SortedSet, &'a Set>>,
    pub weight: f64,
}

impl<'a> Input<'a> {
    pub fn read_all(db: &'a mut Keyspace, keys: &[&[u8]]) -> Result<Vec<Self>, WrongType> {
        keys.iter().try_for_each(|key| Input::new(db.read_any(Key::new(key))).map(drop))?;
        keys.iter().map(|key| Self::new(db.peek(Key::new(key)))).collect()
    }

    fn new(entry: Option<&'a Entry>) -> Result<Self, WrongType> {
        let source = |entry: &'a Entry| entry.typed().map(Either::Left).or(entry.typed().map(Either::Right));
        Ok(Self { source: entry.map(source).transpose()?, weight: 1.0 })
    }

    fn len(&self) -> usize {
        self.source.map_or(0, |source| source.either(SortedSet::len, Set::len))
    }

    fn members(self) -> impl Iterator<Item = (Element<'a>, f64)> {
        self.source.into_iter().flat_map(|source| {
            source.map_either(
                |sorted| sorted.iter().map(|member| (member.name, member.score.number())),
                |plain| plain.iter().map(|name| (name, 1.0)),
            )
        })
    }

    /// Keeps those of a group that `keep` accepts, given their scores so far and their scores here.
    fn sift(&self, group: &mut Members, mut keep: impl FnMut(&mut f64, Option<f64>) -> bool) {
        match self.source {
            Some(Either::Left(sorted)) => sorted.sift(group, keep),
            Some(Either::Right(plain)) => {
                plain.sift(group, |total, is_there| keep(total, is_there.then_some(1.0)))
            }
            None => group.retain_mut(|(_, total)| keep(total, None)),
        }
    }
}

/// How the scores that a member has in several inputs become one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aggregate {
    Sum,
    Min,
    Max,
    /// The sum of the weights alone.
    Count,
}

impl Aggregate {
    pub fn named(keyword: &[u8]) -> Option<Self> {
        match keyword {
            b"SUM" => Some(Self::Sum),
            b"MIN" => Some(Self::Min),
            b"MAX" => Some(Self::Max),
            b"COUNT" => Some(Self::Count),
            _ => None,
        }
    }

    /// NaN for an infinity times zero.
    fn weigh(self, score: f64, input: &Input) -> f64 {
        if self == Self::Count { input.weight } else { input.weight * score }
    }

    fn fold(self, total: f64, score: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => or_zero(total + score),
            Self::Min if score < total => score,
            Self::Max if score > total => score,
            Self::Min | Self::Max => total,
        }
    }
}

fn or_zero(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

pub fn union<'a>(inputs: &mut [Input<'a>], aggregate: Aggregate) -> Members<'a> {
    inputs.sort_by_key(Input::len);
    // Members stay in the order in which they come, so that little is left to sort.
    let mut members = Members::with_capacity(inputs.iter().rev().take(2).map(Input::len).sum());
    let mut indexes = HashMap::with_capacity(members.capacity());
    for input in &*inputs {
        for (name, score) in input.members() {
            let score = or_zero(aggregate.weigh(score, input));
            let index = *indexes.entry(name).or_insert(members.len());
            match members.get_mut(index) {
                Some((_, total)) => *total = aggregate.fold(*total, score),
                None => members.push((name, score)),
            }
        }
    }
    members
}

/// There must be at least one input.
pub fn intersection<'a>(
    inputs: &mut [Input<'a>],
    aggregate: Aggregate,
) -> impl Iterator<Item = (Element<'a>, f64)> {
    inputs.sort_by_key(Input::len);
    let (smallest, others) = (&inputs[0], &inputs[1..]);
    let candidates =
        smallest.members().map(move |(name, score)| (name, or_zero(aggregate.weigh(score, smallest))));
    sifted(candidates, others, move |group, other| {
        other.sift(group, |total, score| {
            score.map(|score| *total = aggregate.fold(*total, aggregate.weigh(score, other))).is_some()
        });
    })
}

/// The members of the first input that no other has.
pub fn difference<'a>(inputs: &[Input<'a>]) -> Members<'a> {
    // Asking a thousand tiny sets about every member would cost far more than reading them once.
    let (tiny, large): (Vec<Input>, Vec<Input>) =
        inputs[1..].iter().partition(|other| other.len() <= inputs[0].len() / 4);
    let excluded: HashSet<_> = tiny.into_iter().flat_map(Input::members).map(|(name, _)| name).collect();
    let candidates = inputs[0].members().filter(|(name, _)| !excluded.contains(name));
    sifted(candidates, large, |group, other| other.sift(group, |_, score| score.is_none())).collect()
}
