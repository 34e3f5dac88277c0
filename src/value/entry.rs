//! A key, its deadline and its value in one allocation.
//!
//! ```text
//! short   | flags | access: 3 | key len: 1 | payload len: 1 | deadline: 8? | key | payload |
//! long    | flags | access: 3 | key len: 4 | payload len: 4 | deadline: 8? | key | payload |
//!
//! flags   | long | has deadline | boxed | form: 2 | kind: 3 |
//! ```
//!
//! The payload is the value itself when that is small (a string, a listpack or an intset), and
//! otherwise a pointer to it. A 16-byte key with a 16-byte value takes 40 bytes, and reading it
//! takes one cache miss. An entry moves when its size changes, so nothing may keep its address.

#![allow(unsafe_code)]

use std::any::Any;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::{ptr, slice};

use super::{Kind, Value};
use crate::collections::Buffer;
use crate::collections::footprint::{Footprint, Progress};
use crate::sys::{Address, Mover, UnixMillis, copy_bytes, prefetch, size_class};

const KIND: u8 = 0b0000_0111;
const FORM: u8 = 0b0001_1000;
const BOXED: u8 = 0b0010_0000;
const HAS_DEADLINE: u8 = 0b0100_0000;
const LONG: u8 = 0b1000_0000;

const LENGTHS_AT: usize = 4;
const DEADLINE_SIZE: usize = size_of::<i64>();

/// Two bits that each kind of value uses to tell its encodings apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form(u8);

impl Form {
    pub const fn new(number: u8) -> Self {
        assert!(number < 4);
        Self(number << FORM.trailing_zeros())
    }
}

/// When a key was last used, in 24 bits that the keyspace gives meaning to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AccessStamp([u8; 3]);

impl AccessStamp {
    pub const MASK: u32 = (1 << 24) - 1;

    /// Keeps the low 24 bits.
    #[inline]
    pub fn new(number: u32) -> Self {
        let [bytes @ .., _] = number.to_le_bytes();
        Self(bytes)
    }

    #[inline]
    pub fn number(self) -> u32 {
        u32::from_le_bytes([self.0[0], self.0[1], self.0[2], 0])
    }
}

/// A value too large, or too structured, to live inside its entry.
pub trait Large: Any + Send + Footprint {
    fn duplicate(&self) -> Box<dyn Large>;
}

impl<T: Any + Send + Footprint + Clone> Large for T {
    fn duplicate(&self) -> Box<dyn Large> {
        Box::new(self.clone())
    }
}

