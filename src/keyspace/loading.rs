//! Adding many keys at once, which is no write.

use super::{DbIndex, Keyspace};
use crate::collections::dict::Item;
use crate::collections::{Dict, Key};
use crate::sys::UnixMillis;
use crate::value::{AccessStamp, Entry};

/// A key from a file or a checkpoint.
pub struct Arrival {
    pub db: DbIndex,
    pub entry: Entry,
    pub access: AccessStamp,
}

impl Keyspace {
    /// Gives an empty database the table for `count` keys at once, which spares it every split.
    pub fn make_room(&mut self, db: DbIndex, count: usize) {
        let keys = &mut self.databases[db.number()].keys;
        if keys.is_empty() {
            *keys = Dict::with_capacity(self.hasher, count);
        }
    }

    /// Adds keys without journalling them. It stops at one that exists already, and returns its name.
    pub fn load(&mut self, arrivals: Vec<Arrival>) -> Result<(), Vec<u8>> {
        let hashes: Vec<_> = arrivals.iter().map(|arrival| self.hasher.hash(arrival.entry.key())).collect();
        for (arrival, &hash) in arrivals.iter().zip(&hashes) {
            self.databases[arrival.db.number()].keys.prefetch_bucket(hash);
        }
        let mut name = Vec::new();
        for (Arrival { db, mut entry, access }, hash) in arrivals.into_iter().zip(hashes) {
            entry.key().clone_into(&mut name);
            let (key, database) = (Key::with_hash(&name, hash), &mut self.databases[db.number()]);
            if database.keys.get(key).is_some() {
                return Err(name);
            }
            entry.set_access(access);
            self.expiry.expect(Item::deadline(&entry).unwrap_or(UnixMillis::NEVER));
            database.insert(key, entry);
        }
        Ok(())
    }
}
