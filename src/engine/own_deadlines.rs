//! Expiring what clients have written to a replica. Its primary does not know of those keys, and
//! the sweep must leave the primary's alone.

use std::collections::{BTreeSet, HashMap};

use super::{Cause, Conditions, Context};
use crate::collections::Key;
use crate::keyspace::{Change, DbIndex, Keyspace};
use crate::sys::UnixMillis;

const KEYS_PER_STEP: usize = 256;

type Name = (DbIndex, Box<[u8]>);

#[derive(Default)]
pub struct OwnDeadlines {
    by_name: HashMap<Name, UnixMillis>,
    by_time: BTreeSet<(UnixMillis, Name)>,
}

impl OwnDeadlines {
    pub(super) fn note(&mut self, change: Change, keyspace: &Keyspace) {
        let Change::Key { db, key, event, .. } = change else {
            return self.forget_replaced(change.db(), keyspace);
        };
        if keyspace.is_replaying() || !event.modifies {
            return;
        }
        let name = (db, key.into());
        if let Some(old) = self.by_name.remove(&name) {
            self.by_time.remove(&(old, name.clone()));
        }
        if let Some(deadline) = keyspace.peek_in(db, Key::new(key)).and_then(|entry| entry.deadline()) {
            self.by_name.insert(name.clone(), deadline);
            self.by_time.insert((deadline, name));
        }
    }

    /// After a flush or a full sync, far deadlines would keep their names for long.
    fn forget_replaced(&mut self, db: DbIndex, keyspace: &Keyspace) {
        let is_gone =
            |name: &Name, _: &mut _| name.0 == db && keyspace.peek_in(db, Key::new(&name.1)).is_none();
        for (name, deadline) in self.by_name.extract_if(is_gone) {
            self.by_time.remove(&(deadline, name));
        }
    }
}

impl<S> Context<'_, S> {
    /// Deletes some of those that are due, and returns when there will be more.
    pub(super) fn expire_own_keys(&mut self) -> UnixMillis {
        for _ in 0..KEYS_PER_STEP {
            let own = &mut self.core.own_deadlines;
            match own.by_time.first() {
                Some((deadline, _)) if *deadline >= self.db.now() => return deadline.plus_millis(1),
                Some(_) if !self.core.conditions.contains(Conditions::PAUSED) => {}
                _ => return UnixMillis::NEVER,
            }
            let (deadline, name) = own.by_time.pop_first().expect("it has just been seen");
            own.by_name.remove(&name);
            self.db.within(name.0, |db| {
                let key = Key::new(&name.1);
                // The primary may have replaced it since. Looking a key up for writing expires it.
                if db.database().keys().get(key).is_some_and(|entry| entry.deadline() == Some(deadline)) {
                    db.slot(key);
                }
            });
            self.apply_effects(Cause::Server);
            self.finish_unit();
        }
        self.db.now()
    }
}
