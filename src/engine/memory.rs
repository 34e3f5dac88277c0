//! Keeping the server within `maxmemory`.

use std::mem;
use std::time::Duration;

use super::screen::Conditions;
use super::{Cause, Context, Core};
use crate::config::MaxmemoryPolicy;
use crate::keyspace::Eviction;
use crate::resp::Reply;
use crate::sys::{self, UnixMillis};

const EVICTIONS_PER_TIME_CHECK: usize = 16;
/// A request with less than this to its name is not worth weighing all clients for.
const SUSPECT_BYTES_MIN: usize = 8 * 1024;

#[derive(Default)]
pub struct MemoryLimit {
    /// The log's buffer is not held against the limit: evicting for its sake would only add to it.
    pub log_bytes: usize,
    /// Nor is what replicas lag by, for the same reason.
    pub replica_bytes: usize,
    /// What the empty server took.
    pub startup_bytes: usize,
    pub is_shared_with_child: bool,
    /// The most that has been in use whenever the server looked.
    pub peak_bytes: usize,
    pub peak_time: UnixMillis,
    /// While chores are working off a large excess, how far they have come. Requests then make room
    /// only for themselves, so that they are not held up.
    interim_limit: usize,
    /// The `maxmemory` that the chore has nothing more to do about.
    settled_limit: Option<usize>,
    /// Clients have been evicted, and hold their buffers until the host closes their connections.
    pub(super) awaits_closings: bool,
    /// Whether the running request began with the server over its limit and nothing to evict.
    pub is_exhausted: bool,
}

impl MemoryLimit {
    pub fn note_peak(&mut self, now: UnixMillis) {
        let used = sys::allocated_bytes();
        if used > self.peak_bytes {
            (self.peak_bytes, self.peak_time) = (used, now);
        }
    }

    pub(super) fn leave_excess_to_chore(&mut self) {
        self.settled_limit = None;
    }
}

enum Room {
    Enough,
    /// More can be evicted, but not now.
    Coming,
    None,
}

impl Core {
    /// What is in use but does not count against the limit.
    #[inline]
    pub fn exempt_bytes(&self) -> usize {
        self.memory.log_bytes + self.memory.replica_bytes + self.stream.buffered_bytes()
    }
}

impl<S> Context<'_, S> {
    /// What counts against the limit. No key should go in the place of what is being freed anyway.
    #[inline]
    pub fn limited_bytes(&self) -> usize {
        sys::lasting_bytes().saturating_sub(self.core.exempt_bytes())
    }

    /// Evicts as needed before a request, and says whether that may use more memory.
    #[inline]
    pub(super) fn make_room(&mut self, reply: &Reply) -> bool {
        // What is set aside for replies in case they are long is no reason to evict or to refuse.
        let spare = reply.capacity() - reply.copied_len();
        let limit = self.core.config.maxmemory.saturating_add(spare).max(self.core.memory.interim_limit);
        let has_room = self.limited_bytes() <= limit || self.find_room(limit, reply.copied_len());
        self.core.memory.is_exhausted = !has_room;
        has_room
    }

    /// Clients that hold more than `maxmemory-clients` go before any key does, at the end of the turn.
    #[inline(never)]
    fn find_room(&mut self, limit: usize, reply_bytes: usize) -> bool {
        let is_suspect = reply_bytes + self.limited_bytes().saturating_sub(limit) >= SUSPECT_BYTES_MIN;
        if self.core.memory.awaits_closings || is_suspect && self.are_clients_too_heavy(reply_bytes) {
            self.core.memory.interim_limit = usize::MAX;
            self.core.memory.leave_excess_to_chore();
            return true;
        }
        !matches!(self.evict_down_to(limit), Room::None)
    }

    /// The chore that works down to a new limit, and goes on with what requests have left. Any other
    /// excess may be just a reply on its way out, so it waits for a request. Returns when to come again.
    pub(super) fn evict_excess(&mut self) -> UnixMillis {
        let (memory, limit) = (&mut self.core.memory, self.core.config.maxmemory);
        memory.note_peak(self.db.now());
        memory.interim_limit = 0;
        let awaits_closings = mem::take(&mut memory.awaits_closings);
        if !self.core.conditions.contains(Conditions::MEMORY_LIMIT) {
            (memory.is_exhausted, memory.settled_limit) = (false, None);
            return UnixMillis::NEVER;
        }
        if awaits_closings {
            return self.db.now();
        }
        if memory.settled_limit.replace(limit) == Some(limit) {
            return UnixMillis::NEVER;
        }
        match self.evict_down_to(limit) {
            Room::Coming => self.db.now(),
            Room::Enough | Room::None => UnixMillis::NEVER,
        }
    }

    fn evict_down_to(&mut self, limit: usize) -> Room {
        let started = self.core.timer.last_reading();
        let room = self.evict_since(started, limit);
        self.note_latency_since("eviction-cycle", started);
        room
    }

    fn evict_since(&mut self, started: sys::Ticks, mut limit: usize) -> Room {
        let (policy, samples) = (self.core.config.maxmemory_policy, self.core.config.maxmemory_samples);
        let mut evictions = 0;
        while self.limited_bytes() > limit {
            if policy == MaxmemoryPolicy::NoEviction
                || self.core.conditions.intersects(Conditions::STOPS_EVICTION)
            {
                return Room::None;
            }
            evictions += 1;
            let is_late = evictions % EVICTIONS_PER_TIME_CHECK == 0 && self.has_evicted_too_long(started);
            if is_late {
                self.core.memory.interim_limit = self.limited_bytes();
                self.core.memory.leave_excess_to_chore();
                return Room::Coming;
            }
            if self.db.evict(policy, samples) == Eviction::Impossible {
                return Room::None;
            }
            if !self.db.journal.is_empty() {
                // News of an eviction can take more than the key did, until it has been sent. Evicting
                // to make up for that would never end.
                let before = self.limited_bytes();
                self.apply_effects(Cause::Server);
                self.finish_unit();
                if let Some(news @ 1..) = self.limited_bytes().checked_sub(before) {
                    limit += news;
                    self.core.memory.interim_limit = limit;
                }
            }
        }
        Room::Enough
    }

    fn has_evicted_too_long(&mut self, started: sys::Ticks) -> bool {
        let allowed = match self.core.config.maxmemory_eviction_tenacity {
            tenacity @ ..=10 => Duration::from_micros(50) * tenacity,
            tenacity @ ..100 => Duration::from_micros(500).mul_f64(1.15f64.powf(f64::from(tenacity - 10))),
            _ => Duration::MAX,
        };
        let elapsed = self.core.timer.read() - started;
        self.core.timer.rate().duration(elapsed) > allowed
    }
}
