use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::value::testing::{self, seeded, small_tuning};

type Model = BTreeSet<Vec<u8>>;

fn members() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let integer = (-9..9i64).prop_map(|number| number.pow(7).to_string().into_bytes());
    prop_oneof![vec(integer, 1..6), vec(testing::name(), 1..6)]
}

fn contents(set: &Set) -> Model {
    match set.view() {
        View::Integers(integers) => integers.verify(),
        View::Listpack(listpack) => listpack.verify(),
        View::Table(_) => {}
    }
    let members: Model = set.iter().map(Element::to_vec).collect();
    assert_eq!((members.len(), set.iter().count()), (set.len(), set.len()));
    members
}

fn insert(set: &mut Set, members: &[Vec<u8>]) -> usize {
    set.insert_all(members.iter().map(|member| Key::new(member)), &small_tuning())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn behaves_as_a_plain_set(steps in vec((0..5, members()), 1..20)) {
        let (mut set, mut model, mut rng) = (Set::new(b"key"), Model::new(), testing::rng());
        for (action, members) in steps {
            if action < 3 {
                let added = members.iter().filter(|&member| model.insert(member.clone())).count();
                assert_eq!(insert(&mut set, &members), added);
            } else {
                let removed = members.iter().filter(|&member| model.remove(member)).count();
                assert_eq!(set.remove_picks(&members, &small_tuning()), removed);
            }
            assert_eq!(contents(&set), model);
            assert!(members.iter().all(|member| set.contains(Key::new(member)) == (action < 3)));
            assert!(set.is_empty() || model.contains(&set.random(&mut rng).to_vec()));
        }
    }

    #[test]
    fn algebra_agrees_with_plain_sets(inputs in vec(vec(members(), 1..5), 1..6)) {
        let build = |batches: &Vec<Vec<Vec<u8>>>| {
            let mut set = Set::new(b"input");
            batches.iter().for_each(|batch| _ = insert(&mut set, batch));
            set
        };
        let sets: Vec<Set> = inputs.iter().map(build).collect();
        let (sets, tuning): (Vec<&Set>, _) = (sets.iter().collect(), small_tuning());
        let fold = |join: fn(&Model, &Model) -> Model| {
            sets.iter().map(|set| contents(set)).reduce(|left, right| join(&left, &right)).unwrap()
        };
        assert_eq!(contents(&Set::union(b"", &sets, &tuning)), fold(|left, right| left | right));
        assert_eq!(contents(&Set::intersection(b"", sets.clone(), &tuning)), fold(|left, right| left & right));
        assert_eq!(contents(&sets[0].difference(b"", sets[1..].to_vec(), &tuning)), fold(|left, right| left - right));
    }
}
