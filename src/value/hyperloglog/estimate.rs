//! From elements to ranks, and from ranks to a count.
//!
//! The estimator is the improved one of Otmar Ertl, "New cardinality estimation algorithms for
//! HyperLogLog sketches" (arXiv:1702.01284), which needs no table of corrections at either end.

use std::f64::consts::LN_2;

use super::{INDEX_BITS, REGISTERS, Registers};
use crate::collections::Vectors;

/// The bits of a hash that decide its rank: `q` in the paper.
const RANKING_BITS: usize = (u64::BITS - INDEX_BITS) as usize;

/// What one element says about one register.
#[derive(Clone, Copy)]
pub struct Observation {
    pub index: usize,
    pub rank: u8,
}

impl Observation {
    #[inline]
    pub fn of(element: &[u8]) -> Self {
        let hash = murmur_64a(element);
        let zeros = (hash >> INDEX_BITS).trailing_zeros().min(RANKING_BITS as u32);
        Self { index: hash as usize % REGISTERS, rank: zeros as u8 + 1 }
    }
}

/// Austin Appleby's MurmurHash64A, with the seed that the format fixes.
#[inline]
fn murmur_64a(bytes: &[u8]) -> u64 {
    const SEED: u64 = 0xadc8_3b19;
    let multiply = |word: u64| word.wrapping_mul(0xc6a4_a793_5bd1_e995);
    let fold = |word: u64| word ^ word >> 47;
    let (words, tail) = bytes.as_chunks();
    let mut hash = SEED ^ multiply(bytes.len() as u64);
    for &word in words {
        hash = multiply(hash ^ multiply(fold(multiply(u64::from_le_bytes(word)))));
    }
    if !tail.is_empty() {
        hash = multiply(hash ^ tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
    }
    fold(multiply(fold(hash)))
}

/// How many registers have each rank.
pub struct Histogram([u32; 64]);

impl Histogram {
    pub const EMPTY: Self = Self([0; 64]);

    /// Ranks rarely pass thirty, and a pass of vector comparisons for each is
    /// several times quicker than one pass of scattered increments.
    pub fn of(registers: &Registers, vectors: Vectors) -> Self {
        let (mut histogram, mut uncounted, mut rank) = (Self::EMPTY, REGISTERS, 0);
        while uncounted > 0 {
            let count = vectors.run(
                #[inline(always)]
                || count_equal(registers, rank),
            );
            histogram.add(rank, count);
            (uncounted, rank) = (uncounted - count, rank + 1);
        }
        histogram
    }

    #[inline(always)]
    pub fn add(&mut self, rank: u8, registers: usize) {
        self.0[usize::from(rank)] += registers as u32;
    }

    pub fn estimate(&self) -> u64 {
        let registers = REGISTERS as f64;
        let saturated = registers * tau(1.0 - f64::from(self.0[RANKING_BITS + 1]) / registers);
        let ranked =
            self.0[1..=RANKING_BITS].iter().rfold(saturated, |sum, &count| (sum + f64::from(count)) / 2.0);
        let sum = ranked + registers * sigma(f64::from(self.0[0]) / registers);
        (0.5 / LN_2 * registers * registers / sum).round() as i64 as u64
    }
}

#[inline(always)]
fn count_equal(registers: &Registers, rank: u8) -> usize {
    // Enough lanes that none counts past 255.
    const LANES: usize = 128;
    let mut lanes = [0u8; LANES];
    for row in registers.0.as_chunks::<LANES>().0 {
        for (lane, &register) in lanes.iter_mut().zip(row) {
            *lane = lane.wrapping_add((register == rank).into());
        }
    }
    let mut count = 0u16;
    for &lane in &lanes {
        count += u16::from(lane);
    }
    count.into()
}

/// Adds terms to `sum` until they no longer change it.
fn converge(mut sum: f64, mut next_term: impl FnMut() -> f64) -> f64 {
    loop {
        let next = sum + next_term();
        if next == sum {
            return sum;
        }
        sum = next;
    }
}

/// The correction for the share of registers that are still zero.
fn sigma(share: f64) -> f64 {
    if share == 1.0 {
        return f64::INFINITY;
    }
    let (mut power, mut weight) = (share, 0.5);
    converge(share, || {
        (power, weight) = (power * power, weight * 2.0);
        power * weight
    })
}

/// The correction for the share of registers that are not yet saturated.
fn tau(share: f64) -> f64 {
    if share == 0.0 || share == 1.0 {
        return 0.0;
    }
    let (mut root, mut weight) = (share, 1.0);
    let sum = converge(1.0 - share, || {
        (root, weight) = (root.sqrt(), weight / 2.0);
        -(1.0 - root) * (1.0 - root) * weight
    });
    sum / 3.0
}
