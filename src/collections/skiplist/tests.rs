use std::collections::{BTreeSet, HashMap};

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

/// Draws the score of the member added at a step.
type Scores = fn(&mut SmallRng, usize) -> f64;

const EDGES: [f64; 9] =
    [f64::NEG_INFINITY, f64::MIN, -1.0, -5e-324, -0.0, 0.0, 5e-324, f64::MAX, f64::INFINITY];

#[derive(Default)]
struct Model {
    sorted: Vec<(f64, Vec<u8>)>,
    scores: HashMap<Vec<u8>, f64>,
}

impl Model {
    fn rank(&self, score: f64, name: &[u8]) -> usize {
        self.sorted.partition_point(|other| (other.0, &other.1[..]) < (score, name))
    }

    fn insert(&mut self, name: &[u8], score: f64) -> Option<f64> {
        let old_score = self.remove(name);
        let score = old_score.filter(|&old| old == score).unwrap_or(score);
        self.sorted.insert(self.rank(score, name), (score, name.to_vec()));
        self.scores.insert(name.to_vec(), score);
        old_score
    }

    fn remove(&mut self, name: &[u8]) -> Option<f64> {
        let score = self.scores.remove(name)?;
        self.sorted.remove(self.rank(score, name));
        Some(score)
    }

    fn drain(&mut self, ranks: Range<usize>) -> Vec<(f64, Vec<u8>)> {
        self.sorted.drain(ranks).inspect(|(_, name)| assert!(self.scores.remove(name).is_some())).collect()
    }
}

struct Trial {
    set: SortedSet,
    model: Model,
    rng: SmallRng,
    scores: Scores,
}

impl Trial {
    /// Grows a set to three levels and shrinks it to nothing, checking each answer on the way.
    fn run(scores: Scores) {
        let mut rng = SmallRng::seed_from_u64(1);
        let mut trial =
            Self { set: SortedSet::new(Hasher::new(&mut rng)), model: Model::default(), rng, scores };
        for step in 0..20_000 {
            trial.change(step);
            trial.ask(step);
            if step < 300 || step % 500 == 0 {
                trial.compare();
            }
        }
        assert!(trial.set.len() > block::CAPACITY * block::CAPACITY);
        trial.set = trial.set.clone();
        while !trial.set.is_empty() {
            let ranks = trial.ranks(200);
            trial.set.remove_range(ranks.clone());
            trial.model.drain(ranks);
            trial.compare();
        }
        assert!(trial.set.pop(End::Back).is_none() && trial.set.get(0).is_none());
    }

    /// Names that share long starts, end in zeros, or are the start of another.
    fn name(&mut self) -> Vec<u8> {
        let mut name = [&b""[..], b"user:0000", &[0xff; 300]].choose(&mut self.rng).unwrap().to_vec();
        for _ in 0..self.rng.random_range(0..10) {
            name.push(*b"\0\x01ab\xff".choose(&mut self.rng).unwrap());
        }
        name
    }

    fn ranks(&mut self, len_max: usize) -> Range<usize> {
        let start = self.rng.random_range(0..=self.set.len());
        start..self.set.len().min(start + self.rng.random_range(0..len_max))
    }

    fn bound<T>(&mut self, value: T) -> Bound<T> {
        match self.rng.random_range(0..5) {
            0 => Bound::Unbounded,
            1 | 2 => Bound::Included(value),
            _ => Bound::Excluded(value),
        }
    }

    fn change(&mut self, step: usize) {
        let (name, score, len) = (self.name(), (self.scores)(&mut self.rng, step), self.set.len());
        match self.rng.random_range(0..20) {
            0..3 => assert_eq!(self.set.remove(Key::new(&name)), self.model.remove(&name)),
            choice @ 3..5 if len > 0 => {
                let (end, rank) = if choice == 3 { (End::Front, 0) } else { (End::Back, len - 1) };
                assert!(is_same(self.set.pop(end).iter(), self.model.drain(rank..rank + 1).iter()));
            }
            _ => assert_eq!(self.set.insert(Key::new(&name), score), self.model.insert(&name, score)),
        }
    }

    fn ask(&mut self, step: usize) {
        let name = self.name();
        let score = self.model.scores.get(&name).copied();
        assert_eq!(self.set.score(Key::new(&name)), score);
        assert_eq!(self.set.rank(Key::new(&name)), score.map(|score| (self.model.rank(score, &name), score)));

        let ranks = self.ranks(100);
        let expected = &self.model.sorted[ranks.clone()];
        let mut members = self.set.range(ranks);
        assert_eq!(members.len(), expected.len());
        assert!(is_same(members.next().into_iter(), expected.iter().take(1)));
        assert!(is_same(members.rev(), expected.iter().skip(1).rev()));

        if step.is_multiple_of(20) {
            self.ask_for_ranges(step);
        }
    }

    fn ask_for_ranges(&mut self, step: usize) {
        let [low, high] = [step / 3, step / 2].map(|step| (self.scores)(&mut self.rng, step));
        let scores = (self.bound(low), self.bound(high));
        let expected = self.model.sorted.iter().filter(|(score, _)| scores.contains(score));
        assert!(is_same(self.set.range(self.set.ranks_by_score(scores)), expected));

        let (low, high) = (self.name(), self.name());
        let names = (self.bound(&low[..]), self.bound(&high[..]));
        if self.model.sorted.first().map(|first| first.0) == self.model.sorted.last().map(|last| last.0) {
            let expected = self.model.sorted.iter().filter(|(_, name)| names.contains(&&name[..]));
            assert!(is_same(self.set.range(self.set.ranks_by_name(names.0, names.1)), expected));
        }
    }

    fn compare(&self) {
        self.set.verify();
        assert!(is_same(self.set.range(0..self.set.len()), self.model.sorted.iter()));
    }
}

fn is_same<'a>(
    members: impl Iterator<Item = &'a Member>,
    expected: impl Iterator<Item = &'a (f64, Vec<u8>)>,
) -> bool {
    let members = members.map(|member| (member.score().to_bits(), member.name()));
    members.eq(expected.map(|(score, name)| (score.to_bits(), &name[..])))
}

#[test]
fn spread_scores_match_a_sorted_vector() {
    Trial::run(|rng, _| rng.random_range(-1e6..1e6));
}

#[test]
fn ascending_scores_match_a_sorted_vector() {
    Trial::run(|_, step| 1.7e15 + (step / 3) as f64);
}

#[test]
fn equal_scores_match_a_sorted_vector() {
    Trial::run(|rng, _| if rng.random() { 0.0 } else { -0.0 });
}

#[test]
fn extreme_scores_match_a_sorted_vector() {
    Trial::run(|rng, _| *EDGES.choose(rng).unwrap());
}

#[test]
fn scans_and_random_picks_reach_every_member_on_another_thread() {
    let mut rng = SmallRng::seed_from_u64(1);
    let mut set = SortedSet::new(Hasher::new(&mut rng));
    for number in 0..50 {
        set.insert(Key::new(&[number]), number.into());
    }
    let checks = std::thread::spawn(move || {
        let mut scanned = BTreeSet::new();
        set.scan(Cursor::START, 100, |member| assert!(scanned.insert(member.name()[0])));
        let picked: BTreeSet<_> = (0..2000).map(|_| set.random(&mut rng).unwrap().name()[0]).collect();
        assert!(scanned.into_iter().eq(0..50) && picked.into_iter().eq(0..50));
    });
    checks.join().unwrap();
}