/// What an entry's payload stands for.
pub enum Body<'a, T> {
    Packed(&'a [u8]),
    Large(&'a T),
}

pub enum BodyMut<'a, T> {
    Packed(Payload<'a>),
    Large(&'a mut T),
}

/// Everything that decides where an entry's parts lie.
#[derive(Clone, Copy)]
struct Shape {
    flags: u8,
    key_len: usize,
    payload_len: usize,
}

impl Shape {
    /// `flags` are taken but for `LONG` and `HAS_DEADLINE`.
    #[inline]
    fn new(flags: u8, key_len: usize, deadline: Option<UnixMillis>, payload_len: usize) -> Self {
        let longest = key_len.max(payload_len);
        assert!(u32::try_from(longest).is_ok(), "requests and packed values are under 4 GiB");
        let long = if longest > u8::MAX.into() { LONG } else { 0 };
        let has_deadline = if deadline.is_some() { HAS_DEADLINE } else { 0 };
        Self { flags: flags & !(LONG | HAS_DEADLINE) | long | has_deadline, key_len, payload_len }
    }

    #[inline]
    fn deadline_at(self) -> usize {
        LENGTHS_AT + if self.flags & LONG == 0 { size_of::<[u8; 2]>() } else { size_of::<[u32; 2]>() }
    }

    #[inline]
    fn key_at(self) -> usize {
        self.deadline_at() + if self.flags & HAS_DEADLINE == 0 { 0 } else { DEADLINE_SIZE }
    }

    #[inline]
    fn payload_at(self) -> usize {
        self.key_at() + self.key_len
    }

    #[inline]
    fn size(self) -> usize {
        self.payload_at() + self.payload_len
    }
}

/// Owns a block of `shape().size()` initialised bytes. If `BOXED` is set, the payload is the
/// bytes of a `Box<dyn Large>`, which the entry owns too.
pub struct Entry(Address, PhantomData<Box<dyn Large>>);

impl Entry {
    #[inline]
    pub fn packed(key: &[u8], deadline: Option<UnixMillis>, kind: Kind, form: Form, payload: &[u8]) -> Self {
        let shape = Shape::new(kind as u8 | form.0, key.len(), deadline, payload.len());
        let mut entry = Self(Address::allocate(shape.size()), PhantomData);
        // SAFETY: the block has just been given the size of `shape`, which was made from these parts.
        unsafe { entry.fill(shape, key, deadline, payload) };
        entry
    }

    pub fn boxed(key: &[u8], kind: Kind, large: impl Large) -> Self {
        let mut entry = Self::packed(key, None, kind, Form(0), &[0; size_of::<Box<dyn Large>>()]);
        entry.set_large(large);
        entry
    }

    /// As `*self = Entry::packed(..)`, but reuses the block if it has the right size.
    /// Otherwise it returns the old entry.
    #[inline(always)]
    pub fn overwrite(
        &mut self,
        key: &[u8],
        deadline: Option<UnixMillis>,
        kind: Kind,
        form: Form,
        payload: &[u8],
    ) -> Option<Self> {
        let shape = Shape::new(kind as u8 | form.0, key.len(), deadline, payload.len());
        if !self.is_boxed() && size_class(shape.size()) == size_class(self.shape().size()) {
            // SAFETY: the block is of the size class that `shape` needs, and holds no box to leak.
            unsafe { self.fill(shape, key, deadline, payload) };
            return None;
        }
        Some(std::mem::replace(self, Self::packed(key, deadline, kind, form, payload)))
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        Kind::ALL[usize::from(self.flags() & KIND).min(Kind::ALL.len() - 1)]
    }

    #[inline]
    pub fn form(&self) -> Form {
        Form(self.flags() & FORM)
    }

    #[inline]
    pub fn set_form(&mut self, form: Form) {
        self.set_flags(self.flags() & !FORM | form.0);
    }

    #[inline]
    pub fn is_boxed(&self) -> bool {
        self.flags() & BOXED != 0
    }

    #[inline]
    pub fn access(&self) -> AccessStamp {
        // SAFETY: the three bytes after the flags are part of every header.
        AccessStamp(unsafe { self.0.get().add(1).cast::<[u8; 3]>().read() })
    }

    #[inline]
    pub fn set_access(&mut self, stamp: AccessStamp) {
        // SAFETY: as for `access`, and they have no bearing on the layout.
        unsafe { self.0.get().add(1).cast::<[u8; 3]>().write(stamp.0) }
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        let shape = self.shape();
        // SAFETY: the shape says where the key lies.
        unsafe { slice::from_raw_parts(self.0.get().add(shape.key_at()), shape.key_len) }
    }

    #[inline]
    pub fn deadline(&self) -> Option<UnixMillis> {
        self.deadline_field().map(|field| {
            // SAFETY: the field lies within the block.
            UnixMillis(unsafe { field.read_unaligned() })
        })
    }

    #[inline]
    pub fn set_deadline(&mut self, deadline: Option<UnixMillis>) {
        match (self.deadline_field(), deadline) {
            // SAFETY: the field lies within the block.
            (Some(field), Some(deadline)) => unsafe { field.write_unaligned(deadline.0) },
            (None, None) => {}
            _ => self.move_to(self.copy_bits(self.key(), deadline, self.shape().payload_len)),
        }
    }

    pub fn set_key(&mut self, key: &[u8]) {
        self.move_to(self.copy_bits(key, self.deadline(), self.shape().payload_len));
    }

    /// # Panics
    /// If the entry holds a large value that is not a `T`.
    #[inline]
    pub fn body<T: Large>(&self) -> Body<'_, T> {
        match self.large() {
            // SAFETY: the entry owns the box, and is borrowed for as long as the result.
            Some(large) => Body::Large((unsafe { &*large } as &dyn Any).downcast_ref().expect(WRONG_TYPE)),
            None => Body::Packed(self.payload()),
        }
    }

    #[inline]
    pub fn body_mut<T: Large>(&mut self) -> BodyMut<'_, T> {
        match self.large() {
            Some(large) => {
                // SAFETY: the entry owns the box, and is borrowed exclusively for as long as the result.
                let large: &mut dyn Any = unsafe { &mut *large };
                BodyMut::Large(large.downcast_mut().expect(WRONG_TYPE))
            }
            None => BodyMut::Packed(Payload(self)),
        }
    }

    /// The value's bytes, unless it is boxed.
    #[inline]
    pub fn packed_bytes(&self) -> Option<&[u8]> {
        (!self.is_boxed()).then(|| self.payload())
    }

    /// # Panics
    /// If the entry is boxed.
    #[inline]
    pub fn payload_mut(&mut self) -> Payload<'_> {
        assert!(!self.is_boxed(), "a box's bytes are not for editing");
        Payload(self)
    }

    /// Replaces the value, whatever it was, and keeps the rest.
    pub fn set_packed(&mut self, form: Form, bytes: &[u8]) {
        drop(self.take_large());
        self.set_form(form);
        let len = self.shape().payload_len;
        Payload(self).splice(0..len, bytes.len()).copy_from_slice(bytes);
    }

    /// Replaces the value, whatever it was, and keeps the rest.
    pub fn set_large(&mut self, large: impl Large) {
        self.set_box(Box::new(large));
    }

    /// All the memory that the key and its value hold, estimated as by [`Footprint`].
    pub fn memory_bytes(&self, samples: usize) -> usize {
        // SAFETY: the entry owns the box.
        let large = self.large().map(|large| unsafe { &*large });
        size_class(self.shape().size())
            + large.map_or(0, |large| size_class(size_of_val(large)) + large.heap_bytes(samples))
    }

    /// Moves stray blocks, as [`Footprint::compact`] does. A small boxed value, of at most `whole_size_max`
    /// elements, is copied whole if its box is stray, since its other blocks are as old.
    pub fn compact(
        &mut self,
        progress: Progress,
        whole_size_max: usize,
        mover: &mut Mover,
    ) -> Option<Progress> {
        const WHOLE_BYTES_MAX: usize = 64 << 10;
        let is_start = progress == Progress::default();
        // SAFETY: the entry owns its block.
        if is_start && unsafe { mover.is_stray(self.0.get()) } {
            self.move_to(self.copy_bits(self.key(), self.deadline(), self.shape().payload_len));
        }
        let large = self.large()?;
        let is_small = || self.size() <= whole_size_max && self.memory_bytes(8) <= WHOLE_BYTES_MAX;
        // SAFETY: the entry owns the box, and is borrowed exclusively.
        unsafe {
            if is_start && is_small() && mover.is_stray(large.cast()) {
                self.set_box((*large).duplicate());
                return None;
            }
            (*large).compact(progress, mover)
        }
    }

    /// Starts loading the header and, for a small entry, all that follows it.
    #[inline]
    pub fn prefetch(&self) {
        prefetch(self.0.get());
        prefetch(self.0.get().wrapping_add(47));
    }

    #[inline]
    fn flags(&self) -> u8 {
        // SAFETY: every block starts with its flags.
        unsafe { self.0.get().read() }
    }

    /// Callers change only bits that they make true of the block.
    #[inline]
    fn set_flags(&mut self, flags: u8) {
        // SAFETY: every block starts with its flags.
        unsafe { self.0.get().write(flags) }
    }

    #[inline]
    fn shape(&self) -> Shape {
        let flags = self.flags();
        // SAFETY: the flags say how wide the two lengths are.
        let [key_len, payload_len] = unsafe {
            let lengths = self.0.get().add(LENGTHS_AT);
            if flags & LONG == 0 {
                lengths.cast::<[u8; 2]>().read().map(usize::from)
            } else {
                lengths.cast::<[u32; 2]>().read_unaligned().map(|len| len as usize)
            }
        };
        Shape { flags, key_len, payload_len }
    }

    /// # Safety
    /// The block has the size of `shape`, whose lengths fit the width that its flags give them.
    #[inline]
    unsafe fn write_shape(&mut self, shape: Shape) {
        self.set_flags(shape.flags);
        let lengths = [shape.key_len, shape.payload_len];
        // SAFETY: the header lies within the block.
        unsafe {
            let field = self.0.get().add(LENGTHS_AT);
            if shape.flags & LONG == 0 {
                field.cast::<[u8; 2]>().write(lengths.map(|len| len as u8));
            } else {
                field.cast::<[u32; 2]>().write_unaligned(lengths.map(|len| len as u32));
            }
        }
    }

    /// # Safety
    /// The block has the size of `shape`, which describes `key` and `deadline` and has room for
    /// `payload`. The caller initialises any of the payload that is left.
    #[inline(always)]
    unsafe fn fill(&mut self, shape: Shape, key: &[u8], deadline: Option<UnixMillis>, payload: &[u8]) {
        // SAFETY: every part lies within the block, which `&mut self` keeps apart from the sources.
        unsafe {
            self.write_shape(shape);
            self.set_access(AccessStamp::default());
            let start = self.0.get();
            if let Some(deadline) = deadline {
                start.add(shape.deadline_at()).cast::<i64>().write_unaligned(deadline.0);
            }
            copy_bytes(key, start.add(shape.key_at()));
            copy_bytes(payload, start.add(shape.payload_at()));
        }
    }

    #[inline]
    fn deadline_field(&self) -> Option<*mut i64> {
        (self.flags() & HAS_DEADLINE != 0)
            .then(|| self.0.get().wrapping_add(self.shape().deadline_at()).cast())
    }

    #[inline]
    fn payload_ptr(&self) -> *mut [u8] {
        let shape = self.shape();
        ptr::slice_from_raw_parts_mut(self.0.get().wrapping_add(shape.payload_at()), shape.payload_len)
    }

    #[inline]
    fn payload(&self) -> &[u8] {
        // SAFETY: the shape says where the payload lies.
        unsafe { &*self.payload_ptr() }
    }

    #[inline]
    fn large(&self) -> Option<*mut dyn Large> {
        // SAFETY: `set_box` wrote the pointer when it set the flag.
        self.is_boxed().then(|| unsafe { self.payload_ptr().cast::<*mut dyn Large>().read_unaligned() })
    }

    #[inline]
    fn take_large(&mut self) -> Option<Box<dyn Large>> {
        let large = self.large()?;
        self.set_flags(self.flags() & !BOXED);
        // SAFETY: the pointer came from `Box::into_raw`, and without the flag the entry forgets it.
        Some(unsafe { Box::from_raw(large) })
    }

    fn set_box(&mut self, large: Box<dyn Large>) {
        self.set_packed(self.form(), &[0; size_of::<Box<dyn Large>>()]);
        // SAFETY: the payload now has the size of the pointer.
        unsafe { self.payload_ptr().cast::<*mut dyn Large>().write_unaligned(Box::into_raw(large)) };
        self.set_flags(self.flags() | BOXED);
    }

    /// A new entry with this one's flags, stamp and payload, the last padded with zeros to
    /// `payload_len`. A box is not duplicated, so only one of the two may own it.
    fn copy_bits(&self, key: &[u8], deadline: Option<UnixMillis>, payload_len: usize) -> ManuallyDrop<Self> {
        let payload = self.payload();
        let padding = payload_len.checked_sub(payload.len()).expect("the payload only grows");
        let shape = Shape::new(self.flags(), key.len(), deadline, payload_len);
        let mut copy = ManuallyDrop::new(Self(Address::allocate(shape.size()), self.1));
        // SAFETY: the block has the size of `shape`, and the padding is the rest of its payload.
        unsafe {
            copy.fill(shape, key, deadline, payload);
            copy.0.get().add(shape.size() - padding).write_bytes(0, padding);
        }
        copy.set_access(self.access());
        copy
    }

    /// Becomes `copy`, which takes over the box if there is one.
    fn move_to(&mut self, copy: ManuallyDrop<Self>) {
        self.set_flags(self.flags() & !BOXED);
        *self = ManuallyDrop::into_inner(copy);
    }
}

