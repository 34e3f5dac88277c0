//! One position of an array, in eight bytes.
//!
//! Most elements are numbers or short words, and fit there whole. The low bits say how:
//!
//! ```text
//! integer   | value: 62                          | 01 |
//! decimal   | digits: 56 | negative | places: 5  | 10 |      -12.50 is 1250 with 2 places
//! short     | text: 56   | 000 | length: 3       | 11 |
//! vacant    | 0                                 | 100 |
//! ```
//!
//! The low byte is never zero, which leaves the compiler that value to mark a pointer to longer text.

use std::num::NonZeroU8;

use crate::collections::footprint::{Footprint, Progress};
use crate::collections::{Blob, Digits, parse_integer};
use crate::resp::print_fixed_point;
use crate::sys::Mover;

const TAG: u64 = 0b11;
const INTEGER: u64 = 0b01;
const DECIMAL: u64 = 0b10;
const SHORT: u64 = 0b11;
const VACANT: u64 = 0b100;
const NEGATIVE: u64 = 1 << 7;

/// The longest decimal that is kept as its digits, a sign and a point included.
const DECIMAL_BYTES_MAX: usize = 24;

#[derive(Clone, Debug)]
pub struct Cell(Form);

#[derive(Clone, Debug)]
enum Form {
    Word(NonZeroU8, [u8; 7]),
    Long(Blob),
}

const _: () = assert!(size_of::<Cell>() == 8);

/// Room for the text of a number.
#[derive(Default)]
pub struct Scratch {
    integer: Digits,
    decimal: [u8; DECIMAL_BYTES_MAX],
}

impl Default for Cell {
    #[inline]
    fn default() -> Self {
        Self::from_word(VACANT)
    }
}

impl Cell {
    #[inline]
    pub fn new(text: &[u8]) -> Self {
        let integer = parse_integer(text).filter(|&number| number << 2 >> 2 == number);
        let word = integer
            .map(|number| (number << 2) as u64 | INTEGER)
            .or_else(|| short(text))
            .or_else(|| decimal(text));
        word.map_or_else(|| Self(Form::Long(Blob::new(&[text]))), Self::from_word)
    }

    #[inline]
    pub fn text<'a>(&'a self, scratch: &'a mut Scratch) -> &'a [u8] {
        let (word, bytes) = match &self.0 {
            Form::Long(text) => return text,
            Form::Word(low, bytes) => (join(*low, bytes), bytes),
        };
        match word & TAG {
            INTEGER => scratch.integer.format(word as i64 >> 2).as_bytes(),
            DECIMAL => print_decimal(word, &mut scratch.decimal),
            _ => &bytes[..(word >> 2 & 7) as usize],
        }
    }

    /// The integer that the text spells, if any.
    #[inline]
    pub fn integer(&self) -> Option<i64> {
        match &self.0 {
            Form::Long(text) => parse_integer(text),
            Form::Word(low, bytes) => {
                (u64::from(low.get()) & TAG == INTEGER).then(|| join(*low, bytes) as i64 >> 2)
            }
        }
    }

    #[inline]
    pub(super) fn is_occupied(&self) -> bool {
        !matches!(self.0, Form::Word(low, _) if u64::from(low.get()) == VACANT)
    }

    #[inline]
    fn from_word(word: u64) -> Self {
        let [low, bytes @ ..] = word.to_le_bytes();
        Self(Form::Word(NonZeroU8::new(low).expect("every tag has a bit set"), bytes))
    }
}

impl Footprint for Cell {
    fn heap_bytes(&self, samples: usize) -> usize {
        match &self.0 {
            Form::Word(..) => 0,
            Form::Long(text) => text.heap_bytes(samples),
        }
    }

    fn compact(&mut self, progress: Progress, mover: &mut Mover) -> Option<Progress> {
        match &mut self.0 {
            Form::Word(..) => None,
            Form::Long(text) => text.compact(progress, mover),
        }
    }
}

#[inline]
fn join(low: NonZeroU8, &[a, b, c, d, e, f, g]: &[u8; 7]) -> u64 {
    u64::from_le_bytes([low.get(), a, b, c, d, e, f, g])
}

#[inline]
fn short(text: &[u8]) -> Option<u64> {
    let bytes = || text.iter().rev().fold(0, |word, &byte| (word | u64::from(byte)) << 8);
    (text.len() < 8).then(|| bytes() | (text.len() as u64) << 2 | SHORT)
}

/// Takes only what `print_decimal` gives back: a whole part with no leading zero, and a point.
fn decimal(text: &[u8]) -> Option<u64> {
    if text.len() > DECIMAL_BYTES_MAX {
        return None;
    }
    let (sign, magnitude) = text.strip_prefix(b"-").map_or((0, text), |magnitude| (NEGATIVE, magnitude));
    let (whole @ ([b'0'] | [b'1'..=b'9', ..]), [_, fraction @ ..]) =
        magnitude.split_at(memchr::memchr(b'.', magnitude)?)
    else {
        return None;
    };
    let push = |digits: u64, digit: &u8| {
        digit
            .is_ascii_digit()
            .then(|| digits * 10 + u64::from(digit - b'0'))
            .filter(|&digits| digits < 1 << 56)
    };
    let digits = whole.iter().chain(fraction).try_fold(0, push)?;
    Some(digits << 8 | sign | (fraction.len() as u64) << 2 | DECIMAL)
}

fn print_decimal(word: u64, room: &mut [u8; DECIMAL_BYTES_MAX]) -> &[u8] {
    let mut start = print_fixed_point(word >> 8, (word >> 2 & 31) as usize, room);
    if word & NEGATIVE != 0 {
        start -= 1;
        room[start] = b'-';
    }
    &room[start..]
}
