//! A member of a collection, as it is stored.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

/// Room for any `i64` as text.
pub type Digits = itoa::Buffer;

/// A string that a packed encoding may have stored as the integer it spells.
///
/// `Bytes` can spell an integer too (tables keep all members as text), so elements compare as text.
#[derive(Clone, Copy, Debug)]
pub enum Element<'a> {
    Integer(i64),
    Bytes(&'a [u8]),
}

impl<'a> Element<'a> {
    /// The most compact form of `bytes`.
    #[inline]
    pub fn compact(bytes: &'a [u8]) -> Self {
        parse_integer(bytes).map_or(Self::Bytes(bytes), Self::Integer)
    }

    /// The element as text, written into `digits` if it is stored as an integer.
    #[inline]
    pub fn text<'b>(self, digits: &'b mut Digits) -> &'b [u8]
    where
        'a: 'b,
    {
        match self {
            Self::Integer(number) => digits.format(number).as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }

    #[inline]
    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(number),
            Self::Bytes(bytes) => parse_integer(bytes),
        }
    }

    pub fn to_vec(self) -> Vec<u8> {
        self.text(&mut Digits::new()).to_vec()
    }
}

impl PartialEq for Element<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bytes(left), Self::Bytes(right)) => left == right,
            _ => self.integer() == other.integer(),
        }
    }
}

impl Eq for Element<'_> {}

impl Ord for Element<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.text(&mut Digits::new()).cmp(other.text(&mut Digits::new()))
    }
}

impl PartialOrd for Element<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Without its length, which costs a round of hashing and matters only among other fields.
impl Hash for Element<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.text(&mut Digits::new()));
    }
}

/// Reads an integer that prints back as the same bytes: no plus sign, spaces, leading zeros or `-0`.
#[inline]
pub fn parse_integer(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        [b'0'] => return Some(0),
        [b'-', digits @ ..] => (true, digits),
        _ => (false, text),
    };
    // Nineteen digits cannot overflow a `u64`.
    if digits.len() > 19 || !matches!(digits, [b'1'..=b'9', ..]) {
        return None;
    }
    let magnitude = digits
        .iter()
        .try_fold(0u64, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0')))?;
    if negative { 0i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_canonical_integers_parse() {
        for number in [0, 1, -1, 10, i64::MAX, i64::MIN] {
            assert_eq!(parse_integer(number.to_string().as_bytes()), Some(number));
        }
        for text in
            ["", "-", "-0", "+1", "01", " 1", "1 ", "1a", "9223372036854775808", "-9223372036854775809"]
        {
            assert_eq!(parse_integer(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn elements_compare_as_text() {
        assert_eq!(Element::Integer(7), Element::Bytes(b"7"));
        assert_ne!(Element::Integer(7), Element::Bytes(b"07"));
        assert_ne!(Element::Bytes(b"a"), Element::Bytes(b"b"));
    }
}
