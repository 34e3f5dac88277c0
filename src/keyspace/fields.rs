//! Deleting the fields of hashes whose time has passed.
//!
//! A command looks a hash up together with the fields that it names, and those that have expired
//! go before it sees them. The others stay, still counted in the length, until the sweep comes.

use ref_cast::RefCast;

use super::edit::Origin;
use super::{Edit, Event, Keyspace, Touched};
use crate::collections::Key;
use crate::collections::dict::Place;
use crate::value::{Hash, Value, WrongType};

/// How much one sweep does for one hash: a few microseconds' worth, however many fields are due.
const SWEEP_STEPS_MAX: usize = 64;

impl Keyspace {
    /// As [`Keyspace::read`], for a command that will look at the fields `names`.
    #[inline(always)]
    pub fn read_fields<'n>(
        &mut self,
        key: Key,
        names: impl IntoIterator<Item = Key<'n>>,
    ) -> Result<Option<&Hash>, WrongType> {
        let Some(place) = self.locate_for_reading(key) else { return Ok(None) };
        if self.may_have_expired_fields(place) && !self.readers_delete() {
            return self.censor(place, Some(&mut names.into_iter()));
        }
        self.expire_named(key.bytes, place, names).map(|place| self.touch(place).typed()).transpose()
    }

    /// As [`Keyspace::read`], for a command that may look at any field without checking its deadline.
    pub fn read_live_fields(&mut self, key: Key) -> Result<Option<&Hash>, WrongType> {
        let Some(place) = self.locate_for_reading(key) else { return Ok(None) };
        if self.may_have_expired_fields(place) && !self.readers_delete() {
            return self.censor(place, None);
        }
        self.expire_due(key.bytes, place, usize::MAX).map(|place| self.touch(place).typed()).transpose()
    }

    /// A copy of a hash without its expired fields, unless the reader `names` only live ones.
    #[cold]
    fn censor(
        &mut self,
        place: Place,
        names: Option<&mut dyn Iterator<Item = Key>>,
    ) -> Result<Option<&Hash>, WrongType> {
        let (horizon, entry) = (self.horizon(), &self.databases[self.selected.number()].keys[place]);
        let hash = entry.typed::<Hash>()?;
        let has_expired = |name| hash.get(name).is_some_and(|field| !field.outlives(horizon));
        if names.is_some_and(|mut names| !(&mut names).any(has_expired)) {
            return Ok(Some(hash));
        }
        let copy = self.censored.insert(entry.clone());
        Hash::ref_cast_mut(copy).sweep(horizon.plus_millis(-1), usize::MAX, |_| {});
        Ok(Some(Hash::ref_cast(copy)).filter(|hash| !hash.is_empty()))
    }

    /// Deletes those of `names` that have expired, and returns `place` unless that leaves no key there.
    #[inline(always)]
    pub(super) fn expire_named<'n>(
        &mut self,
        key: &[u8],
        place: Place,
        names: impl IntoIterator<Item = Key<'n>>,
    ) -> Option<Place> {
        if !self.may_have_expired_fields(place) {
            return Some(place);
        }
        let horizon = self.horizon();
        self.expire_fields(key, place, |hash, expired| {
            for name in names {
                if hash.get(name).is_some_and(|field| !field.outlives(horizon)) {
                    hash.remove(name);
                    expired.add(name.bytes);
                }
            }
        })
    }

    /// One step of the sweep, for an entry that is due only for its fields.
    pub(super) fn sweep_fields(&mut self, place: Place) {
        let (key, expired_before) = (self.database().keys[place].key().to_vec(), self.stats.expired_fields);
        self.expire_due(&key, place, SWEEP_STEPS_MAX);
        self.stats.expired_fields_actively += self.stats.expired_fields - expired_before;
    }

    fn expire_due(&mut self, key: &[u8], place: Place, steps: usize) -> Option<Place> {
        if !self.may_have_expired_fields(place) {
            return Some(place);
        }
        let time = self.now.plus_millis(-1);
        self.expire_fields(key, place, |hash, expired| hash.sweep(time, steps, |name| expired.add(name)))
    }

    #[inline(always)]
    fn may_have_expired_fields(&self, place: Place) -> bool {
        let hash = self.database().keys[place].typed::<Hash>();
        hash.is_ok_and(|hash| hash.part_deadline().is_some_and(|deadline| self.is_past(deadline)))
    }

    #[cold]
    #[inline(never)]
    fn expire_fields(
        &mut self,
        key: &[u8],
        place: Place,
        remove: impl FnOnce(&mut Hash, &mut Touched),
    ) -> Option<Place> {
        let mut hash = Edit::<Hash>::new(self, key, place, Origin::Found);
        let expired = hash.change_fields(Event::FIELDS_EXPIRED, remove);
        let survives = !hash.is_empty();
        drop(hash);
        self.stats.expired_fields += expired as u64;
        survives.then_some(place)
    }
}
