use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::*;

/// Long runs of one byte with a few others, so that searches have far to go.
fn some_bytes(rng: &mut SmallRng, len_max: usize) -> Vec<u8> {
    let (filler, odds) = ([0, u8::MAX][rng.random_range(0..2)], [1, 50, 2000][rng.random_range(0..3)]);
    (0..rng.random_range(0..len_max))
        .map(|_| if rng.random_ratio(1, odds) { rng.random() } else { filler })
        .collect()
}

#[test]
fn counts_and_searches_agree_with_single_bits() {
    let mut rng = SmallRng::seed_from_u64(1);
    for len_max in [3, 40, 1500].repeat(300) {
        let bytes = some_bytes(&mut rng, len_max);
        let end = rng.random_range(0..=8 * bytes.len());
        let bits = rng.random_range(0..=end)..end;
        assert_eq!(count_ones(&bytes, bits.clone()), bits.clone().filter(|&at| get(&bytes, at)).count());
        for bit in [false, true] {
            assert_eq!(find(&bytes, bits.clone(), bit), bits.clone().find(|&at| get(&bytes, at) == bit));
        }
    }
}

#[test]
fn operators_agree_with_their_truth_tables() {
    use Operator::*;
    let mut rng = SmallRng::seed_from_u64(2);
    for operator in
        [All, Any, Odd, ExactlyOne, NotFirst, FirstAlone, OthersButNotFirst, FirstAndAnother].repeat(8)
    {
        let count = if operator == NotFirst { 0 } else { rng.random_range(0..4) };
        let first = some_bytes(&mut rng, 10_000);
        let others: Vec<_> = (0..count).map(|_| some_bytes(&mut rng, 10_000)).collect();
        let result = operator.apply(&first, others.iter().map(Vec::as_slice).collect());
        assert_eq!(result.len(), others.iter().map(Vec::len).fold(first.len(), usize::max));
        for at in 0..8 * result.len() {
            let (first, ones) = (get(&first, at), others.iter().filter(|other| get(other, at)).count());
            let expected = match operator {
                All => first && ones == count,
                Any => first || ones > 0,
                Odd => first != (ones % 2 == 1),
                ExactlyOne => usize::from(first) + ones == 1,
                NotFirst => !first,
                FirstAlone => first && ones == 0,
                OthersButNotFirst => !first && ones > 0,
                FirstAndAnother => first && ones > 0,
            };
            assert_eq!(get(&result, at), expected, "{operator:?} at {at}");
        }
    }
}

#[test]
fn a_field_changes_its_own_bits_alone() {
    let mut rng = SmallRng::seed_from_u64(3);
    for _ in 0..5000 {
        let is_signed = rng.random();
        let width = rng.random_range(1..64 + u32::from(is_signed));
        let field = Field { offset: rng.random_range(0..60), width, is_signed };
        let value = field.fit(rng.random(), Overflow::Wrap).unwrap();
        let mut bytes: [u8; 16] = rng.random();
        let mut expected = bytes;
        for index in 0..width {
            replace(&mut expected, field.offset + index as usize, value >> (width - 1 - index) & 1 == 1);
        }
        field.write(&mut bytes, value);
        assert_eq!((bytes, field.read(&bytes)), (expected, value));
        assert_eq!(field.fit(value.into(), Overflow::Fail), Some(value));
    }
}

#[test]
fn saturation_keeps_the_sign() {
    let field = Field { offset: 0, width: 8, is_signed: true };
    assert_eq!(field.fit(i64::MIN.into(), Overflow::Saturate), Some(-128));
    assert_eq!(field.fit(i64::MAX.into(), Overflow::Saturate), Some(127));
}
