//! One pass over all keys, moving each block that lies in a mostly empty slab.

use super::Keyspace;
use crate::collections::footprint::Progress;
use crate::sys::Mover;

/// How far a pass has come. Keys that move meanwhile may be missed, until the next pass.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pass {
    database: usize,
    slot: usize,
    within_value: Progress,
}

impl Keyspace {
    /// Deals with one key, or with a few parts of one that has more than `whole_size_max`.
    /// False at the end of the pass.
    pub fn defragment(&mut self, pass: &mut Pass, whole_size_max: usize, mover: &mut Mover) -> bool {
        let Some(database) = self.databases.get_mut(pass.database) else { return false };
        match database.keys.next_from(&mut pass.slot) {
            None => *pass = Pass { database: pass.database + 1, ..Pass::default() },
            Some(entry) => match entry.compact(pass.within_value, whole_size_max, mover) {
                Some(progress) => pass.within_value = progress,
                None => (pass.slot, pass.within_value) = (pass.slot + 1, Progress::default()),
            },
        }
        true
    }
}
