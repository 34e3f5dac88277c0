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
            for (&[low, middle, high], ranks) in
                bytes.as_chunks().0.iter().zip(union.0.as_chunks_mut::<4>().0)
            {
                ranks[0] = ranks[0].max(low & RANK_MASK);
                ranks[1] = ranks[1].max((low >> 6 | middle << 2) & RANK_MASK);
                ranks[2] = ranks[2].max((middle >> 4 | high << 4) & RANK_MASK);
                ranks[3] = ranks[3].max(high >> 2);
            }
        },
    );
}

pub fn pack(registers: &Registers, bytes: &mut [u8], vectors: Vectors) {
    vectors.run(
        #[inline(always)]
        || {
            for (&[a, b, c, d], group) in registers.0.as_chunks().0.iter().zip(bytes.as_chunks_mut().0) {
                *group = [a | b << 6, b >> 2 | c << 4, c >> 4 | d << 2];
            }
        },
    );
}
