//! Deleting keys whose time has passed: lazily when a command meets one, and actively by sweeping.

use super::edit::Origin;
use super::{DbIndex, Edit, Event, Keyspace, Reason};
use crate::collections::dict::{Place, Sweep};
use crate::sys::UnixMillis;
use crate::value::{Entry, Kind, Stream};

bitflags::bitflags! {
    /// Reasons not to delete what has expired. Any of them stops the sweep.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Hold: u8 {
        /// Only commands find expired keys.
        const DEBUG_LAZY = 1;
        /// Nothing expires.
        const DEBUG_KEEP = 1 << 1;
        /// Nothing expires: a replayed write stream says for itself when a key went.
        const REPLAY = 1 << 2;
        /// Readers do not see what has expired, but leave it there.
        const PAUSE = 1 << 3;
        /// The same, until the primary says that it has gone.
        const REPLICA = 1 << 4;
    }
}

impl Hold {
    const STOPS_TIME: Self = Self::DEBUG_KEEP.union(Self::REPLAY);
    const STOPS_READERS: Self = Self::PAUSE.union(Self::REPLICA);
}

pub(super) struct State {
    holds: Hold,
    /// No deadline in any database is earlier.
    earliest: UnixMillis,
    /// The database that the sweep has come to.
    hand: DbIndex,
}

impl State {
    pub fn new() -> Self {
        Self { holds: Hold::empty(), earliest: UnixMillis::NEVER, hand: DbIndex(0) }
    }

    #[inline]
    pub fn expect(&mut self, deadline: UnixMillis) {
        self.earliest = self.earliest.min(deadline);
    }
}

impl Keyspace {
    pub fn hold_expiry(&mut self, hold: Hold, is_held: bool) {
        self.expiry.holds.set(hold, is_held);
        self.censored = None;
    }

    /// Whether a read may delete what it finds expired.
    pub(super) fn readers_delete(&self) -> bool {
        !self.expiry.holds.intersects(Hold::STOPS_READERS)
    }

    /// Whether commands come from a write stream, which has settled whatever depended on the clock.
    pub fn is_replaying(&self) -> bool {
        self.expiry.holds.contains(Hold::REPLAY)
    }

    /// Whether something with this deadline has expired. It lives through that very millisecond.
    #[inline]
    pub fn is_past(&self, deadline: UnixMillis) -> bool {
        deadline < self.horizon()
    }

    /// Exactly the deadlines before this are past.
    #[inline]
    pub fn horizon(&self) -> UnixMillis {
        if self.expiry.holds.intersects(Hold::STOPS_TIME) { UnixMillis(i64::MIN) } else { self.now }
    }

    /// Whether a command that sets this deadline should delete instead.
    #[inline]
    pub fn is_too_early(&self, deadline: UnixMillis) -> bool {
        deadline <= self.now && !self.expiry.holds.intersects(Hold::STOPS_TIME)
    }

    #[inline(always)]
    pub(super) fn has_expired(&self, entry: &Entry) -> bool {
        entry.deadline().is_some_and(|deadline| self.is_past(deadline))
    }

    /// When [`Keyspace::sweep`] may next have work.
    pub fn next_sweep(&self) -> UnixMillis {
        if self.expiry.holds.is_empty() { self.expiry.earliest.plus_millis(1) } else { UnixMillis::NEVER }
    }

    /// Deletes at most one expired key, or a few fields of one, within microseconds. False when none is left.
    pub fn sweep(&mut self) -> bool {
        if self.next_sweep() > self.now {
            return false;
        }
        self.within(self.expiry.hand, Self::sweep_selected) || self.move_hand()
    }

    fn sweep_selected(&mut self) -> bool {
        let time = self.now.plus_millis(-1);
        match self.database_mut().keys.sweep(time) {
            Sweep::Due(place) if self.has_expired(&self.database().keys[place]) => {
                self.expire(place);
                self.stats.expired_actively += 1;
            }
            Sweep::Due(place) if self.database().keys[place].kind() == Kind::Stream => {
                self.sweep_producers(place)
            }
            Sweep::Due(place) => self.sweep_fields(place),
            Sweep::Progress => {}
            Sweep::Done => return false,
        }
        true
    }

    /// Forgets some of a stream's idempotent adds. Nobody is told, since a replay does not rely on them.
    fn sweep_producers(&mut self, place: Place) {
        let now = self.now;
        Edit::<Stream>::new(self, b"", place, Origin::Found)
            .adjust(|stream| stream.producers.expire_some(now));
    }

    /// Turns to the database with the earliest deadline, and says whether that has passed.
    fn move_hand(&mut self) -> bool {
        let bounds = self.databases().map(|(index, database)| (database.keys.deadline_bound(), index));
        (self.expiry.earliest, self.expiry.hand) = bounds.min().expect("there is a database");
        self.expiry.earliest < self.now
    }

    #[cold]
    pub(super) fn expire(&mut self, place: Place) {
        let entry = self.database_mut().remove(place);
        self.stats.expired += 1;
        self.record(entry.key(), Event::EXPIRED, 0);
        self.disposal.discard(entry, Reason::Expiry);
    }
}
