//! The id of an entry: a time in milliseconds, and a sequence number within it.

use std::ops::Deref;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    pub millis: u64,
    pub sequence: u64,
}

impl Id {
    /// Below the id of any entry.
    pub const ZERO: Self = Self::new(0, 0);
    pub const MAX: Self = Self::new(u64::MAX, u64::MAX);

    pub const fn new(millis: u64, sequence: u64) -> Self {
        Self { millis, sequence }
    }

    #[inline]
    pub fn next(self) -> Option<Self> {
        self.number().checked_add(1).map(Self::from_number)
    }

    pub fn previous(self) -> Option<Self> {
        self.number().checked_sub(1).map(Self::from_number)
    }

    /// As in `1526919030474-55`.
    #[inline]
    pub fn text(self) -> IdText {
        let mut text = IdText { bytes: [b'-'; IdText::BYTES_MAX], len: 0 };
        text.push(self.millis);
        text.len += 1;
        text.push(self.sequence);
        text
    }

    pub fn to_be_bytes(self) -> [u8; 16] {
        self.number().to_be_bytes()
    }

    pub fn from_be_bytes(bytes: [u8; 16]) -> Self {
        Self::from_number(u128::from_be_bytes(bytes))
    }

    pub(super) fn number(self) -> u128 {
        u128::from(self.millis) << 64 | u128::from(self.sequence)
    }

    pub(super) fn from_number(number: u128) -> Self {
        Self::new((number >> 64) as u64, number as u64)
    }
}

pub struct IdText {
    bytes: [u8; Self::BYTES_MAX],
    len: usize,
}

impl IdText {
    const BYTES_MAX: usize = 2 * (u64::MAX.ilog10() as usize + 1) + 1;

    #[inline]
    fn push(&mut self, number: u64) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(number).as_bytes();
        self.bytes[self.len..][..digits.len()].copy_from_slice(digits);
        self.len += digits.len();
    }
}

impl Deref for IdText {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl AsRef<[u8]> for IdText {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}
