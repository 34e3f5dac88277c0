//! Checks that a running server can make of its own kernels and estimates.

use rand::{Rng, RngExt};

use super::{Encoding, HyperLogLog, Observation, REGISTERS, Registers, dense};
use crate::collections::Vectors;
use crate::value::{Str, Typed};

const PACKING_ROUNDS: usize = 50;
const ELEMENTS: u64 = 1_000_000;

/// An error of six standard deviations is no accident.
const TOLERANCE: f64 = 6.0 * 1.04 / REGISTERS.isqrt() as f64;

/// Says what is wrong, if anything is.
pub fn self_test(rng: &mut impl Rng, sparse_bytes_max: usize, vectors: Vectors) -> Result<(), String> {
    (0..PACKING_ROUNDS).try_for_each(|_| check_packing(rng, vectors))?;
    check_counts(rng.random(), sparse_bytes_max, vectors)
}

fn check_packing(rng: &mut impl Rng, vectors: Vectors) -> Result<(), String> {
    let registers = Registers(std::array::from_fn(|_| rng.random_range(0..64)));
    let (mut packed, mut raised, mut unpacked) = ([0; dense::BYTES], [0; dense::BYTES], Registers::ZERO);
    dense::pack(&registers, &mut packed, vectors);
    dense::merge_into(&packed, &mut unpacked, vectors);
    for (index, &rank) in registers.0.iter().enumerate() {
        dense::raise(&mut raised, Observation { index, rank });
    }
    if unpacked == registers && packed == raised {
        Ok(())
    } else {
        Err("registers change when packed".into())
    }
}

/// Feeds the same elements to a HyperLogLog and to plain registers, and compares at each power of ten.
fn check_counts(seed: u64, sparse_bytes_max: usize, vectors: Vectors) -> Result<(), String> {
    let (mut string, mut plain) = (Str::new(b""), Registers::ZERO);
    let sketch = HyperLogLog::create(&mut string);
    let damaged = |_| "the sparse encoding has been damaged".to_owned();
    let mut checkpoint = 1;
    for added in 1..=ELEMENTS {
        let element = (added ^ seed).to_le_bytes();
        sketch.add(&[&element], sparse_bytes_max).map_err(damaged)?;
        let Observation { index, rank } = Observation::of(&element);
        plain.0[index] = plain.0[index].max(rank);
        if added < checkpoint {
            continue;
        }
        checkpoint *= 10;
        let count = sketch.recount(vectors).map_err(damaged)?;
        if count != plain.count(vectors) {
            return Err(format!("the encodings disagree after {added} elements"));
        } else if sketch.encoding() == Encoding::Dense
            && added < sparse_bytes_max.min(dense::BYTES) as u64 / 20
        {
            return Err(format!("the sparse encoding was left after {added} elements"));
        } else if count.abs_diff(added) > (TOLERANCE * added as f64).ceil() as u64 + 1 {
            return Err(format!("{added} elements were counted as {count}"));
        }
    }
    Ok(())
}
