//! Changing a value in place.

use std::marker::PhantomData;
use std::ops::Deref;

use super::database::Profile;
use super::{Event, Journal, Keyspace, Measure, Touched};
use crate::collections::dict::Place;
use crate::sys::UnixMillis;
use crate::value::{Entry, Typed};

/// A value that is open for changes. It reads like the value, and [`Edit::change`] is the only way
/// to write. When the edit ends, a collection that it has emptied is deleted.
pub struct Edit<'a, T: Typed> {
    keyspace: &'a mut Keyspace,
    key: &'a [u8],
    place: Place,
    origin: Origin,
    value: PhantomData<&'a mut T>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Found,
    /// Made for this edit and not changed yet: so far, nobody has seen it.
    Created,
}

/// The result of a change, which says how many things it changed. None means that it was no write.
pub trait Changes {
    fn count(&self) -> u64;
}

impl<'a, T: Typed> Edit<'a, T> {
    #[inline(always)]
    pub(super) fn new(keyspace: &'a mut Keyspace, key: &'a [u8], place: Place, origin: Origin) -> Self {
        Self { keyspace, key, place, origin, value: PhantomData }
    }

    /// Whether the key did not exist before this edit, and has not been changed since.
    #[inline]
    pub fn is_new(&self) -> bool {
        self.origin == Origin::Created
    }

    /// Runs `change` on the value, and journals `event` if the result says that anything changed.
    #[inline(always)]
    pub fn change<R: Changes>(&mut self, event: Event, change: impl FnOnce(&mut T) -> R) -> R {
        let result = self.update(|value, _| change(value));
        let count = result.count();
        if count > 0 {
            self.note_change();
            self.keyspace.record(self.key, event, count);
        }
        result
    }

    /// As `change`, for the second half of a change that has been counted under another key.
    pub fn complete(&mut self, event: Event, change: impl FnOnce(&mut T)) {
        self.update(|value, _| change(value));
        self.note_change();
        self.announce(event);
    }

    /// As `change`, for an event that names the fields it touched. Returns how many `change` has named.
    #[inline(always)]
    pub fn change_fields(&mut self, event: Event, change: impl FnOnce(&mut T, &mut Touched)) -> usize {
        let fields = self.update(|value, journal| journal.gather(|touched| change(value, touched)));
        let count = fields.len();
        if count > 0 {
            self.note_change();
            let dirty = if event == Event::FIELDS_EXPIRED { 0 } else { count as u64 };
            self.keyspace.journal.record_fields(self.keyspace.selected, self.key, event, fields, dirty);
        }
        count
    }

    /// As `announce`, for an event that names fields.
    pub fn announce_fields<'n>(&mut self, event: Event, names: impl Iterator<Item = &'n [u8]>) {
        let journal = &mut self.keyspace.journal;
        let fields = journal.gather(|touched| names.for_each(|name| touched.add(name)));
        journal.record_fields(self.keyspace.selected, self.key, event, fields, 0);
    }

    /// As `change`, for housekeeping that is no write: nothing is journalled.
    #[inline]
    pub fn adjust<R>(&mut self, adjust: impl FnOnce(&mut T) -> R) -> R {
        self.update(|value, _| adjust(value))
    }

    /// Journals one more event for a change that has been made already.
    #[inline]
    pub fn announce(&mut self, event: Event) {
        self.keyspace.record(self.key, event, 0);
    }

    pub fn deadline(&self) -> Option<UnixMillis> {
        self.entry().deadline()
    }

    #[inline(always)]
    fn entry(&self) -> &Entry {
        &self.keyspace.database().keys[self.place]
    }

    /// A key that was made for this edit comes into being with its first change.
    #[inline(always)]
    fn note_change(&mut self) {
        if self.keyspace.usage.measure() == Measure::LastChange {
            let stamp = self.keyspace.usage.after_change(self.entry().access());
            self.keyspace.database_mut().keys[self.place].set_access(stamp);
        }
        if std::mem::replace(&mut self.origin, Origin::Found) == Origin::Created {
            self.announce(Event::NEW);
        }
    }

    #[inline(always)]
    fn update<R>(&mut self, change: impl FnOnce(&mut T, &mut Journal) -> R) -> R {
        let profile = |entry: &Entry| Profile::of_value(entry, T::KIND, T::ref_cast(entry));
        let Keyspace { databases, selected, journal, .. } = self.keyspace;
        let entry = &mut databases[selected.number()].keys[self.place];
        let before = profile(entry);
        let result = change(T::ref_cast_mut(entry), journal);
        let after = profile(entry);
        self.keyspace.account_for(self.place, before, after);
        result
    }

    #[cold]
    fn remove(&mut self) {
        self.keyspace.database_mut().remove(self.place);
        if self.origin == Origin::Found {
            self.announce(Event::DEL);
        }
    }
}

impl<T: Typed> Deref for Edit<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        T::ref_cast(self.entry())
    }
}

impl<T: Typed> Drop for Edit<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_new() || self.is_vacant() {
            self.remove();
        }
    }
}

/// A change that cannot fail to change something.
impl Changes for () {
    fn count(&self) -> u64 {
        1
    }
}

impl Changes for bool {
    fn count(&self) -> u64 {
        u64::from(*self)
    }
}

impl Changes for usize {
    fn count(&self) -> u64 {
        *self as u64
    }
}

impl<T> Changes for Option<T> {
    fn count(&self) -> u64 {
        u64::from(self.is_some())
    }
}

impl<T> Changes for Vec<T> {
    fn count(&self) -> u64 {
        self.len() as u64
    }
}

/// A change that fails must leave the value as it was.
impl<T: Changes, E> Changes for Result<T, E> {
    fn count(&self) -> u64 {
        self.as_ref().map_or(0, T::count)
    }
}

/// The count, and something else that the caller wants to know.
impl<T: Changes, U> Changes for (T, U) {
    fn count(&self) -> u64 {
        self.0.count()
    }
}
