//! Writing to a key as a whole.

use super::database::Profile;
use super::edit::{Edit, Origin};
use super::{DbIndex, Event, Intent, Keyspace, Reason};
use crate::collections::Key;
use crate::collections::dict::{Item, Place};
use crate::sys::UnixMillis;
use crate::value::string::Source;
use crate::value::{AccessStamp, Entry, Kind, Str, Typed, Value, WrongType};

const OWN_KEY: &str = "a value is stored under its own key";

/// The place of a key in the selected database, whether or not the key exists.
pub struct Slot<'a> {
    keyspace: &'a mut Keyspace,
    key: Key<'a>,
    place: Option<Place>,
}

impl<'a> Slot<'a> {
    #[inline(always)]
    pub(super) fn new(keyspace: &'a mut Keyspace, key: Key<'a>) -> Self {
        let key = keyspace.hasher.hashed(key);
        Self { place: keyspace.locate(key, Intent::Write), keyspace, key }
    }

    #[inline]
    pub fn exists(&self) -> bool {
        self.place.is_some()
    }

    #[inline]
    pub fn entry(&self) -> Option<&Entry> {
        self.place.map(|place| &self.keyspace.database().keys[place])
    }

    #[inline]
    pub fn get<T: Typed>(&self) -> Result<Option<&T>, WrongType> {
        self.entry().map(Entry::typed).transpose()
    }

    #[inline]
    pub fn deadline(&self) -> Option<UnixMillis> {
        self.entry().and_then(Entry::deadline)
    }

