//! What the property tests of several types share.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::Tuning;
use super::array::Slicing;
use super::tuning::PackedLimit;
use crate::collections::Hasher;
use crate::collections::quicklist::{NodeLimit, Packing};
use crate::config::Config;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

pub fn rng() -> SmallRng {
    SmallRng::seed_from_u64(1)
}

/// Limits that a few steps cross.
pub fn small_tuning() -> Tuning {
    let packed = PackedLimit { entries: 8, element_bytes: 20 };
    Tuning {
        hasher: Hasher::new(&mut rng()),
        list: Packing { limit: NodeLimit::Entries(8), compress_depth: 1 },
        list_new_node_bytes: usize::MAX,
        hash: packed,
        set: packed,
        intset_entries: 10,
        sorted_set: packed,
        array: Slicing { size: 256, sparse_max: 4, sparse_min: 2 },
        ..Tuning::new(&Config::default(), Hasher::new(&mut rng()))
    }
}

/// Names that often repeat: integers, short text, and now and then text too long to be packed.
pub fn name() -> impl Strategy<Value = Vec<u8>> {
    let names = prop_oneof![
        20 => (-3..5i64).prop_map(|number| number.to_string()),
        20 => (0..8usize).prop_map(|len| "m".repeat(len)),
        1 => prop_oneof![19..23usize, 126..130usize, 252..258usize].prop_map(|len| "x".repeat(len)),
    ];
    names.prop_map(String::into_bytes)
}
