//! Replying with members and their scores.

use std::ops::Range;

use crate::collections::{Digits, End};
use crate::resp::Reply;
use crate::value::SortedSet;
use crate::value::sorted_set::{Score, Scored};

/// The shape of a reply that lists members.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    Names,
    /// Pairs in RESP3, and flat in RESP2.
    WithScores,
    /// Pairs in both protocols.
    Nested,
    /// Names and scores with no header at all, for a caller that has written its own.
    Bare,
}

impl Listing {
    /// Lists the members at `ranks`, starting `from` one end.
    #[inline]
    pub fn range(self, reply: &mut Reply, set: &SortedSet, ranks: Range<usize>, from: End) {
        self.header(reply, ranks.len());
        from.walk(set.range(ranks)).for_each(|member| self.member(reply, member));
    }

    #[inline]
    pub fn header(self, reply: &mut Reply, members: usize) {
        match self {
            Self::Names | Self::Nested => reply.array(members),
            Self::WithScores => reply.pairs(members),
            Self::Bare => {}
        }
    }

    #[inline(always)]
    pub fn member(self, reply: &mut Reply, member: Scored) {
        match self {
            Self::Names => return reply.element(member.name),
            Self::WithScores => reply.pair(),
            Self::Nested => reply.array(2),
            Self::Bare => {}
        }
        reply.element(member.name);
        match member.score {
            Score::Number(score) => reply.double(score),
            Score::Printed(score) => reply.double_text(score.text(&mut Digits::new())),
        }
    }
}
