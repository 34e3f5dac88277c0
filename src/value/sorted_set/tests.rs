use std::ops::RangeBounds;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::value::testing::small_tuning;

/// Scores and names, in order.
type Model = Vec<(f64, Vec<u8>)>;

fn tuning(entries: usize) -> Tuning {
    let mut tuning = small_tuning();
    tuning.sorted_set.entries = entries;
    tuning
}

fn some_name(rng: &mut SmallRng) -> Vec<u8> {
    format!("{}{}", ["", "m", "-"].choose(rng).unwrap(), rng.random_range(0..30)).into_bytes()
}

fn some_score(rng: &mut SmallRng) -> f64 {
    let unit = [1.0, 1.0, 0.1, 1e18, 1e308].choose(rng).unwrap();
    unit * f64::from(rng.random_range(-9..9))
}

fn some_bound<T>(value: T, rng: &mut SmallRng) -> Bound<T> {
    match rng.random_range(0..5) {
        0 => Bound::Unbounded,
        1 | 2 => Bound::Included(value),
        _ => Bound::Excluded(value),
    }
}

fn listed<'a>(members: impl Iterator<Item = Scored<'a>>) -> Model {
    members.map(|member| (member.score.number(), member.name.to_vec())).collect()
}

fn change(set: &mut SortedSet, model: &mut Model, tuning: &Tuning, rng: &mut SmallRng) {
    let name = some_name(rng);
    let found = model.iter().position(|(_, other)| *other == name);
    assert_eq!(set.rank(Key::new(&name)), found.map(|rank| (rank, model[rank].0)));
    match rng.random_range(0..20) {
        0 => {
            let start = rng.random_range(0..=model.len());
            let ranks = start..rng.random_range(start..=model.len().min(start + 4));
            set.remove_range(ranks.clone());
            model.drain(ranks);
        }
        1..4 => assert_eq!(set.remove(Key::new(&name)), found.map(|rank| model.remove(rank)).is_some()),
        4 => assert_eq!(set.update(Key::new(&name), tuning, |_| None), set.score(Key::new(&name))),
        _ => {
            let score = some_score(rng);
            let old = set.update(Key::new(&name), tuning, |_| Some(score));
            assert_eq!(old, found.map(|rank| model.remove(rank).0));
            let member = (score, name);
            model.insert(model.partition_point(|other| *other < member), member);
        }
    }
}

#[test]
fn behaves_like_a_sorted_vector_in_both_encodings() {
    let rng = &mut SmallRng::seed_from_u64(1);
    for entries in [0, 20, 128] {
        let (tuning, mut set, mut model) = (tuning(entries), SortedSet::new(b"key"), Model::new());
        let mut most = 0;
        for _ in 0..3000 {
            change(&mut set, &mut model, &tuning, rng);
            set.verify();
            most = most.max(model.len());
            assert_eq!(set.encoding() == "listpack", most <= entries);
            assert_eq!(listed(set.iter()), model);
            let scores = (some_bound(some_score(rng), rng), some_bound(some_score(rng), rng));
            let within = model.iter().rev().filter(|(score, _)| scores.contains(score));
            assert!(listed(set.range(set.ranks_by_score(scores)).rev()).iter().eq(within));
        }
    }
}

#[test]
fn names_are_searched_wherever_they_ascend() {
    let rng = &mut SmallRng::seed_from_u64(2);
    let mut names: Vec<_> = (0..60).map(|_| some_name(rng)).collect();
    names.sort();
    names.dedup();
    for (entries, step) in [(0, 0.0), (0, 1.0), (128, 0.0), (128, 1.0)] {
        let scores = (0..).map(|rank| step * f64::from(rank));
        let members: Vec<_> = names.iter().map(|name| Element::compact(name)).zip(scores).collect();
        let set = SortedSet::from_sorted(b"key", &members, &tuning(entries));
        set.verify();
        for _ in 0..500 {
            let (low, high) = (some_name(rng), some_name(rng));
            let bounds = (some_bound(&low[..], rng), some_bound(&high[..], rng));
            let found = set.range(set.ranks_by_name(bounds)).map(|member| member.name.to_vec());
            assert!(found.eq(names.iter().filter(|name| bounds.contains(&&name[..])).cloned()));
        }
    }
}
