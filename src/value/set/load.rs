//! Making a set of what a snapshot holds. Nothing is trusted: `None` means that a member repeats.

use super::{INTEGERS, INTSET_ENTRIES_MAX, LISTPACK, Set, Table};
use crate::collections::{Blob, Intset, Key, Listpack};
use crate::value::{Entry, Kind, Tuning, Typed};

impl Set {
    pub fn from_intset(key: &[u8], intset: Intset<&[u8]>, tuning: &Tuning) -> Self {
        let mut set = Self(Entry::packed(key, None, Kind::Set, INTEGERS, intset.as_bytes()));
        if intset.len() > tuning.intset_entries.min(INTSET_ENTRIES_MAX) {
            set.convert_to_table(tuning);
        }
        set
    }

    pub fn from_listpack(key: &[u8], listpack: Listpack<&[u8]>, tuning: &Tuning) -> Option<Self> {
        listpack.has_distinct_groups::<1>().then(|| {
            let mut set = Self(Entry::packed(key, None, Kind::Set, LISTPACK, listpack.as_bytes()));
            if !tuning.set.allows(listpack.len(), 0, listpack.as_bytes().len()) {
                set.convert_to_table(tuning);
            }
            set
        })
    }

    pub fn from_members(key: &[u8], members: Vec<Blob>, tuning: &Tuning) -> Option<Self> {
        if members.len() > tuning.intset_entries {
            return Some(Self(Entry::boxed(
                key,
                Kind::Set,
                Table::from_items(tuning.hasher, members.into_iter())?,
            )));
        }
        let mut set = Self::new(key);
        members.iter().all(|member| set.insert(Key::new(member), tuning)).then_some(set)
    }

    pub fn is_intset(&self) -> bool {
        !self.0.is_boxed() && self.0.form() == INTEGERS
    }
}
