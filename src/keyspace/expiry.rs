//! Deleting keys whose time has passed: lazily when a command meets one, and actively by sweeping.

use super::{DbIndex, Event, Keyspace};
use crate::collections::dict::{Place, Sweep};
use crate::sys::UnixMillis;
use crate::value::Entry;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    Active,
    /// Only commands find expired keys.
    LazyOnly,
    /// Nothing expires. A replayed write stream says for itself when a key went.
    Suspended,
}

pub(super) struct State {
    mode: Expiry,
    /// No deadline in any database is earlier.
    earliest: UnixMillis,
    /// The database that the sweep has come to.
    hand: DbIndex,
}

impl State {
    pub fn new() -> Self {
        Self { mode: Expiry::Active, earliest: UnixMillis::NEVER, hand: DbIndex(0) }
    }

    #[inline]
    pub fn expect(&mut self, deadline: UnixMillis) {
        self.earliest = self.earliest.min(deadline);
    }
}

impl Keyspace {
    pub fn set_expiry(&mut self, mode: Expiry) {
        self.expiry.mode = mode;
    }

    /// Whether commands come from a write stream, which has settled whatever depended on the clock.
    pub fn is_replaying(&self) -> bool {
        self.expiry.mode == Expiry::Suspended
    }

    /// Whether something with this deadline has expired. It lives through that very millisecond.
    #[inline]
    pub fn is_past(&self, deadline: UnixMillis) -> bool {
        deadline < self.now && self.expiry.mode != Expiry::Suspended
    }

    /// Exactly the deadlines before this are past.
    #[inline]
    pub fn horizon(&self) -> UnixMillis {
        if self.expiry.mode == Expiry::Suspended { UnixMillis(i64::MIN) } else { self.now }
    }

    /// Whether a command that sets this deadline should delete instead.
    #[inline]
    pub fn is_too_early(&self, deadline: UnixMillis) -> bool {
        deadline <= self.now && self.expiry.mode != Expiry::Suspended
    }

    #[inline(always)]
    pub(super) fn has_expired(&self, entry: &Entry) -> bool {
        entry.deadline().is_some_and(|deadline| self.is_past(deadline))
    }

    /// When [`Keyspace::sweep`] may next have work.
    pub fn next_sweep(&self) -> UnixMillis {
        match self.expiry.mode {
            Expiry::Active => self.expiry.earliest.plus_millis(1),
            Expiry::LazyOnly | Expiry::Suspended => UnixMillis::NEVER,
        }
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
            Sweep::Due(place) => self.sweep_fields(place),
            Sweep::Progress => {}
            Sweep::Done => return false,
        }
        true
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
    }
}
