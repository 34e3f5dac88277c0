//! The comparisons that make `SET` and `DELEX` conditional.

use xxhash_rust::xxh3::xxh3_64;

use crate::engine::Error;
use crate::value::Str;

const DIGEST_DIGITS: usize = 16;
const BAD_DIGEST: Error = Error::new("ERR must be exactly 16 hexadecimal characters");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    DigestEqual,
    DigestUnequal,
}

impl Comparison {
    pub fn named(keyword: &[u8]) -> Option<Self> {
        match keyword {
            b"IFEQ" => Some(Self::Equal),
            b"IFNE" => Some(Self::Unequal),
            b"IFDEQ" => Some(Self::DigestEqual),
            b"IFDNE" => Some(Self::DigestUnequal),
            _ => None,
        }
    }

    /// A missing string is unequal to everything.
    pub fn holds(self, string: Option<&Str>, operand: &[u8]) -> Result<bool, Error> {
        let is_equal = match (self, string) {
            (_, None) => false,
            (Self::Equal | Self::Unequal, Some(string)) => **string == *operand,
            (_, Some(_)) if operand.len() != DIGEST_DIGITS => return Err(BAD_DIGEST),
            (_, Some(string)) => digest(string).as_bytes().eq_ignore_ascii_case(operand),
        };
        Ok(is_equal == matches!(self, Self::Equal | Self::DigestEqual))
    }
}

pub fn digest(bytes: &[u8]) -> String {
    format!("{:0DIGEST_DIGITS$x}", xxh3_64(bytes))
}
