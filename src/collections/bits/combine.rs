//! Boolean operations on whole rows of bits.

use crate::collections::Vectors;

/// The result is built in blocks that stay in the fastest cache while each source passes over them.
const BLOCK_BYTES: usize = 4096;
const STRIP_BYTES: usize = 128;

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
        // A missing second source counts as zeros, which only this operator would notice.
        if self == Self::All && others.is_empty() {
            return first.to_vec();
        }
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
        mut others: impl Iterator<Item = &'a [u8]> + Clone,
    ) {
        let start = result.len();
        match self {
            Self::All => reduce(result, end, first, others, |bits, other| bits & other),
            Self::Any => reduce(result, end, first, others, |bits, other| bits | other),
            Self::Odd => reduce(result, end, first, others, |bits, other| bits ^ other),
            Self::FirstAlone => reduce(result, end, first, others, |bits, other| bits & !other),
            Self::NotFirst => reduce(result, end, first, others, |bits, _| !bits),
            Self::OthersButNotFirst | Self::FirstAndAnother => {
                reduce(result, end, others.next().unwrap_or_default(), others, |bits, other| bits | other);
                let flip = if self == Self::FirstAndAnother { 0 } else { u8::MAX };
                fold(&mut result[start..], first, |bits, first| bits & (first ^ flip));
            }
            Self::ExactlyOne => keep_unrepeated(result, end, first, others),
        }
    }
}

#[inline(always)]
fn part(source: &[u8], start: usize, end: usize) -> &[u8] {
    &source[start.min(source.len())..end.min(source.len())]
}

/// Extends `result` to the length `end` with all the sources combined. The first two take one pass.
#[inline(always)]
fn reduce<'a>(
    result: &mut Vec<u8>,
    end: usize,
    first: &[u8],
    mut others: impl Iterator<Item = &'a [u8]>,
    combine: impl Fn(u8, u8) -> u8 + Copy,
) {
    let (start, second) = (result.len(), others.next().unwrap_or_default());
    let common = first.len().min(second.len());
    result.extend(first.iter().zip(second).map(|(&first, &second)| combine(first, second)));
    result.extend(first[common..].iter().map(|&first| combine(first, 0)));
    result.extend(second[common..].iter().map(|&second| combine(0, second)));
    result.resize(end, 0);
    for other in others {
        fold(&mut result[start..], other, combine);
    }
}

/// Leaves alone the part of `block` that `source` does not reach.
#[inline(always)]
fn fold(block: &mut [u8], source: &[u8], combine: impl Fn(u8, u8) -> u8) {
    for (bits, &other) in block.iter_mut().zip(source) {
        *bits = combine(*bits, other);
    }
}

/// Extends `result` to the length `end` with the bits that only one source has. That takes two
/// tallies, so it goes in strips short enough for both to stay in vector registers.
#[inline(always)]
fn keep_unrepeated<'a>(
    result: &mut Vec<u8>,
    end: usize,
    first: &[u8],
    others: impl Iterator<Item = &'a [u8]> + Clone,
) {
    for start in (0..end - result.len()).step_by(STRIP_BYTES) {
        let (mut seen, mut once) = (strip(first, start), strip(first, start));
        for other in others.clone() {
            let other = strip(other, start);
            for index in 0..STRIP_BYTES {
                once[index] = once[index] & !other[index] | other[index] & !seen[index];
                seen[index] |= other[index];
            }
        }
        match end - result.len() {
            STRIP_BYTES.. => result.extend_from_slice(&once),
            left => result.extend_from_slice(&{ once }[..left]),
        }
    }
}

#[inline(always)]
fn strip(source: &[u8], start: usize) -> [u8; STRIP_BYTES] {
    let rest = source.get(start..).unwrap_or_default();
    rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; STRIP_BYTES];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    })
}
