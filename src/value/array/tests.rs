use std::collections::BTreeMap;

use rand::RngExt;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use super::*;
use crate::value::testing;

fn text_of(cell: &Cell) -> Vec<u8> {
    cell.text(&mut Scratch::default()).to_vec()
}

/// Mostly numbers, and what only looks like one.
fn some_text(rng: &mut SmallRng) -> Vec<u8> {
    let mut part = |alphabet: &[u8], most: usize| -> Vec<u8> {
        (0..rng.random_range(0..=most)).map(|_| *alphabet.choose(rng).unwrap()).collect()
    };
    [part(b"---+\0", 1), part(b"0001279", 19), part(b"...e", 1), part(b"00000019", 20)].concat()
}

#[test]
fn a_cell_gives_back_its_text() {
    let rng = &mut testing::rng();
    let limits =
        [1 << 61, (1 << 61) - 1, -(1 << 61), -(1 << 61) - 1, i64::MIN].map(|n| n.to_string().into_bytes());
    for text in (0..100_000).map(|_| some_text(rng)).chain(limits) {
        let cell = Cell::new(&text);
        assert!(cell.is_occupied());
        assert_eq!(cell.integer(), crate::collections::parse_integer(&text));
        assert_eq!(text_of(&cell), text);
    }
}

#[test]
fn behaves_like_an_ordered_map() {
    let rng = &mut testing::rng();
    // One slice, a few that change their form, pages that split, and the last slice of all.
    for (size, sparse_max, base, width, cleared) in [
        (65_536, 10, 0, 65_536, 3000),
        (256, 10, 0, 2000, 300),
        (256, 0, 100, 600, 20),
        (256, 3, 0, 1 << 24, 1 << 14),
        (256, 3, INDEX_END - 700, 700, 200),
    ] {
        let tuning = Tuning {
            array: Slicing { size, sparse_max, sparse_min: sparse_max / 2 },
            ..testing::small_tuning()
        };
        let (mut array, mut model) = (Array::new(b"key"), BTreeMap::new());
        for step in 0..3000 {
            let index = base + rng.random_range(0..width);
            let indexes = index
                ..index.saturating_add(rng.random_range(0..if step % 999 == 998 { width } else { cleared }));
            let found = array.range(indexes.clone()).rev().map(|(index, cell)| (index, text_of(cell)));
            assert!(
                found.eq(model.range(indexes.clone()).rev().map(|(&index, text)| (index, Vec::clone(text))))
            );
            assert_eq!(array.get(index).map(text_of).as_ref(), model.get(&index));
            if step % 9 == 8 {
                assert_eq!(
                    array.clear(indexes.clone(), &tuning),
                    model.extract_if(indexes, |_, _| true).count()
                );
            } else {
                let text = some_text(rng);
                assert_eq!(array.set(index, &text, &tuning), model.insert(index, text).is_none());
            }
            if step % 9 == 8 {
                array.verify();
            }
        }
    }
}
