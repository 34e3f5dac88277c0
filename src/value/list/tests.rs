use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::value::testing::{name, seeded, small_tuning};

/// The model is turned round for steps at the back, so that each step is written for the front alone.
struct Pair {
    list: List,
    model: Vec<Vec<u8>>,
}

impl Pair {
    fn step(&mut self, action: u8, end: End, number: usize, elements: &[Vec<u8>], tuning: &Tuning) {
        let Self { list, model } = self;
        let (element, other) = (&elements[0], &elements[elements.len() - 1]);
        match action {
            0..4 => {
                list.push(end, &elements.iter().map(Vec::as_slice).collect::<Vec<_>>(), tuning);
                model.splice(0..0, elements.iter().rev().cloned());
            }
            4 => {
                let mut popped = Vec::new();
                assert_eq!(
                    list.pop(end, number, tuning, |element| popped.push(element.to_vec())),
                    popped.len()
                );
                assert_eq!(popped, model.drain(..number.min(model.len())).collect::<Vec<_>>());
            }
            5 if !model.is_empty() => {
                list.rotate(end, if end == End::Front { End::Back } else { End::Front }, tuning);
                model.rotate_left(1);
            }
            6 => {
                let index = if end == End::Front { number as i64 } else { -1 - number as i64 };
                let replaced = model.get_mut(number).map(|old| old.clone_from(element));
                assert_eq!(list.set(index, element, tuning), replaced.is_some());
            }
            7 => {
                let removed = model.extract_if(.., |old| old == element).take(number).count();
                assert_eq!(list.remove_matches(element, end, number, tuning), removed);
            }
            8 => {
                let mut matches = (0..model.len()).filter(|&index| model[index] == *other);
                let pivot = if end == End::Front { matches.next() } else { matches.next_back() };
                let inserted = pivot.map(|index| model.insert(index, element.clone()));
                assert_eq!(list.insert(other, end, element, tuning), inserted.is_some());
            }
            _ => {
                let removed = model.len().saturating_sub(number * 5);
                assert_eq!(list.trim(list.outermost(end, number * 5), tuning), removed);
                model.truncate(number * 5);
            }
        }
    }

    fn verify(&self, from: End) {
        match self.list.0.body::<Quicklist>() {
            Body::Packed(bytes) => Listpack::new(bytes).verify(),
            Body::Large(quicklist) => quicklist.verify(),
        }
        let mut elements = Vec::new();
        self.list.for_each(0..self.list.len(), from, |element| elements.push(element.to_vec()));
        assert_eq!(elements, self.model);
        assert_eq!(self.list.peek(from).map(Element::to_vec).as_ref(), self.model.first());
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn behaves_as_a_vector(
        list_new_node_bytes in prop_oneof![Just(usize::MAX), Just(5)],
        steps in vec((0..10u8, any::<bool>(), 0..8usize, vec(name(), 1..5)), 1..50),
    ) {
        let tuning = Tuning { list_new_node_bytes, ..small_tuning() };
        let (mut pair, mut end) = (Pair { list: List::new(b"key"), model: Vec::new() }, End::Front);
        for (action, turns, number, elements) in steps {
            if turns {
                end = if end == End::Front { End::Back } else { End::Front };
                pair.model.reverse();
            }
            pair.step(action, end, number, &elements, &tuning);
            pair.verify(end);
        }
    }
}
