//! `WATCH`: knowing whether a key has changed since a client looked at it.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};

use super::ClientId;
use crate::collections::Key;
use crate::keyspace::{Change, Class, DbIndex, Keyspace};

#[derive(Default)]
pub struct Watches {
    watchers: HashMap<DbIndex, HashMap<Box<[u8]>, Watchers>>,
    by_client: HashMap<ClientId, Watchlist>,
}

type Watchers = BTreeMap<ClientId, Seen>;

/// How a key looked when a client began to watch it. One that had expired was absent.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Seen {
    Present,
    Absent,
}

#[derive(Default)]
struct Watchlist {
    keys: Vec<(DbIndex, Box<[u8]>, Seen)>,
    bytes: usize,
    is_touched: bool,
}

impl Watches {
    pub fn client_count(&self) -> usize {
        self.by_client.len()
    }

    pub fn key_count(&self) -> usize {
        self.watchers.values().map(HashMap::len).sum()
    }

    /// How many keys `client` watches.
    pub fn count_for(&self, client: ClientId) -> usize {
        self.by_client.get(&client).map_or(0, |list| list.keys.len())
    }

    pub(super) fn bytes_for(&self, client: ClientId) -> usize {
        self.by_client.get(&client).map_or(0, |list| list.bytes)
    }

    pub(super) fn is_touched(&self, client: ClientId) -> bool {
        self.by_client.get(&client).is_some_and(|list| list.is_touched)
    }

    /// Watches `key` in the selected database.
    pub fn watch(&mut self, client: ClientId, key: Key, keyspace: &Keyspace) {
        let (db, seen) =
            (keyspace.selected(), if keyspace.peek(key).is_some() { Seen::Present } else { Seen::Absent });
        let watchers = self.watchers.entry(db).or_default().entry(key.bytes.into()).or_default();
        if let Entry::Vacant(place) = watchers.entry(client) {
            place.insert(seen);
            let list = self.by_client.entry(client).or_default();
            list.keys.push((db, key.bytes.into(), seen));
            list.bytes += super::roster::registration_bytes(key.bytes);
        }
    }

    /// Whether nothing that `client` watches has changed, or expired unnoticed.
    pub fn is_intact(&self, client: ClientId, keyspace: &Keyspace) -> bool {
        let still_holds =
            |(db, key, seen): &(_, Box<[u8]>, _)| *seen == Seen::Absent || exists(keyspace, *db, key);
        self.by_client.get(&client).is_none_or(|list| !list.is_touched && list.keys.iter().all(still_holds))
    }

    pub fn forget(&mut self, client: ClientId) {
        for (db, key, _) in self.by_client.remove(&client).into_iter().flat_map(|list| list.keys) {
            let keys = self.watchers.get_mut(&db).expect("both sides are kept in step");
            if keys
                .get_mut(&key)
                .is_some_and(|watchers| watchers.remove(&client).is_some() && watchers.is_empty())
            {
                keys.remove(&key);
            }
            if keys.is_empty() {
                self.watchers.remove(&db);
            }
        }
    }

    pub(super) fn note(&mut self, change: Change, keyspace: &Keyspace) {
        let Some(keys) = self.watchers.get(&change.db()) else { return };
        // A key that was absent and still is has not changed, whatever was cleared away.
        let mut touch = |watchers: &Watchers, may_exist: bool| {
            for (client, _) in watchers.iter().filter(|(_, seen)| may_exist || **seen == Seen::Present) {
                self.by_client.entry(*client).or_default().is_touched = true;
            }
        };
        match change {
            Change::Key { key, event, .. } if event.modifies => {
                keys.get(key).into_iter().for_each(|watchers| touch(watchers, event.class != Class::Expired));
            }
            Change::Key { .. } => {}
            Change::Database(db) => {
                keys.iter().for_each(|(key, watchers)| touch(watchers, exists(keyspace, db, key)))
            }
        }
    }
}

fn exists(keyspace: &Keyspace, db: DbIndex, key: &[u8]) -> bool {
    keyspace.peek_in(db, Key::new(key)).is_some()
}
