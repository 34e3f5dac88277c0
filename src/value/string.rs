//! Strings: inside their entry up to 16 KB, and in an [`Sds`] beyond.
//!
//! Numbers are kept as their text, which is on average no longer and spares `GET` the formatting.
//! Redis's three encodings therefore mean nothing here, but clients can see them, so a string
//! remembers enough of its history to name the one that Redis would use.

use std::ops::{Deref, Range};

use ref_cast::RefCast;

use super::{Body, BodyMut, Entry, Form, Kind, Prefetch, Typed, Value};
use crate::collections::{Buffer, Key, Sds, parse_integer};
use crate::sys::{UnixMillis, prefetch};

/// Above this, a string is worth sharing with requests and replies rather than copying.
pub const INLINE_BYTES_MAX: usize = 16 * 1024;

/// Redis embeds a string when it fits in a cache line with its key and their headers.
const EMBEDDED_BYTES_MAX: usize = 41;

/// Set as a whole: `int` if it spells an integer, else as for `TEXT`.
const WHOLE: Form = Form::new(0);
/// The result of float arithmetic: `embstr` or `raw`, by its length.
const TEXT: Form = Form::new(1);
/// Changed in place: `raw`.
const EDITED: Form = Form::new(2);

#[derive(RefCast)]
#[repr(transparent)]
pub struct Str(Entry);

/// The bytes that a string is set to.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Borrowed(&'a [u8]),
    /// A large argument, which need not be copied.
    Shared(&'a Sds),
}

impl Str {
    #[inline]
    pub fn with(key: &[u8], value: Source, deadline: Option<UnixMillis>) -> Self {
        let sds = match value {
            Source::Borrowed(bytes) if bytes.len() <= INLINE_BYTES_MAX => {
                return Self(Entry::packed(key, deadline, Kind::String, WHOLE, bytes));
            }
            Source::Borrowed(bytes) => Sds::from(bytes.to_vec()),
            Source::Shared(sds) => sds.clone(),
        };
        let mut entry = Entry::boxed(key, Kind::String, sds);
        entry.set_deadline(deadline);
        Self(entry)
    }

    /// Makes `entry` what [`Str::with`] would return, in its own allocation if possible.
    /// Otherwise it returns the old entry.
    #[inline(always)]
    pub fn overwrite(
        entry: &mut Entry,
        key: &[u8],
        value: Source,
        deadline: Option<UnixMillis>,
    ) -> Option<Entry> {
        match value {
            Source::Borrowed(bytes) if bytes.len() <= INLINE_BYTES_MAX => {
                entry.overwrite(key, deadline, Kind::String, WHOLE, bytes)
            }
            _ => Some(std::mem::replace(entry, Self::with(key, value, deadline).0)),
        }
    }

    /// The bytes in the form that can be kept or sent without copying, if they have one.
    #[inline]
    pub fn source(&self) -> Source<'_> {
        match self.0.body::<Sds>() {
            Body::Packed(bytes) => Source::Borrowed(bytes),
            Body::Large(sds) => Source::Shared(sds),
        }
    }

    #[inline]
    pub fn set_integer(&mut self, number: i64) {
        self.0.set_packed(WHOLE, itoa::Buffer::new().format(number).as_bytes());
    }

    /// Sets the result of float arithmetic, which is at most a few kilobytes.
    pub fn set_float_text(&mut self, text: &[u8]) {
        self.0.set_packed(TEXT, text);
    }

    pub fn append(&mut self, suffix: &[u8]) {
        let len = self.len();
        match self.edit(len + suffix.len()) {
            BodyMut::Packed(mut payload) => payload.splice(len..len, suffix.len()).copy_from_slice(suffix),
            BodyMut::Large(sds) => sds.append(suffix),
        }
    }

    /// The bytes, lengthened with zeros to `len` if they are fewer.
    #[inline]
    pub fn grown_to(&mut self, len: usize) -> &mut [u8] {
        match self.edit(len) {
            BodyMut::Packed(mut payload) => {
                let old_len = payload.as_ref().len();
                if len > old_len {
                    payload.splice(old_len..old_len, len - old_len).fill(0);
                }
                payload.into_bytes()
            }
            BodyMut::Large(sds) => sds.grown_to(len),
        }
    }

    /// Puts `bytes` in the place of `range`.
    pub fn splice(&mut self, range: Range<usize>, bytes: &[u8]) {
        match self.edit(self.len() - range.len() + bytes.len()) {
            BodyMut::Packed(mut payload) => payload.splice(range, bytes.len()).copy_from_slice(bytes),
            BodyMut::Large(sds) => *sds = Sds::from([&sds[..range.start], bytes, &sds[range.end..]].concat()),
        }
    }

    /// Replaces the bytes with the result of an edit made elsewhere.
    pub fn set_edited(&mut self, bytes: Vec<u8>) {
        if bytes.len() <= INLINE_BYTES_MAX {
            self.0.set_packed(EDITED, &bytes);
        } else {
            self.0.set_large(Sds::from(bytes));
        }
    }

    /// In Redis a `raw` string stays so under a shorter key.
    pub(super) fn pin_encoding(&mut self) {
        if self.encoding() == "raw" {
            self.0.set_form(EDITED);
        }
    }

    /// Prepares for an edit that leaves at least `len` bytes.
    #[inline]
    fn edit(&mut self, len: usize) -> BodyMut<'_, Sds> {
        self.0.set_form(EDITED);
        if len > INLINE_BYTES_MAX && !self.0.is_boxed() {
            let bytes = self.to_vec();
            self.0.set_large(Sds::from(bytes));
        }
        self.0.body_mut()
    }
}

impl Deref for Str {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self.source() {
            Source::Borrowed(bytes) => bytes,
            Source::Shared(sds) => sds,
        }
    }
}

impl Value for Str {
    #[inline]
    fn size(&self) -> usize {
        self.len()
    }

    fn encoding(&self) -> &'static str {
        match self.0.form() {
            WHOLE if parse_integer(self).is_some() => "int",
            WHOLE | TEXT if self.0.key().len() + self.len() <= EMBEDDED_BYTES_MAX => "embstr",
            _ => "raw",
        }
    }

    fn is_vacant(&self) -> bool {
        false
    }

    /// A string's members are its bits.
    #[inline]
    fn prefetch_member(&self, offset: Key, step: Prefetch) {
        if step == Prefetch::Item
            && let Some(byte) = parse_integer(offset.bytes).and_then(|offset| self.get(offset as usize / 8))
        {
            prefetch(byte);
        }
    }
}

impl Typed for Str {
    const KIND: Kind = Kind::String;

    #[inline]
    fn new(key: &[u8]) -> Self {
        Self::with(key, Source::Borrowed(b""), None)
    }
}

impl From<Str> for Entry {
    fn from(string: Str) -> Self {
        string.0
    }
}
