//! A member as it is read, whichever way its set is stored.

use std::cmp::Ordering;

use crate::collections::{Element, skiplist};
use crate::resp::parse_float;

#[derive(Clone, Copy, Debug)]
pub struct Scored<'a> {
    pub name: Element<'a>,
    pub score: Score<'a>,
}

/// A score in the form in which it is kept, so that one that is only passed on is never converted.
#[derive(Clone, Copy, Debug)]
pub enum Score<'a> {
    Number(f64),
    /// The text that a reply gives for it.
    Printed(Element<'a>),
}

impl Score<'_> {
    #[inline]
    pub fn number(self) -> f64 {
        match self {
            Self::Number(number) => number,
            Self::Printed(Element::Integer(number)) => number as f64,
            Self::Printed(Element::Bytes(text)) => parse_float(text).expect("a stored score is a number"),
        }
    }
}

impl<'a> Scored<'a> {
    #[inline]
    pub fn new(name: Element<'a>, score: f64) -> Self {
        Self { name, score: Score::Number(score) }
    }

    /// The order of a set: by score, with -0 the same as 0, and then by name.
    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        let by_score = self.score.number().partial_cmp(&other.score.number());
        by_score.expect("a score is a number").then_with(|| self.name.cmp(&other.name))
    }
}

impl<'a> From<&'a skiplist::Member> for Scored<'a> {
    #[inline]
    fn from(member: &'a skiplist::Member) -> Self {
        Self::new(Element::Bytes(member.name()), member.score())
    }
}
