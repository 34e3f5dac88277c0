use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::collections::listpack::tests::{integer, seeded};

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn edits_match_an_ordered_set(mut edits in vec((integer(), prop::bool::weighted(0.8)), 0..400)) {
        // Narrow numbers first, so that each width is searched at many lengths.
        edits.sort_by_key(|&(number, _)| width_of(number));
        let (mut set, mut model) = (Intset::default(), BTreeSet::new());
        for (number, is_insert) in edits {
            if is_insert {
                assert_eq!(set.insert(number), model.insert(number));
            } else {
                assert_eq!(set.remove(number), model.remove(&number));
            }
            set.verify();
            assert!(set.view().iter().eq(model.iter().copied()));
            for probe in [number, !number, number ^ 1 << 16, number ^ 1 << 32] {
                assert_eq!(set.contains(probe), model.contains(&probe));
            }
        }
    }
}

#[test]
fn the_bytes_are_those_that_redis_dumps() {
    let mut set = Intset::default();
    for number in [5, -2, 70_000] {
        set.insert(number);
    }
    assert_eq!(set.as_bytes(), b"\x04\0\0\0\x03\0\0\0\xfe\xff\xff\xff\x05\0\0\0\x70\x11\x01\0");
}

#[test]
fn malformed_bytes_are_refused() {
    for bytes in [
        &b"\x02\0\0\0\0\0\0"[..],
        b"\0\0\0\0\0\0\0\0",
        b"\x03\0\0\0\x01\0\0\0abc",
        b"\x02\x01\0\0\0\0\0\0",
        b"\x08\0\0\0\0\0\0\x20",
        b"\x02\0\0\0\x01\0\0\0abc",
        b"\x02\0\0\0\x02\0\0\0aaaa",
        b"\x02\0\0\0\x02\0\0\0bbaa",
    ] {
        assert!(Intset::validate(bytes).is_none(), "{bytes:?}");
    }
}
