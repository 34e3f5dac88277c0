use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::collections::{Element, sifted};

#[derive(Clone, Debug, PartialEq)]
struct Timed {
    key: Vec<u8>,
    deadline: Option<UnixMillis>,
}

impl Item for Timed {
    fn key(&self) -> &[u8] {
        &self.key
    }

    fn prefetch(&self) {}

    fn deadline(&self) -> Option<UnixMillis> {
        self.deadline
    }
}

impl<T: Item> Dict<T> {
    fn verify(&self) {
        assert_eq!(self.directory.len(), 1 << self.depth);
        assert_eq!(self.len, self.segments.iter().map(|segment| segment.len).sum());
        assert_eq!(self.deepest, self.segments.iter().filter(|it| it.prefix.depth == self.depth).count());
        assert!(self.deepest > 0);
        for (index, segment) in self.segments.iter().enumerate() {
            assert!(self.directory[segment.prefix.rows(self.depth)].iter().all(|&row| row as usize == index));
            assert_eq!(segment.len, segment.buckets.iter().map(|bucket| bucket.items().count()).sum());
            for (number, bucket) in segment.buckets.iter().enumerate() {
                for item in bucket.items() {
                    assert!(std::ptr::eq(self.get(Key::new(item.key())).unwrap(), item));
                    if let Some(deadline) = item.deadline() {
                        let bounds = [segment.bounds[number], segment.earliest, self.deadline_bound()];
                        assert!(bounds.iter().all(|&bound| bound <= deadline));
                    }
                }
            }
        }
    }
}

/// Keys of every length that `same_bytes` treats differently.
fn name(number: usize) -> Vec<u8> {
    format!("{number:0width$}", width = number % 40).into_bytes()
}

fn add(dict: &mut Dict<Blob>, number: usize) {
    let key = name(number);
    if dict.get(Key::new(&key)).is_none() {
        dict.insert_new(Key::new(&key), Blob::new(&[&key]));
    }
}

fn filled(count: usize, rng: &mut SmallRng) -> Dict<Blob> {
    let mut dict = Dict::new(Hasher::new(rng));
    (0..count).for_each(|number| add(&mut dict, number));
    dict
}

#[test]
fn agrees_with_a_map_while_it_grows_and_shrinks() {
    let mut rng = SmallRng::seed_from_u64(1);
    let mut dict = Dict::<Timed>::new(Hasher::new(&mut rng));
    let mut model = BTreeMap::new();
    for (keys, insert_share) in [(40, 0.5), (20_000, 0.9), (20_000, 0.5), (20_000, 0.01), (3000, 0.8)] {
        for step in 0..keys * 5 {
            let key = name(rng.random_range(0..keys));
            assert_eq!(dict.get(Key::new(&key)), model.get(&key));
            assert_eq!(dict.remove(Key::new(&key)), model.remove(&key));
            if rng.random_bool(insert_share) {
                let deadline = rng.random_bool(0.3).then(|| UnixMillis(rng.random_range(0..1000)));
                let item = Timed { key: key.clone(), deadline };
                let place = dict.insert_new(Key::new(&key), item.clone());
                assert_eq!(dict[place], item);
                model.insert(key, item);
            }
            if step % (keys / 4) == 0 {
                dict.verify();
            }
        }
        let mut items: Vec<_> = dict.iter().collect();
        items.sort_by_key(|item| &item.key);
        assert!(items.into_iter().eq(model.values()));
    }
}

#[test]
fn shrinks_back_to_one_bucket() {
    let mut dict = filled(30_000, &mut SmallRng::seed_from_u64(2));
    assert!(dict.segments.len() >= 16);
    for number in 0..30_000 {
        assert!(dict.remove(Key::new(&name(number))).is_some());
    }
    dict.verify();
    assert_eq!((dict.directory.len(), dict.segments[0].buckets.len()), (1, 1));
}

