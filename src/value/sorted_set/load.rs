//! Making a sorted set of what a snapshot holds. Nothing is trusted: `None` means that it is not one.

use super::packed::with_element;
use super::{Scored, Skiplist, SortedSet};
use crate::collections::skiplist::Member;
use crate::collections::{Element, Listpack};
use crate::resp::parse_float;
use crate::value::{Entry, Form, Kind, Tuning};

impl SortedSet {
    pub fn from_listpack(key: &[u8], listpack: Listpack<&[u8]>, tuning: &Tuning) -> Option<Self> {
        if !listpack.has_distinct_groups::<2>() {
            return None;
        }
        let (mut previous, mut is_canonical) = (None::<Scored>, true);
        for (_, [name, printed]) in listpack.iter().groups() {
            let member = Scored::new(name, parse_score(printed)?);
            if previous.replace(member).is_some_and(|previous| previous.compare(&member).is_gt()) {
                return None;
            }
            with_element(member.score.number(), |canonical| is_canonical &= canonical == printed);
        }
        let reprinted = if is_canonical { None } else { Some(reprint(listpack)?) };
        let bytes = reprinted.as_ref().map_or(listpack.as_bytes(), Listpack::as_bytes);
        let mut set = Self(Entry::packed(key, None, Kind::SortedSet, Form::new(0), bytes));
        if !set.can_pack(set.len(), 0, tuning) {
            set.unpack(tuning);
        }
        Some(set)
    }

    /// Quickest if they are in order, either way round.
    pub fn from_members(key: &[u8], members: Vec<Member>, tuning: &Tuning) -> Option<Self> {
        let large = Skiplist::from_members(tuning.hasher, members)?;
        let members = || large.range(0..large.len());
        if !members().all(|member| tuning.sorted_set.allows(large.len(), member.name().len(), 0)) {
            return Some(Self(Entry::boxed(key, Kind::SortedSet, large)));
        }
        let members: Vec<_> =
            members().map(|member| (Element::Bytes(member.name()), member.score())).collect();
        Some(Self::from_sorted(key, &members, tuning))
    }
}

fn parse_score(printed: Element) -> Option<f64> {
    match printed {
        Element::Integer(number) => Some(number as f64),
        Element::Bytes(text) => parse_float(text),
    }
}

/// Replies send a score's bytes as they are, and older servers printed 17 digits.
fn reprint(listpack: Listpack<&[u8]>) -> Option<Listpack> {
    let mut reprinted = Listpack::default();
    for (_, [name, printed]) in listpack.iter().groups() {
        // A score can grow a little, and a listpack has to stay under 4 GiB.
        (reprinted.as_bytes().len() + listpack.as_bytes().len() < 1 << 31).then_some(())?;
        with_element(parse_score(printed)?, |score| reprinted.append([name, score]));
    }
    Some(reprinted)
}