const WRONG_TYPE: &str = "each kind of value has one large form";

impl Clone for Entry {
    fn clone(&self) -> Self {
        let mut copy = self.copy_bits(self.key(), self.deadline(), self.shape().payload_len);
        let flags = copy.flags() & !BOXED;
        copy.set_flags(flags);
        let mut copy = ManuallyDrop::into_inner(copy);
        if let Some(large) = self.large() {
            // SAFETY: the entry owns the box.
            copy.set_box(unsafe { &*large }.duplicate());
        }
        copy
    }
}

impl Drop for Entry {
    #[inline]
    fn drop(&mut self) {
        drop(self.take_large());
        // SAFETY: the entry owns the block, whose size its shape gives.
        unsafe { self.0.free(self.shape().size()) }
    }
}

/// The payload of an entry that is not boxed, as a buffer.
pub struct Payload<'a>(&'a mut Entry);

impl AsRef<[u8]> for Payload<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self.0.payload()
    }
}

impl AsMut<[u8]> for Payload<'_> {
    #[inline]
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: the entry is borrowed exclusively, and any bytes will do since it is not boxed.
        unsafe { &mut *self.0.payload_ptr() }
    }
}

impl<'a> Payload<'a> {
    #[inline]
    pub fn into_bytes(self) -> &'a mut [u8] {
        // SAFETY: as for `as_mut`, for as long as the entry was borrowed.
        unsafe { &mut *self.0.payload_ptr() }
    }

    /// Cuts the payload off or pads it with zeros.
    #[inline]
    fn resize(&mut self, payload_len: usize) {
        let entry = &mut *self.0;
        let old = entry.shape();
        let limit = if old.flags & LONG == 0 { u8::MAX.into() } else { u32::MAX as usize };
        if payload_len > limit {
            return entry.move_to(entry.copy_bits(entry.key(), entry.deadline(), payload_len));
        }
        let new = Shape { payload_len, ..old };
        // SAFETY: the block goes from the size of `old` to that of `new`, whose length fits its
        // field, and the bytes that it gains are initialised.
        unsafe {
            entry.0 = entry.0.resize(old.size(), new.size());
            entry.write_shape(new);
            if let Some(gained @ 1..) = payload_len.checked_sub(old.payload_len) {
                entry.0.get().add(old.size()).write_bytes(0, gained);
            }
        }
    }
}

impl Buffer for Payload<'_> {
    #[inline]
    fn splice(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        if len != range.len() {
            let old_len = self.as_ref().len();
            let new_len = old_len - range.len() + len;
            if new_len > old_len {
                self.resize(new_len);
            }
            self.as_mut().copy_within(range.end..old_len, range.start + len);
            if new_len < old_len {
                self.resize(new_len);
            }
        }
        &mut self.as_mut()[range.start..][..len]
    }
}

#[cfg(test)]
mod tests;
