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
    has_moved_part: bool,
}

impl Keyspace {
    /// Deals with one key, or with a few parts of one that has more than `whole_size_max`.
    /// False at the end of the pass.
    pub fn defragment(&mut self, pass: &mut Pass, whole_size_max: usize, mover: &mut Mover) -> bool {
        let Some(database) = self.databases.get_mut(pass.database) else { return false };
        let Some(entry) = database.keys.next_to_compact(&mut pass.slot, mover) else {
            *pass = Pass { database: pass.database + 1, ..Pass::default() };
            return true;
        };
        let moved = mover.moved;
        let progress = entry.compact(pass.within_value, whole_size_max, mover);
        pass.has_moved_part |= mover.moved > moved;
        if let Some(progress) = progress {
            pass.within_value = progress;
        } else {
            *if pass.has_moved_part { &mut self.stats.moved_keys } else { &mut self.stats.kept_keys } += 1;
            *pass = Pass { database: pass.database, slot: pass.slot + 1, ..Pass::default() };
        }
        true
    }
}
