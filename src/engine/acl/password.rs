//! Passwords, which are kept only as their SHA-256.

use std::fmt;

use subtle::{Choice, ConstantTimeEq};

const DIGEST_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Digest([u8; DIGEST_BYTES]);

impl Digest {
    pub fn of(password: &[u8]) -> Self {
        let digest = ring::digest::digest(&ring::digest::SHA256, password);
        Self(digest.as_ref().try_into().expect("that is the length of a SHA-256"))
    }

    /// From 64 hexadecimal digits in lower case.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let digit = |byte: u8| char::from(byte).to_digit(16).filter(|_| !byte.is_ascii_uppercase());
        let (pairs, []) = text.as_chunks() else { return None };
        let bytes = pairs.iter().map(|&[high, low]| Some((digit(high)? * 16 + digit(low)?) as u8));
        bytes.collect::<Option<Vec<_>>>()?.try_into().ok().map(Self)
    }

    /// Takes the same time whichever of `digests` is this one, and however near the others come.
    pub fn is_among(&self, digests: &[Self]) -> bool {
        digests.iter().fold(Choice::from(0), |found, digest| found | digest.0.ct_eq(&self.0)).into()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}
