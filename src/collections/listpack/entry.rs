//! One entry: a head, the text if there is any, and a trailer.
//!
//! ```text
//! 0xxxxxxx                      an integer from 0 to 127
//! 10llllll           text       up to 63 bytes
//! 110xxxxx xxxxxxxx             a signed integer of 13 bits
//! 1110llll llllllll  text       up to 4,095 bytes
//! 11110000 l: u32    text       any longer text
//! 11110001 x: i16               and so on, little-endian: ..10 is i24, ..11 is i32, .100 is i64
//! ```
//!
//! The trailer is the size of the head and text in groups of seven bits, highest first. All its
//! bytes but the first have their top bit set, so it can be read from right to left.

use crate::collections::Element;

const SHORT_TEXT: u8 = 0x80;
const INTEGER_13: u8 = 0xc0;
const MEDIUM_TEXT: u8 = 0xe0;
const LONG_TEXT: u8 = 0xf0;
const INTEGER_16: u8 = 0xf1;
const INTEGER_24: u8 = 0xf2;
const INTEGER_32: u8 = 0xf3;
const INTEGER_64: u8 = 0xf4;

/// Marks a byte of the trailer that has another to its left.
pub const MORE: u8 = 0x80;

/// An element in its shortest form, ready to be written.
pub struct Encoded<'a> {
    /// Little-endian, in a number so that it stays in registers.
    head: u128,
    head_size: usize,
    pub text: &'a [u8],
}

impl<'a> Encoded<'a> {
    #[inline(always)]
    pub fn new(element: Element<'a>) -> Self {
        match element {
            Element::Integer(number) => Self::integer(number),
            Element::Bytes(text) => element.integer().map_or_else(|| Self::text(text), Self::integer),
        }
    }

    #[inline]
    fn integer(number: i64) -> Self {
        let (first, rest, head_size) = match number {
            0..128 => (number as u8, 0, 1),
            -0x1000..0x1000 => (INTEGER_13 | (number >> 8) as u8 & 0x1f, number, 2),
            -0x8000..0x8000 => (INTEGER_16, number, 3),
            -0x80_0000..0x80_0000 => (INTEGER_24, number, 4),
            -0x8000_0000..0x8000_0000 => (INTEGER_32, number, 5),
            _ => (INTEGER_64, number, 9),
        };
        Self { head: u128::from(first) | (rest as u128) << 8, head_size, text: &[] }
    }

    #[inline]
    fn text(text: &'a [u8]) -> Self {
        let (first, head_size) = match text.len() {
            len @ 0..64 => (SHORT_TEXT | len as u8, 1),
            len @ 64..4096 => (MEDIUM_TEXT | (len >> 8) as u8, 2),
            _ => (LONG_TEXT, 5),
        };
        Self { head: u128::from(first) | (text.len() as u128) << 8, head_size, text }
    }

    #[inline]
    pub fn head(&self) -> impl Iterator<Item = u8> {
        (0..self.head_size).map(|index| (self.head >> (8 * index)) as u8)
    }

    /// The size without the trailer.
    #[inline]
    pub fn body_size(&self) -> usize {
        self.head_size + self.text.len()
    }

    #[inline]
    pub fn size(&self) -> usize {
        with_trailer(self.body_size())
    }

    /// Fills the start of `room`, and returns the rest.
    #[inline(always)]
    pub fn write<'b>(&self, room: &'b mut [u8]) -> &'b mut [u8] {
        let body_size = self.body_size();
        let (entry, rest) = room.split_at_mut(self.size());
        entry.iter_mut().zip(self.head()).for_each(|(slot, byte)| *slot = byte);
        entry[self.head_size..body_size].copy_from_slice(self.text);
        entry[body_size..].iter_mut().zip(trailer(body_size)).for_each(|(slot, byte)| *slot = byte);
        rest
    }
}

/// The trailer of an entry whose head and text take `body_size` bytes.
#[inline]
pub fn trailer(body_size: usize) -> impl Iterator<Item = u8> {
    let last = with_trailer(body_size) - body_size - 1;
    (0..last + 1).map(move |index| {
        let group = (body_size >> (7 * (last - index))) as u8;
        if index == 0 { group } else { group | MORE }
    })
}

