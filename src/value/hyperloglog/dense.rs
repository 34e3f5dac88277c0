//! Every register in six bits, four to each three bytes, from the lowest bit up.
//!
//! ```text
//! | bbaaaaaa | ccccbbbb | ddddddcc |
//! ```

use super::{Observation, REGISTERS, Registers};
use crate::collections::Vectors;

const RANK_BITS: usize = 6;
const RANK_MASK: u8 = (1 << RANK_BITS) - 1;

pub const BYTES: usize = REGISTERS * RANK_BITS / 8;

/// The groups of four that go through each step together. Moving bytes and shifting bits in loops of their own,
/// of this length, is what lets the compiler keep them in vectors.
const BLOCK: usize = 64;

/// Returns whether the register was lower.
#[inline]
pub fn raise(bytes: &mut [u8], Observation { index, rank }: Observation) -> bool {
    let group = &mut bytes.as_chunks_mut().0[index / 4];
    let [low, middle, high] = *group;
    let (word, shift) = (u32::from_le_bytes([low, middle, high, 0]), RANK_BITS * (index % 4));
    let old = (word >> shift) as u8 & RANK_MASK;
    if old < rank {
        let [raised @ .., _] = (word + (u32::from(rank - old) << shift)).to_le_bytes();
        *group = raised;
    }
    old < rank
}

pub fn merge_into(bytes: &[u8], union: &mut Registers, vectors: Vectors) {
    vectors.run(
        #[inline(always)]
        || {
            let blocks = bytes.as_chunks().0.as_chunks::<BLOCK>().0;
            for (groups, ranks) in blocks.iter().zip(union.0.as_chunks_mut::<{ 4 * BLOCK }>().0) {
                let mut words = [[0; 4]; BLOCK];
                for (word, &[low, middle, high]) in words.iter_mut().zip(groups) {
                    *word = [low, middle, high, 0];
                }
                words.iter_mut().for_each(spread);
                for (rank, &other) in ranks.iter_mut().zip(words.as_flattened()) {
                    *rank = other.max(*rank);
                }
            }
        },
    );
}

pub fn pack(registers: &Registers, bytes: &mut [u8], vectors: Vectors) {
    vectors.run(
        #[inline(always)]
        || {
            let blocks = bytes.as_chunks_mut().0.as_chunks_mut::<BLOCK>().0;
            for (groups, ranks) in blocks.iter_mut().zip(registers.0.as_chunks().0.as_chunks::<BLOCK>().0) {
                let mut words = *ranks;
                words.iter_mut().for_each(squeeze);
                for (group, &[low, middle, high, _]) in groups.iter_mut().zip(&words) {
                    *group = [low, middle, high];
                }
            }
        },
    );
}

/// From four ranks in the lowest three bytes to a byte for each.
#[inline(always)]
fn spread(bytes: &mut [u8; 4]) {
    let word = u32::from_le_bytes(*bytes);
    let pairs = word & 0x0000_0fff | word << 4 & 0x0fff_0000;
    *bytes = (pairs & 0x003f_003f | pairs << 2 & 0x3f00_3f00).to_le_bytes();
}

/// The reverse of [`spread`].
#[inline(always)]
fn squeeze(bytes: &mut [u8; 4]) {
    let word = u32::from_le_bytes(*bytes);
    let pairs = word & 0x003f_003f | word >> 2 & 0x0fc0_0fc0;
    *bytes = (pairs & 0x0000_0fff | pairs >> 4 & 0x00ff_f000).to_le_bytes();
}
