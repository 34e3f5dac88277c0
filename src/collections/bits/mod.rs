//! Bytes as a row of bits. Bit 0 is the highest bit of the first byte, and bits past the end read as 0.

mod combine;
mod field;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use combine::Operator;
pub use field::{Field, Overflow};

use super::Vectors;

/// A search tests this many bytes at once, as a few vectors.
const STRIDE: usize = 256;

#[inline]
fn mask(offset: usize) -> u8 {
    0x80 >> (offset % 8)
}

#[inline]
pub fn get(bytes: &[u8], offset: usize) -> bool {
    bytes.get(offset / 8).is_some_and(|byte| byte & mask(offset) != 0)
}

/// Sets a bit that exists, and returns what it was.
#[inline]
pub fn replace(bytes: &mut [u8], offset: usize, bit: bool) -> bool {
    let old = get(bytes, offset);
    bytes[offset / 8] ^= mask(offset) * u8::from(old != bit);
    old
}

/// Parts a range of bits into those before its whole bytes, those bytes, and the bits after them.
fn split(bits: Range<usize>) -> (Range<usize>, Range<usize>, Range<usize>) {
    let whole = bits.start.div_ceil(8)..bits.end / 8;
    if whole.is_empty() {
        return (bits, 0..0, 0..0);
    }
    (bits.start..8 * whole.start, whole.clone(), 8 * whole.end..bits.end)
}

/// The number of ones among `bits`, which all exist.
pub fn count_ones(bytes: &[u8], bits: Range<usize>) -> usize {
    let (head, whole, tail) = split(bits);
    let (words, rest) = bytes[whole].as_chunks();
    let in_words: usize = Vectors::Widest.run(
        #[inline(always)]
        || {
            let mut ones = 0;
            for &word in words {
                ones += u64::from_ne_bytes(word).count_ones() as usize;
            }
            ones
        },
    );
    let in_rest: usize = rest.iter().map(|byte| byte.count_ones() as usize).sum();
    in_words + in_rest + head.chain(tail).filter(|&offset| get(bytes, offset)).count()
}

/// The first of `bits`, which all exist, that is `bit`.
pub fn find(bytes: &[u8], bits: Range<usize>, bit: bool) -> Option<usize> {
    let (head, whole, tail) = split(bits);
    let find_among = |mut bits: Range<usize>| bits.find(|&offset| get(bytes, offset) == bit);
    let in_whole_bytes = || {
        let index = whole.start + find_other_than(&bytes[whole], if bit { 0 } else { u8::MAX })?;
        find_among(8 * index..8 * (index + 1))
    };
    find_among(head).or_else(in_whole_bytes).or_else(|| find_among(tail))
}

fn find_other_than(bytes: &[u8], filler: u8) -> Option<usize> {
    let skipped = Vectors::Widest.run(
        #[inline(always)]
        || {
            let mut skipped = 0;
            for stride in bytes.as_chunks::<STRIDE>().0 {
                let mut differences = 0;
                for byte in stride {
                    differences |= byte ^ filler;
                }
                if differences != 0 {
                    break;
                }
                skipped += STRIDE;
            }
            skipped
        },
    );
    bytes[skipped..].iter().position(|&byte| byte != filler).map(|index| skipped + index)
}
