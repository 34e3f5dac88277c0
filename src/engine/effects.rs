//! What follows from a command: everyone who listens is told what the journal holds.

use super::client::Modes;
use super::command::{Flag, Listed};
use super::{ClientId, Context, Transaction, messaging};
use crate::keyspace::{Change, Class, Listener};

/// How many keys the tracking table gives up at a time when it is over its limit.
pub const INVALIDATIONS_PER_STEP: usize = 100;

/// Who made the changes in the journal.
#[derive(Clone, Copy)]
pub enum Cause<'a> {
    /// The server itself, as when keys expire.
    Server,
    /// `write` is the command, if it changed data.
    Command { client: ClientId, write: Option<&'a [&'a [u8]]> },
}

impl<S> Context<'_, S> {
    #[inline(never)]
    pub fn apply_effects(&mut self, cause: Cause) {
        let (core, listeners) = (&mut *self.core, self.db.journal.listeners());
        let (writer, write) = match cause {
            Cause::Server => (None, None),
            Cause::Command { client, write } => (Some(client), write),
        };
        let mut is_flush_told = false;
        for change in self.db.journal.changes() {
            core.stream.note(change);
            core.blocked.note(change);
            if listeners.contains(Listener::OWN_DEADLINES) {
                core.own_deadlines.note(change, self.db);
            }
            if listeners.contains(Listener::WATCHERS) {
                core.watches.note(change, self.db);
            }
            if listeners.contains(Listener::TRACKERS) {
                match change {
                    Change::Key { key, event, .. } if event.modifies => {
                        core.tracking.invalidate(
                            key,
                            writer.filter(|_| !matches!(event.class, Class::Expired | Class::Evicted)),
                            &mut core.clients,
                        );
                    }
                    Change::Database(_) if !std::mem::replace(&mut is_flush_told, true) => {
                        core.tracking.invalidate_all(&mut core.clients);
                    }
                    _ => {}
                }
            }
            if listeners.contains(Listener::SUBSCRIBERS) {
                messaging::announce(
                    change,
                    core.config.notify_keyspace_events,
                    &mut core.pubsub,
                    &mut core.clients,
                );
            }
        }
        let declared = write.and_then(|args| self.table.as_declared(args));
        core.stream.finish_command(self.db.selected(), declared.as_deref().or(write));
        if let Some(client) = writer.filter(|_| core.stream.unit_is_open()) {
            core.clients[client].last_write = core.stream.end();
        }
        self.db.journal.clear();
    }

    /// Remembers the keys that a tracked client has just read.
    #[inline(never)]
    pub(super) fn note_reads(&mut self, client: ClientId, listed: &Listed<S>, args: &[&[u8]]) {
        let core = &mut *self.core;
        // A script's own keys do not count, since the commands that it runs name the ones it reads.
        if listed.flags.contains(Flag::ReadOnly)
            && !listed.flags.contains(Flag::NoScript)
            && core.tracking.follows_reads_of(client)
        {
            for (index, _) in listed.command.find_keys(args).unwrap_or_default() {
                core.tracking.remember(args[index], core.clients[client].serial, &core.clients);
            }
            let keys_max = core.config.tracking_table_max_keys;
            core.tracking.shrink(
                keys_max,
                args.len().max(INVALIDATIONS_PER_STEP),
                &mut core.rng,
                &mut core.clients,
            );
        }
    }

    /// Switches the journal's listeners on and off to suit the features that are now in use.
    pub fn update_listeners(&mut self, client: ClientId) {
        let (core, journal) = (&mut *self.core, &mut self.db.journal);
        journal.set_listening(Listener::WATCHERS, core.watches.client_count() > 0);
        journal.set_listening(Listener::TRACKERS, core.tracking.is_in_use());
        let announces = !core.config.notify_keyspace_events.is_empty() && core.pubsub.has_listeners();
        journal.set_listening(Listener::SUBSCRIBERS, announces);
        let modes = &mut core.clients[client].modes;
        modes.set(Modes::SUBSCRIBED, core.pubsub.is_subscriber(client));
        modes.set(Modes::TRACKED, core.tracking.tracker(client).is_some());
    }

    /// Takes a client out of its transaction, if it is in one, and ends its watches.
    pub fn end_transaction(&mut self, client: ClientId) -> Option<Box<Transaction>> {
        if self.db.journal.listeners().contains(Listener::WATCHERS) {
            self.core.watches.forget(client);
            self.update_listeners(client);
        }
        self.core.clients[client].take_transaction()
    }

    /// Ends all that a client has going on, but for the request that it may be blocked in.
    pub fn clear_modes(&mut self, client: ClientId) {
        self.end_transaction(client);
        self.core.pubsub.unsubscribe_from_all(client);
        self.core.tracking.stop(client);
        self.core.set_monitoring(client, false);
        self.update_listeners(client);
    }
}
