//! Putting the contents of an RDB file into a keyspace. It needs no engine, so any thread can do it.

use std::io::BufRead;
use std::time::Duration;

use super::{Fields, LoadStats};
use crate::keyspace::{Arrival, Keyspace};
use crate::rdb;
use crate::resp::quote;

/// Enough for their cache misses to overlap.
pub const KEYS_PER_GROUP: usize = 32;
/// A file may have any number of fields, of which only a few are of use.
const FIELDS_MAX: usize = 64;

/// Which keys go into the keyspace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    All,
    /// Those that have not expired. But if replicas may resume from the file, they must hear of
    /// each expiry, so that is left to the sweep.
    Live,
    /// The file is only checked.
    None,
}

/// What has been found besides the keys.
#[derive(Default)]
pub struct Contents {
    pub fields: Fields,
    /// The source of each library.
    pub functions: Vec<Vec<u8>>,
    pub stats: LoadStats,
    /// How many more keys to make room for on a file's word, so that a false count costs little.
    pub(super) credible_keys: u64,
}

impl Contents {
    /// Loads a few keys, or one and a pause of `delay`. Says whether the file has more.
    pub(super) fn load_group(
        &mut self,
        reader: &mut rdb::Reader<impl BufRead>,
        keyspace: &mut Keyspace,
        keep: Keep,
        delay: Duration,
    ) -> Result<bool, String> {
        let (mut group, mut has_more) = (Vec::with_capacity(KEYS_PER_GROUP), true);
        for _ in 0..if delay.is_zero() { KEYS_PER_GROUP } else { 1 } {
            match reader.next_item().map_err(|error| error.cause.to_string())? {
                None => has_more = false,
                Some(rdb::Item::Aux { .. }) if self.fields.len() == FIELDS_MAX => {}
                Some(rdb::Item::Aux { name, value }) => {
                    self.fields.push((name.escape_ascii().to_string(), value))
                }
                Some(rdb::Item::Function(source)) => self.functions.push(source),
                Some(rdb::Item::Key { db, entry, idle, frequency }) => {
                    let has_expired = keep == Keep::Live
                        && entry.deadline().is_some_and(|deadline| deadline < keyspace.now());
                    *if has_expired { &mut self.stats.keys_expired } else { &mut self.stats.keys_loaded } +=
                        1;
                    if has_expired && !self.fields.iter().any(|(name, _)| name == "repl-id") {
                        continue;
                    }
                    let index = i64::try_from(db).ok().and_then(|db| keyspace.index(db));
                    let db = index.ok_or_else(|| {
                        format!("The file has database {db}, so 'databases' must be higher")
                    })?;
                    if keep == Keep::None {
                        continue;
                    }
                    if let Some(claim) = reader.take_size_hint() {
                        let count = claim.min(self.credible_keys);
                        self.credible_keys -= count;
                        keyspace.make_room(db, count as usize);
                    }
                    group.push(Arrival { db, access: keyspace.usage.stamp_for(idle, frequency), entry });
                }
            }
        }
        keyspace.load(group).map_err(|key| format!("The key {} comes twice", quote(&key)))?;
        std::thread::sleep(delay);
        Ok(has_more)
    }
}
