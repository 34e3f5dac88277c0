//! Deleting a key on behalf of a command that a replay is not to repeat.

use crate::collections::Key;
use crate::commands::Call;

/// The write stream gets a plain `DEL`. Returns whether there was a key.
#[inline]
pub fn delete_as_del(call: &mut Call, key: Key) -> bool {
    let is_deleted = call.db.slot(key).delete();
    if is_deleted {
        call.core.stream.rewrite(|command| command.arg("DEL").arg(key.bytes));
    }
    is_deleted
}

/// Stands in for a write whose deadline has passed already: the key goes, and counts as expired.
#[cold]
pub fn expire_at_once(call: &mut Call, key: Key) {
    call.db.stats.expired += 1;
    delete_as_del(call, key);
}
