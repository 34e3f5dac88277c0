//! Intersections, unions and differences. A result is a new set under `key`.

use std::cmp::Reverse;
use std::ptr;

use super::{LISTPACK, Set, Table, View};
use crate::collections::{Blob, Digits, Element, Key, listpack, sifted};
use crate::value::{Entry, Tuning, Typed};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    InAll,
    InNone,
}

impl Set {
    /// The members that all of `sets` have, found by looking up those of the smallest.
    pub fn common_members(mut sets: Vec<&Self>) -> impl Iterator<Item = Element<'_>> {
        sets.sort_by_key(|set| set.len());
        let smallest = (!sets.is_empty()).then(|| sets.remove(0));
        smallest.map(|smallest| smallest.members_that_are(Presence::InAll, sets)).into_iter().flatten()
    }

    fn members_that_are<'a>(
        &'a self,
        wanted: Presence,
        others: Vec<&Self>,
    ) -> impl Iterator<Item = Element<'a>> {
        let members = self.iter().map(|member| (member, ()));
        let kept = sifted(members, others, move |group, other| {
            other.sift(group, |(), is_there| is_there == (wanted == Presence::InAll));
        });
        kept.map(|(member, ())| member)
    }

    pub fn intersection(key: &[u8], sets: Vec<&Self>, tuning: &Tuning) -> Self {
        let (members, mut result) = (Self::common_members(sets).collect::<Vec<_>>(), Self::new(key));
        if members.len() > tuning.intset_entries || members.iter().any(|member| member.integer().is_none()) {
            result.0.set_packed(LISTPACK, &listpack::EMPTY);
        }
        result.filled(members, tuning)
    }

    pub fn union(key: &[u8], sets: &[&Self], tuning: &Tuning) -> Self {
        let largest = sets.iter().copied().max_by_key(|set| set.len());
        // Copying a table hashes nothing.
        let (start, copied) = match largest.map(Self::view) {
            Some(View::Table(table)) if needs_table(table.len(), tuning) => {
                (Self(Entry::boxed(key, Self::KIND, table.clone())), largest)
            }
            _ => (Self::new(key), None),
        };
        let others = sets.iter().filter(|&&set| copied.is_none_or(|copied| !ptr::eq(copied, set)));
        start.extended(others.flat_map(|set| set.iter()), tuning)
    }

    /// The members of this set that none of `others` has.
    pub fn difference(&self, key: &[u8], mut others: Vec<&Self>, tuning: &Tuning) -> Self {
        // A member's search ends at the first set that has it: halfway, as a guess.
        let lookups = self.len().saturating_mul(1 + others.len()) / 2;
        let edits = self.len() + others.iter().map(|set| set.len()).sum::<usize>();
        if lookups <= edits {
            others.sort_by_key(|set| Reverse(set.len()));
            let own = self.members_that_are(Presence::InNone, others);
            return Self::new(key).filled(own.collect(), tuning);
        }
        let mut result = Self::union(key, &[self], tuning);
        for member in others.iter().flat_map(|set| set.iter()) {
            result.remove(Key::new(member.text(&mut Digits::new())));
        }
        result
    }

    /// Puts distinct `members` into an empty set.
    fn filled(mut self, members: Vec<Element>, tuning: &Tuning) -> Self {
        if !needs_table(members.len(), tuning) {
            return self.extended(members, tuning);
        }
        let blobs = members.into_iter().map(|member| Blob::new(&[member.text(&mut Digits::new())]));
        self.0.set_large(Table::from_items(tuning.hasher, blobs).expect("the members are distinct"));
        self
    }

    fn extended<'a>(mut self, members: impl IntoIterator<Item = Element<'a>>, tuning: &Tuning) -> Self {
        for member in members {
            self.insert(Key::new(member.text(&mut Digits::new())), tuning);
        }
        self
    }
}

/// Whether no small encoding holds so many members, whatever they are.
fn needs_table(len: usize, tuning: &Tuning) -> bool {
    len > tuning.intset_entries.max(tuning.set.entries)
}
