//! The chores that close connections: of clients that are idle, that do not read, or that hold too much.

use std::time::Duration;

use super::client::State;
use super::{ClientId, Context, Habits, Modes};
use crate::config::MemoryShare;
use crate::sys::{Ticks, UnixMillis};

const ROUND_PAUSE_MILLIS: i64 = 500;
/// Buffers on I/O threads grow without waking this one.
const WEIGHING_PAUSE_MILLIS: i64 = 20;
/// Weighing visits every client, so with many of them it rests this many times as long as it took.
const WEIGHING_REST_FACTOR: u32 = 10;
const MANY_CLIENTS: usize = 64;
/// As in Redis, so that a tiny limit does not lock out the operator who would raise it.
const CLIENT_MEMORY_LIMIT_MIN: usize = 128 * 1024;
/// Replication has its own time-outs and limits.
const REPLICATING: Modes = Modes::REPLICA.union(Modes::PRIMARY);

#[derive(Default)]
pub struct Patrol {
    next_round: UnixMillis,
    next_weighing: Ticks,
}

impl<S> Context<'_, S> {
    /// Returns when to come again.
    pub(super) fn patrol(&mut self) -> UnixMillis {
        self.make_round().min(self.weigh_clients())
    }

    fn make_round(&mut self) -> UnixMillis {
        let (core, now) = (&mut *self.core, self.db.now());
        let limits = &core.config.client_output_buffer_limit;
        let has_soft_limit =
            limits.normal.soft > 0 || limits.pubsub.soft > 0 && core.pubsub.client_count() > 0;
        if core.schedule.is_paused || core.clients.count() == 0 || core.config.timeout == 0 && !has_soft_limit
        {
            return UnixMillis::NEVER;
        }
        // A clock that was set back must not put it off.
        let next = now.plus_millis(ROUND_PAUSE_MILLIS);
        if !(now.plus_millis(1)..=next).contains(&core.patrol.next_round) {
            core.patrol.next_round = next;
            self.look_in_on_all();
        }
        self.core.patrol.next_round
    }

    pub(super) fn look_in_on_all(&mut self) {
        let clients = Vec::from_iter(self.core.clients.iter().map(|(id, _)| id));
        clients.into_iter().for_each(|client| self.look_in_on(client, self.db.now()));
    }

    fn look_in_on(&mut self, id: ClientId, now: UnixMillis) {
        let (vitals, timeout) = (self.host.vitals(id), Duration::from_secs(self.core.config.timeout));
        if vitals.unsent_bytes > 0 {
            // Each delivery, even of nothing, is held against the output limits.
            self.core.clients.schedule_delivery(id);
        }
        let client = &mut self.core.clients[id];
        let traffic = vitals.bytes_in + vitals.bytes_out;
        let has_moved = std::mem::replace(&mut client.traffic_at_last_round, traffic) != traffic;
        // A long request or reply is on its way, however slowly.
        if has_moved && vitals.input_bytes + vitals.unsent_bytes > 0 {
            client.last_active = now;
        }
        let may_be_silent = matches!(client.state, State::Waiting | State::CatchingUp)
            || client.modes.intersects(Modes::SUBSCRIBED | Modes::MONITORING | REPLICATING);
        if !timeout.is_zero() && !may_be_silent && now.since(client.last_active) > timeout {
            self.core.log.verbose(format_args!("Closing idle client {}", self.core.clients[id].peer));
            self.expel(id);
        }
    }

    /// For a client whose requests are about to run, since they will be gone by the next weighing.
    #[inline]
    pub(super) fn weigh_requests(&mut self, client: ClientId) {
        if self.client_memory_limit().is_some_and(|limit| self.host.vitals(client).input_capacity > limit) {
            self.enforce_client_memory(None);
        }
    }

    #[inline]
    fn client_memory_limit(&self) -> Option<usize> {
        let limit = match self.core.config.maxmemory_clients {
            MemoryShare::Bytes(bytes) => bytes,
            MemoryShare::Percent(percent) => self.core.config.maxmemory / 100 * usize::from(percent),
        };
        (limit > 0).then(|| limit.max(CLIENT_MEMORY_LIMIT_MIN))
    }

    fn weigh_clients(&mut self) -> UnixMillis {
        if self.core.clients.count() == 0 || self.client_memory_limit().is_none() {
            return UnixMillis::NEVER;
        }
        if self.are_clients_too_heavy(0) {
            self.enforce_client_memory(None);
        }
        self.db.now().plus_millis(WEIGHING_PAUSE_MILLIS)
    }

    /// Whether a connection is to be closed, counting the `lent_bytes` of a reply that is being written.
    /// False while weighing rests.
    pub(super) fn are_clients_too_heavy(&mut self, lent_bytes: usize) -> bool {
        let Some(limit) = self.client_memory_limit() else { return false };
        let started = self.core.timer.read();
        if self.core.clients.count() >= MANY_CLIENTS && started < self.core.patrol.next_weighing {
            return false;
        }
        let total = lent_bytes + self.weights().map(|(bytes, _)| bytes).sum::<usize>();
        if total > limit && self.weights().any(|(_, id)| self.may_evict(id)) {
            return true;
        }
        self.core.patrol.next_weighing = started;
        self.core.patrol.next_weighing += (self.core.timer.read() - started) * WEIGHING_REST_FACTOR;
        false
    }

    fn weights(&self) -> impl Iterator<Item = (usize, ClientId)> {
        let clients = self.core.clients.iter();
        let counted = clients
            .filter(|(_, client)| !client.is_as_good_as_gone() && !client.modes.intersects(REPLICATING));
        counted.map(|(id, _)| (self.core.footprint_of(id, self.host), id))
    }

    fn may_evict(&self, client: ClientId) -> bool {
        !self.core.clients[client].habits.contains(Habits::NO_EVICT)
    }

    /// Closes the heaviest connections, but not that of `caller`, until the rest are within `maxmemory-clients`.
    pub fn enforce_client_memory(&mut self, caller: Option<ClientId>) {
        let Some(limit) = self.client_memory_limit().filter(|_| !self.core.is_mid_command()) else { return };
        let mut weights = Vec::from_iter(self.weights());
        let mut total: usize = weights.iter().map(|(bytes, _)| bytes).sum();
        weights.retain(|&(_, id)| Some(id) != caller && self.may_evict(id));
        weights.sort_unstable();
        while total > limit
            && let Some((bytes, id)) = weights.pop()
        {
            self.core.log.notice(format_args!("Evicting client: {}", self.describe_client(id)));
            self.core.stats.evicted_clients += 1;
            self.core.memory.awaits_closings = true;
            self.expel(id);
            total -= bytes;
        }
    }
}
