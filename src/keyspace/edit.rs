//! Changing a value in place.

use std::marker::PhantomData;
use std::ops::Deref;

use super::database::Profile;
use super::{Event, Keyspace};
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
        let result = self.update(|entry| change(T::ref_cast_mut(entry)));
        let count = result.count();
        if count > 0 {
            if std::mem::replace(&mut self.origin, Origin::Found) == Origin::Created {
                self.announce(Event::NEW);
            }
            self.keyspace.record(self.key, event, count);
        }
        result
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

    #[inline(always)]
    fn update<R>(&mut self, change: impl FnOnce(&mut Entry) -> R) -> R {
        let profile = |entry: &Entry| Profile::of_value(entry, T::KIND, T::ref_cast(entry));
        let entry = &mut self.keyspace.database_mut().keys[self.place];
        let before = profile(entry);
        let result = change(entry);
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
