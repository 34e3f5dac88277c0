//! Boolean operations on whole rows of bits.

use crate::collections::Vectors;

/// The result is built in blocks that stay in the fastest cache while each source passes over them.
const BLOCK_BYTES: usize = 4096;

/// Which bits a result has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    All,
    Any,
    Odd,
    ExactlyOne,
    NotFirst,
    FirstAlone,
    OthersButNotFirst,
    FirstAndAnother,
}

impl Operator {
    /// The result is as long as the longest source.
    pub fn apply(self, first: &[u8], mut others: Vec<&[u8]>) -> Vec<u8> {
        let len = others.iter().fold(first.len(), |len, other| len.max(other.len()));
        let live_len = match self {
            Self::All => others.iter().fold(first.len(), |len, other| len.min(other.len())),
            Self::FirstAlone | Self::FirstAndAnother => first.len(),
            _ => len,
        };
        let mut result = Vec::with_capacity(len);
        for start in (0..live_len).step_by(BLOCK_BYTES) {
            let end = live_len.min(start + BLOCK_BYTES);
            others.retain(|other| other.len() > start);
            let (first, others) =
                (part(first, start, end), others.iter().map(|other| part(other, start, end)));
            Vectors::Widest.run(
                #[inline(always)]
                || self.extend(&mut result, end, first, others),
            );
        }
        result.resize(len, 0);
        result
    }

    /// Brings `result` up to the length `end`, from the parts of the sources that lie in between.
    #[inline(always)]
    fn extend<'a>(
        self,
        result: &mut Vec<u8>,
        end: usize,
        first: &'a [u8],
        mut others: impl Iterator<Item = &'a [u8]>,
    ) {
        let (start, unites_others) =
            (result.len(), matches!(self, Self::OthersButNotFirst | Self::FirstAndAnother));
        result.extend_from_slice(if unites_others { others.next().unwrap_or_default() } else { first });
        result.resize(end, 0);
        let block = &mut result[start..];
        match self {
            Self::All => fold(block, others, |bits, other| bits & other),
            Self::Odd => fold(block, others, |bits, other| bits ^ other),
            Self::FirstAlone => fold(block, others, |bits, other| bits & !other),
            Self::NotFirst => fold(block, [first], |_, first| !first),
            Self::ExactlyOne => keep_unrepeated(block, others),
            Self::Any | Self::OthersButNotFirst | Self::FirstAndAnother => {
                fold(block, others, |bits, other| bits | other)
            }
        }
        match self {
            Self::OthersButNotFirst => fold(block, [first], |bits, first| bits & !first),
            Self::FirstAndAnother => fold(block, [first], |bits, first| bits & first),
            _ => {}
        }
    }
}

#[inline(always)]
fn part(source: &[u8], start: usize, end: usize) -> &[u8] {
    &source[start.min(source.len())..end.min(source.len())]
}

#[inline(always)]
fn fold<'a>(block: &mut [u8], sources: impl IntoIterator<Item = &'a [u8]>, combine: impl Fn(u8, u8) -> u8) {
    for source in sources {
        for (bits, &other) in block.iter_mut().zip(source) {
            *bits = combine(*bits, other);
        }
    }
}

#[inline(always)]
fn keep_unrepeated<'a>(block: &mut [u8], sources: impl Iterator<Item = &'a [u8]>) {
    let mut repeated = [0; BLOCK_BYTES];
    for source in sources {
        for ((seen, repeated), other) in block.iter_mut().zip(&mut repeated).zip(source) {
            *repeated |= *seen & other;
            *seen |= other;
        }
    }
    fold(block, [&repeated[..]], |seen, repeated| seen & !repeated);
}