#[test]
fn a_scan_reports_each_lasting_item_once_whatever_else_comes_and_goes() {
    const LASTING: usize = 500;
    let mut rng = SmallRng::seed_from_u64(3);
    for _ in 0..4 {
        let mut dict = filled(LASTING, &mut rng);
        let (mut cursor, mut size, mut seen) = (Cursor::START, LASTING, Vec::new());
        loop {
            let count = dict.len() / 12;
            cursor = dict.scan(cursor, count, |item| seen.push(item.to_vec()));
            assert!(cursor.0 < 1 << 46);
            if cursor == Cursor::START {
                break;
            }
            let new_size = LASTING + [0, 300, 5000, 20_000][rng.random_range(0..4usize)];
            (size..new_size).for_each(|number| add(&mut dict, number));
            (new_size..size).for_each(|number| _ = dict.remove(Key::new(&name(number))));
            size = new_size;
        }
        let distinct: BTreeSet<_> = seen.iter().collect();
        assert_eq!(distinct.len(), seen.len());
        assert!((0..LASTING).all(|number| distinct.contains(&name(number))));
    }
}

#[test]
fn random_picks_stay_uniform_after_skewed_deletion() {
    let mut rng = SmallRng::seed_from_u64(4);
    let mut dict = filled(20_000, &mut rng);
    let mut in_hash_order = Vec::new();
    dict.scan(Cursor::START, usize::MAX, |item| in_hash_order.push(item.to_vec()));
    let (sparse, dense) = in_hash_order.split_at(19_000);
    for (_, key) in sparse.iter().enumerate().filter(|(index, _)| index % 19 != 0) {
        dict.remove(Key::new(key));
    }
    let dense: BTreeSet<&[u8]> = dense.iter().map(Vec::as_slice).collect();
    assert_eq!(dict.len(), 2 * dense.len());
    let picks = (0..20_000).filter(|_| dense.contains(&dict.random(&mut rng).unwrap()[..])).count();
    assert!((9700..10_300).contains(&picks), "{picks}");
}

#[test]
fn a_sweep_finds_exactly_what_is_due() {
    let mut rng = SmallRng::seed_from_u64(5);
    let mut dict = Dict::<Timed>::new(Hasher::new(&mut rng));
    let mut model = BTreeMap::new();
    for number in 0..20_000 {
        let key = name(number);
        let place = dict.insert_new(Key::new(&key), Timed { key: key.clone(), deadline: None });
        for _ in 0..number % 3 {
            let deadline = UnixMillis(rng.random_range(1..=1000));
            dict[place].deadline = Some(deadline);
            dict.note_deadline(place, deadline);
            model.insert(key.clone(), deadline);
        }
    }
    for time in (0..=1000).step_by(50).map(UnixMillis) {
        loop {
            match dict.sweep(time) {
                Sweep::Due(place) => assert!(model.remove(&dict.remove_at(place).key).unwrap() <= time),
                Sweep::Progress => {}
                Sweep::Done => break,
            }
        }
        assert!(model.values().all(|&deadline| deadline > time));
        assert!(dict.deadline_bound() > time);
        dict.verify();
    }
    assert_eq!((dict.len(), dict.deadline_bound()), (6667, UnixMillis::NEVER));
}

#[test]
fn sifting_keeps_what_plain_lookups_would_and_in_order() {
    let hasher = Hasher::new(&mut SmallRng::seed_from_u64(1));
    let multiples = |step: usize| {
        let numbers =
            (0..40_000usize).step_by(step).map(|number| Blob::new(&[number.to_string().as_bytes()]));
        Dict::from_items(hasher, numbers).unwrap()
    };
    let sieves = [multiples(2), multiples(30)];
    for count in [0, 1, 16, 17, 80, 81, 1000] {
        let candidates = (0..count).map(|number| (Element::Integer(number), number));
        let kept = sifted(candidates, &sieves, |group, sieve| sieve.sift(group, |_, item| item.is_some()));
        assert!(kept.map(|(_, number)| number).eq((0..count).step_by(30)));
    }
}
