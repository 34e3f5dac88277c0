//! Making a hash of what a snapshot holds. Nothing is trusted: `None` means that it is not a hash.

use super::{Hash, Layout, Lifetime, PAIRS, Record, TRIPLES, Table};
use crate::collections::{Digits, Element, Key, Listpack};
use crate::value::{Entry, Kind, Tuning, Typed};

impl Hash {
    pub fn from_listpack(
        key: &[u8],
        listpack: Listpack<&[u8]>,
        layout: Layout,
        tuning: &Tuning,
    ) -> Option<Self> {
        let form = match layout {
            Layout::Pairs => listpack.has_distinct_groups::<2>().then_some(PAIRS),
            Layout::Triples => {
                (listpack.has_distinct_groups::<3>() && is_by_deadline(listpack)).then_some(TRIPLES)
            }
        };
        let mut hash = Self(Entry::packed(key, None, Kind::Hash, form?, listpack.as_bytes()));
        if !tuning.hash.allows(hash.len(), 0, listpack.as_bytes().len()) {
            hash.convert_to_table(tuning);
        }
        Some(hash)
    }

    pub fn from_records(key: &[u8], records: Vec<Record>, tuning: &Tuning) -> Option<Self> {
        if records.len() > tuning.hash.entries {
            return Some(Self(Entry::boxed(key, Kind::Hash, Table::from_records(tuning.hasher, records)?)));
        }
        let (mut hash, mut name, mut value) = (Self::new(key), Digits::new(), Digits::new());
        let is_distinct = records.iter().map(Record::field).all(|field| {
            let lifetime = Lifetime::until(field.deadline);
            hash.set(Key::new(field.name.text(&mut name)), field.value.text(&mut value), lifetime, tuning)
        });
        is_distinct.then_some(hash)
    }
}

/// Whether the deadlines are all possible, and ascend up to the fields that have none.
fn is_by_deadline(triples: Listpack<&[u8]>) -> bool {
    let mut ranks = triples.iter().groups().map(|(_, [_, _, deadline])| match deadline {
        Element::Integer(0) => Some(i64::MAX),
        Element::Integer(millis) if (1..=Hash::DEADLINE_MAX.0).contains(&millis) => Some(millis),
        _ => None,
    });
    ranks.try_fold(0, |previous, rank| rank.filter(|&rank| rank >= previous)).is_some()
}