#[inline(always)]
pub fn with_trailer(body_size: usize) -> usize {
    body_size + if body_size < 128 { 1 } else { body_size.ilog2() as usize / 7 + 1 }
}

#[inline(always)]
pub fn array<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    bytes[at..at + N].try_into().expect("the slice has N bytes")
}

/// The element that starts at `at`, and where the next one starts.
#[inline(always)]
pub fn decode(bytes: &[u8], at: usize) -> (Element<'_>, usize) {
    let text = |head_size: usize, len: usize| {
        (Element::Bytes(&bytes[at + head_size..at + head_size + len]), at + with_trailer(head_size + len))
    };
    let integer = |head_size: usize, number: i64| (Element::Integer(number), at + head_size + 1);
    let first = bytes[at];
    if first & 0xc0 == SHORT_TEXT {
        return text(1, usize::from(first & 0x3f));
    }
    match first {
        ..SHORT_TEXT => integer(1, first.into()),
        INTEGER_13..MEDIUM_TEXT => integer(2, (i16::from_be_bytes(array(bytes, at)) << 3 >> 3).into()),
        MEDIUM_TEXT..LONG_TEXT => text(2, usize::from(u16::from_be_bytes(array(bytes, at)) & 0xfff)),
        LONG_TEXT => text(5, u32::from_le_bytes(array(bytes, at + 1)) as usize),
        INTEGER_16 => integer(3, i16::from_le_bytes(array(bytes, at + 1)).into()),
        INTEGER_24 => integer(4, (i32::from_le_bytes(array(bytes, at)) >> 8).into()),
        INTEGER_32 => integer(5, i32::from_le_bytes(array(bytes, at + 1)).into()),
        INTEGER_64 => integer(9, i64::from_le_bytes(array(bytes, at + 1))),
        _ => unreachable!("no entry starts with {first:#x}"),
    }
}

/// The size of the head and text that `entry` claims to have, if it starts with a head.
#[inline]
pub fn claimed_body_size(entry: &[u8]) -> Option<usize> {
    match *entry {
        [first, ..] if BODY_SIZES[usize::from(first)] != 0 => Some(BODY_SIZES[usize::from(first)].into()),
        [high @ MEDIUM_TEXT..LONG_TEXT, low, ..] => {
            Some(2 + usize::from(u16::from_be_bytes([high, low]) & 0xfff))
        }
        [LONG_TEXT, a, b, c, d, ..] => Some(5 + u32::from_le_bytes([a, b, c, d]) as usize),
        _ => None,
    }
}

/// The size of the head and text by the first byte, or zero where that byte does not tell.
static BODY_SIZES: [u8; 256] = {
    let mut sizes = [0; 256];
    let mut first = 0;
    while first <= INTEGER_64 {
        sizes[first as usize] = match first {
            ..SHORT_TEXT => 1,
            SHORT_TEXT..INTEGER_13 => 1 + first - SHORT_TEXT,
            INTEGER_13..MEDIUM_TEXT => 2,
            INTEGER_16..INTEGER_64 => 3 + (first - INTEGER_16),
            INTEGER_64 => 9,
            _ => 0,
        };
        first += 1;
    }
    sizes
};

/// Where the entry that starts at `at` ends.
#[inline(always)]
pub fn skip(bytes: &[u8], at: usize) -> usize {
    // Each hop waits for the one before, so short text is spared the second load from the table.
    let first = bytes[at];
    if first & 0xc0 == SHORT_TEXT {
        return at + usize::from(first) + 2 - usize::from(SHORT_TEXT);
    }
    match BODY_SIZES[usize::from(first)] {
        0 => at + with_trailer(claimed_body_size(&bytes[at..]).expect("an entry starts here")),
        body_size => at + usize::from(body_size) + 1,
    }
}

/// Where the entry that ends at `end` starts.
#[inline(always)]
pub fn skip_back(bytes: &[u8], end: usize) -> usize {
    let mut at = end - 1;
    if bytes[at] < MORE {
        return at - usize::from(bytes[at]);
    }
    let (mut body_size, mut shift) = (0, 0);
    while bytes[at] >= MORE {
        body_size |= usize::from(bytes[at] & !MORE) << shift;
        shift += 7;
        at -= 1;
    }
    at - (body_size | usize::from(bytes[at]) << shift)
}
