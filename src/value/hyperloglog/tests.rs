use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::value::Typed;

#[test]
fn passes_its_self_test_with_any_instructions() {
    for vectors in [Vectors::Widest, Vectors::Baseline] {
        assert_eq!(self_test(&mut SmallRng::seed_from_u64(1), 3000, vectors), Ok(()));
    }
}

/// Crowded registers make runs split and join.
#[test]
fn agrees_with_plain_registers() {
    let mut rng = SmallRng::seed_from_u64(2);
    for (spread, ranks, bytes_max) in
        [(40, 4, 3000), (REGISTERS, 33, 600), (300, 35, 3000), (REGISTERS, 33, 0)]
    {
        let (mut string, mut model) = (Str::new(b"key"), Registers::ZERO);
        let sketch = HyperLogLog::create(&mut string);
        for _ in 0..400 {
            let (index, rank) = (REGISTERS - 1 - rng.random_range(0..spread), rng.random_range(1..ranks));
            assert_eq!(sketch.raise(Observation { index, rank }, bytes_max), Ok(rank > model.0[index]));
            model.0[index] = model.0[index].max(rank);
            assert!(sketch.registers(Vectors::Widest) == Ok(model.clone()));
        }
        assert_eq!(sketch.recount(Vectors::Widest), Ok(model.count(Vectors::Baseline)));
    }
}

#[test]
fn damage_is_reported_and_changes_nothing() {
    let (mut rng, mut faults) = (SmallRng::seed_from_u64(3), 0);
    for _ in 0..2000 {
        let elements: [[u8; 4]; 20] = rng.random();
        let elements = elements.each_ref().map(|element| &element[..]);
        let mut string = Str::new(b"key");
        HyperLogLog::create(&mut string).add(&elements[..10], 3000).unwrap();
        let at = rng.random_range(HEADER..string.len());
        string.splice(
            at..rng.random_range(at..=string.len()),
            &rng.random::<[u8; 2]>()[rng.random_range(0..2)..],
        );
        let damaged = string.to_vec();
        let sketch = HyperLogLog::open_mut(&mut string).unwrap();
        if sketch.add(&elements[10..], 60).is_err() {
            assert_eq!(sketch.recount(Vectors::Widest), Err(Fault::Corrupt));
            assert_eq!(*string, damaged);
            faults += 1;
        }
    }
    assert!(faults > 1000);
}
