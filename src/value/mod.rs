//! What a key can hold. Each type hides its encodings behind one API, and knows nothing of clients.
//!
//! A typed value such as [`Str`] is a transparent wrapper of the [`Entry`] that holds it, because
//! a small value lives inside its entry and has to resize it to grow.

pub mod array;
mod entry;
pub mod geohash;
pub mod hash;
pub mod hyperloglog;
mod list;
pub mod set;
pub mod sorted_set;
pub mod stream;
pub mod string;
#[cfg(test)]
mod testing;
mod tuning;

pub use array::Array;
pub use entry::{AccessStamp, Body, BodyMut, Entry, Form, Large, Payload};
pub use hash::Hash;
pub use list::List;
use ref_cast::RefCast;
pub use set::Set;
pub use sorted_set::SortedSet;
pub use stream::Stream;
pub use string::Str;
pub use tuning::Tuning;

use crate::collections::{Dict, Key, dict};
use crate::sys::UnixMillis;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    String,
    List,
    Set,
    SortedSet,
    Hash,
    Stream,
    Array,
}

impl Kind {
    pub const ALL: [Self; 7] =
        [Self::String, Self::List, Self::Set, Self::SortedSet, Self::Hash, Self::Stream, Self::Array];

    /// As `TYPE` gives it.
    pub fn name(self) -> &'static str {
        ["string", "list", "set", "zset", "hash", "stream", "array"][self as usize]
    }
}

/// What the keyspace needs to know of any value.
pub trait Value {
    /// Bytes of a string, elements of anything else.
    fn size(&self) -> usize;

    /// As `OBJECT ENCODING` gives it.
    fn encoding(&self) -> &'static str;

    /// Whether the key should go, as that of an emptied collection does.
    fn is_vacant(&self) -> bool {
        self.size() == 0
    }

    /// No part of the value expires before this.
    fn part_deadline(&self) -> Option<UnixMillis> {
        None
    }

    /// Starts loading what a command on `member` will need. Called only on boxed values.
    fn prefetch_member(&self, _member: Key, _step: Prefetch) {}
}

/// The two steps of reaching a member of a large collection, each of which may miss the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefetch {
    Bucket,
    Item,
}

impl Prefetch {
    #[inline]
    fn take(self, table: &Dict<impl dict::Item>, member: Key) {
        let hash = table.hasher().hash_of(member);
        match self {
            Self::Bucket => table.prefetch_bucket(hash),
            Self::Item => table.prefetch_item(hash),
        }
    }
}

/// A value of one known kind.
pub trait Typed: Value + RefCast<From = Entry> + Into<Entry> {
    const KIND: Kind;

    /// An empty value under `key`.
    fn new(key: &[u8]) -> Self;
}

/// A key holds another kind of value than a command works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrongType;

/// Evaluates `$body` with `$value` bound to the entry as its own type.
macro_rules! with_value {
    ($entry:expr, $value:ident => $body:expr) => {
        match $entry.kind() {
            Kind::String => with_value!(Str, $entry, $value => $body),
            Kind::List => with_value!(List, $entry, $value => $body),
            Kind::Hash => with_value!(Hash, $entry, $value => $body),
            Kind::Array => with_value!(Array, $entry, $value => $body),
            Kind::Set => with_value!(Set, $entry, $value => $body),
            Kind::SortedSet => with_value!(SortedSet, $entry, $value => $body),
            Kind::Stream => with_value!(Stream, $entry, $value => $body),
        }
    };
    ($type:ty, $entry:expr, $value:ident => $body:expr) => {{
        let $value = <$type>::ref_cast($entry);
        $body
    }};
}

impl Entry {
    #[inline]
    pub fn typed<T: Typed>(&self) -> Result<&T, WrongType> {
        if self.kind() == T::KIND { Ok(T::ref_cast(self)) } else { Err(WrongType) }
    }

    /// The same value and deadline under another key.
    pub fn renamed(mut self, key: &[u8]) -> Self {
        if self.kind() == Kind::String {
            Str::ref_cast_mut(&mut self).pin_encoding();
        }
        self.set_key(key);
        self
    }
}

impl Value for Entry {
    #[inline]
    fn size(&self) -> usize {
        with_value!(self, value => value.size())
    }

    fn encoding(&self) -> &'static str {
        with_value!(self, value => value.encoding())
    }

    fn is_vacant(&self) -> bool {
        with_value!(self, value => value.is_vacant())
    }

    #[inline]
    fn part_deadline(&self) -> Option<UnixMillis> {
        with_value!(self, value => value.part_deadline())
    }

    #[inline]
    fn prefetch_member(&self, member: Key, step: Prefetch) {
        with_value!(self, value => value.prefetch_member(member, step));
    }
}

impl dict::Item for Entry {
    #[inline]
    fn key(&self) -> &[u8] {
        Entry::key(self)
    }

    #[inline]
    fn prefetch(&self) {
        Entry::prefetch(self);
    }

    #[inline]
    fn deadline(&self) -> Option<UnixMillis> {
        match (Entry::deadline(self), self.part_deadline()) {
            (Some(whole), Some(part)) => Some(whole.min(part)),
            (whole, part) => whole.or(part),
        }
    }
}
