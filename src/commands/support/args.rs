//! Reading arguments: numbers, indices and options.

use std::ops::{Deref, Range, RangeInclusive};

use crate::collections::{End, parse_integer};
use crate::engine::Error;
use crate::keyspace::{DbIndex, Keyspace};

#[inline]
pub fn integer(arg: &[u8]) -> Result<i64, Error> {
    parse_integer(arg).ok_or(Error::NOT_INTEGER)
}

/// With Redis's usual errors, one for a non-integer and one that names the range.
pub fn integer_in(arg: &[u8], range: RangeInclusive<i64>) -> Result<i64, Error> {
    Some(integer(arg)?).filter(|number| range.contains(number)).ok_or_else(|| {
        format!("ERR value is out of range, value must between {} and {}", range.start(), range.end()).into()
    })
}

/// An integer of at least `least`, for callers that have one error for anything else.
#[inline]
pub fn at_least(arg: &[u8], least: usize) -> Option<usize> {
    parse_integer(arg).and_then(|number| usize::try_from(number).ok()).filter(|&number| number >= least)
}

/// Zero or more.
#[inline]
pub fn count(arg: &[u8]) -> Result<usize, Error> {
    at_least(arg, 0).ok_or(Error::NOT_POSITIVE)
}

pub fn zero_as_unlimited(limit: usize) -> usize {
    if limit == 0 { usize::MAX } else { limit }
}

/// How many keys follow: one or more.
pub fn key_count(arg: &[u8]) -> Result<usize, Error> {
    at_least(arg, 1).ok_or(Error::new("ERR numkeys should be greater than 0"))
}

/// One of two words, for the front and the back: `LEFT` and `RIGHT`, or `MIN` and `MAX`.
pub fn end(arg: &[u8], words: [&str; 2]) -> Result<End, Error> {
    let mut named = words.into_iter().zip([End::Front, End::Back]);
    named.find(|(word, _)| arg.eq_ignore_ascii_case(word.as_bytes())).map(|(_, end)| end).ok_or(Error::SYNTAX)
}

/// The elements from `start` to `stop` inclusive, where negative numbers count from the end.
#[inline]
pub fn span(start: i64, stop: i64, len: usize) -> Range<usize> {
    let from_front = |index: i64| if index < 0 { index + len as i64 } else { index };
    let clamp = |index: i64| index.clamp(0, len as i64) as usize;
    let range = clamp(from_front(start))..clamp(from_front(stop).saturating_add(1));
    if range.is_empty() { 0..0 } else { range }
}

/// As `span`, but a `stop` that is far before a string is moved to its start.
#[inline]
pub fn string_span(start: i64, stop: i64, len: usize) -> Range<usize> {
    span(start, stop.max(-(len as i64)), len)
}

pub fn database(arg: &[u8], keyspace: &Keyspace) -> Result<DbIndex, Error> {
    keyspace.index(integer_in(arg, i32::MIN.into()..=i32::MAX.into())?).ok_or(Error::NO_SUCH_DATABASE)
}

/// An argument in upper case, to be matched against the names of options.
pub struct Keyword<'a> {
    /// As it was sent.
    pub given: &'a [u8],
    upper: [u8; Keyword::BYTES_MAX],
}

impl<'a> Keyword<'a> {
    /// Longer than any option's name, so that a longer argument, cut short, matches none.
    const BYTES_MAX: usize = 32;

    #[inline]
    pub fn new(given: &'a [u8]) -> Self {
        let mut upper = [0; Self::BYTES_MAX];
        upper.iter_mut().zip(given).for_each(|(upper, given)| *upper = given.to_ascii_uppercase());
        Self { given, upper }
    }
}

impl Deref for Keyword<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.upper[..self.given.len().min(Self::BYTES_MAX)]
    }
}

/// The optional arguments of a command, read one by one.
///
/// ```text
/// while let Some(option) = options.keyword() {
///     match &*option {
///         b"REPLACE" => replace = true,
///         b"DB" => target = args::database(options.value()?, call.db)?,
///         _ => return Err(Error::SYNTAX),
///     }
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// What has not been read yet.
    pub rest: &'a [&'a [u8]],
}

impl<'a> Options<'a> {
    #[inline]
    pub fn new(rest: &'a [&'a [u8]]) -> Self {
        Self { rest }
    }

    #[inline]
    pub fn keyword(&mut self) -> Option<Keyword<'a>> {
        self.rest.split_off_first().map(|given| Keyword::new(given))
    }

    /// The next argument, without which the syntax is wrong.
    #[inline]
    pub fn value(&mut self) -> Result<&'a [u8], Error> {
        self.rest.split_off_first().copied().ok_or(Error::SYNTAX)
    }
}