    /// Deletes those of the hash fields `names` that have expired, and the key if they were its last.
    #[inline(always)]
    pub fn without_expired<'n>(mut self, names: impl IntoIterator<Item = Key<'n>>) -> Self {
        self.place = self.place.and_then(|place| self.keyspace.expire_named(self.key.bytes, place, names));
        self
    }

    #[inline(always)]
    pub fn edit<T: Typed>(self) -> Result<Option<Edit<'a, T>>, WrongType> {
        let Some(place) = self.place else { return Ok(None) };
        self.keyspace.touch(place).typed::<T>()?;
        Ok(Some(Edit::new(self.keyspace, self.key.bytes, place, Origin::Found)))
    }

    #[inline(always)]
    pub fn edit_or_create<T: Typed>(mut self) -> Result<Edit<'a, T>, WrongType> {
        let (place, origin) = match self.place {
            Some(place) => (place, Origin::Found),
            None => (self.insert(T::new(self.key.bytes).into()), Origin::Created),
        };
        if origin == Origin::Found {
            self.keyspace.touch(place).typed::<T>()?;
        }
        Ok(Edit::new(self.keyspace, self.key.bytes, place, origin))
    }

    /// Makes the key hold a string, whatever it held before.
    #[inline(always)]
    pub fn set_string(&mut self, value: Source, deadline: Option<UnixMillis>, event: Event) {
        let key = self.key.bytes;
        match self.place {
            Some(place) => self.overwrite(place, |entry| Str::overwrite(entry, key, value, deadline)),
            None => self.create(Str::with(key, value, deadline).into()),
        }
        self.keyspace.record(key, event, 1);
    }

    /// Puts `value`, which was made under this key, in the place of whatever is there, deadline
    /// and all. An empty collection deletes the key instead.
    pub fn store(&mut self, value: impl Into<Entry>, event: Event) {
        let new: Entry = value.into();
        assert!(new.key() == self.key.bytes, "{OWN_KEY}");
        if new.is_vacant() {
            self.delete();
            return;
        }
        match self.place {
            Some(place) => self.overwrite(place, |entry| Some(std::mem::replace(entry, new))),
            None => self.create(new),
        }
        self.keyspace.record(self.key.bytes, event, 1);
    }

    /// As `store`, for an entry that comes from elsewhere. Redis tells of that in its own order:
    /// the key is new, `departure` happens to the other, `event` to this, and only then is it overwritten.
    pub fn receive(&mut self, entry: Entry, departure: Option<(DbIndex, &[u8], Event)>, event: Event) {
        assert!(entry.key() == self.key.bytes, "{OWN_KEY}");
        let old = self.take(Event::SILENT);
        let changes_kind = old.as_ref().is_some_and(|old| old.kind() != entry.kind());
        self.create(entry);
        if let Some((db, key, event)) = departure {
            self.keyspace.journal.record(db, key, event, 0);
        }
        self.keyspace.record(self.key.bytes, event, 1);
        if let Some(old) = old {
            self.keyspace.disposal.discard(old, Reason::Replacement);
            self.announce_overwriting(changes_kind);
        }
    }

    /// Counts the lookup as a hit or a miss, which those of writes usually are not.
    pub fn counted_as_read(self) -> Self {
        self.keyspace.count_read(self.key, self.exists());
        self
    }

    /// Removes the key and hands over its entry.
    #[inline]
    pub fn take(&mut self, event: Event) -> Option<Entry> {
        let entry = self.keyspace.database_mut().remove(self.place.take()?);
        self.keyspace.record(self.key.bytes, event, 1);
        Some(entry)
    }

    /// Returns whether there was a key to delete.
    #[inline]
    pub fn delete(&mut self) -> bool {
        self.delete_for(Reason::Replacement)
    }

    /// As `delete`, for commands that have their own say in how the value is freed.
    #[inline]
    pub fn delete_for(&mut self, reason: Reason) -> bool {
        self.take(Event::DEL).map(|entry| self.keyspace.disposal.discard(entry, reason)).is_some()
    }

    /// Gives the key a history of use from elsewhere.
    pub fn set_access(&mut self, stamp: AccessStamp) {
        if let Some(place) = self.place {
            self.keyspace.database_mut().keys[place].set_access(stamp);
        }
    }

    /// Gives an existing key a deadline, or takes it away.
    pub fn set_deadline(&mut self, deadline: Option<UnixMillis>) {
        if let Some(place) = self.place {
            self.keyspace.update(place, |entry| entry.set_deadline(deadline));
            self.keyspace.record(
                self.key.bytes,
                if deadline.is_some() { Event::EXPIRE } else { Event::PERSIST },
                1,
            );
        }
    }

    /// Journals one more event for a write that has been made already.
    #[inline]
    pub fn announce(&mut self, event: Event) {
        self.keyspace.record(self.key.bytes, event, 0);
    }

    #[inline]
    fn create(&mut self, entry: Entry) {
        self.insert(entry);
        self.announce(Event::NEW);
    }

    #[inline]
    fn insert(&mut self, mut entry: Entry) -> Place {
        // A key that is renamed, copied or moved brings its history along.
        let (usage, stamp) = (&mut self.keyspace.usage, entry.access());
        let is_new = stamp == AccessStamp::default();
        entry.set_access(if is_new { usage.stamp_for(None, None) } else { usage.after_write(stamp) });
        if let Some(deadline) = Item::deadline(&entry) {
            self.keyspace.expiry.expect(deadline);
        }
        *self.place.insert(self.keyspace.database_mut().insert(self.key, entry))
    }

    #[inline(always)]
    fn overwrite(&mut self, place: Place, replace: impl FnOnce(&mut Entry) -> Option<Entry>) {
        let mut old = None;
        let [old_kind, new_kind] = self.keyspace.update(
            place,
            #[inline(always)]
            |entry| old = replace(entry),
        );
        if let Some(old) = old {
            self.keyspace.disposal.discard(old, Reason::Replacement);
        }
        self.announce_overwriting(old_kind != new_kind);
    }

    #[inline(always)]
    fn announce_overwriting(&mut self, changes_kind: bool) {
        self.announce(Event::OVERWRITTEN);
        if changes_kind {
            self.announce(Event::TYPE_CHANGED);
        }
    }
}

impl Keyspace {
    /// Applies `change` to an entry, and returns its kind before and after.
    #[inline(always)]
    fn update(&mut self, place: Place, change: impl FnOnce(&mut Entry)) -> [Kind; 2] {
        let entry = &mut self.databases[self.selected.number()].keys[place];
        let stamp = self.usage.after_write(entry.access());
        let before = Profile::of(entry);
        change(entry);
        entry.set_access(stamp);
        let after = Profile::of(entry);
        self.account_for(place, before, after);
        [before.kind(), after.kind()]
    }

    /// Brings the census and the expiry bounds up to date with a change to the entry at `place`.
    #[inline(always)]
    pub(super) fn account_for(&mut self, place: Place, before: Profile, after: Profile) {
        if before == after {
            return;
        }
        let database = self.database_mut();
        database.census.subtract(before);
        database.census.add(after);
        // A deadline that only moves later is still above its bound.
        if let Some(deadline) = after.earliest_deadline()
            && before.earliest_deadline().is_none_or(|old| deadline < old)
        {
            database.keys.note_deadline(place, deadline);
            self.expiry.expect(deadline);
        }
    }
}
