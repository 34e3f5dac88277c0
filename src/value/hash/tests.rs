use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::value::testing::{self, name, seeded, small_tuning};

type Model = BTreeMap<Vec<u8>, (Vec<u8>, Option<UnixMillis>)>;

fn time() -> impl Strategy<Value = UnixMillis> {
    prop_oneof![9 => (1..10i64).prop_map(UnixMillis), 1 => Just(Hash::DEADLINE_MAX)]
}

fn verify(hash: &Hash, model: &Model) {
    let owned = |field: Field| (field.name.to_vec(), (field.value.to_vec(), field.deadline));
    assert_eq!(hash.iter().map(owned).collect::<Model>(), *model);
    assert_eq!((hash.len(), hash.iter().count()), (model.len(), model.len()));
    for (name, content) in model {
        assert_eq!(hash.get(Key::new(name)).map(owned), Some((name.clone(), content.clone())));
    }
    assert!(hash.is_empty() || model.contains_key(&hash.random(&mut testing::rng()).name.to_vec()));

    let earliest = model.values().filter_map(|&(_, deadline)| deadline).min();
    assert!(hash.part_deadline() <= earliest && hash.part_deadline().is_some() == earliest.is_some());
    if let Body::Packed(bytes) = hash.0.body::<Table>() {
        Listpack::new(bytes).verify();
        assert!(hash.iter().is_sorted_by_key(|field| field.deadline.unwrap_or(UnixMillis::NEVER)));
    }
}

fn sweep(hash: &mut Hash, model: &mut Model, time: UnixMillis) {
    while hash.part_deadline().is_some_and(|deadline| deadline <= time) {
        let len = hash.len();
        hash.sweep(time, 2, |name| assert!(model.remove(name).unwrap().1.unwrap() <= time));
        assert!(len - hash.len() <= 2);
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn behaves_as_a_map(steps in vec((0..12, name(), name(), time()), 1..60)) {
        let (mut hash, mut model) = (Hash::new(b"key"), Model::new());
        for (action, name, value, time) in steps {
            let (key, old) = (Key::new(&name), model.get(&name).and_then(|&(_, deadline)| deadline));
            let mut set = |lifetime, deadline| {
                let is_new = model.insert(name.clone(), (value.clone(), deadline)).is_none();
                assert_eq!(hash.set(key, &value, lifetime, &small_tuning()), is_new);
            };
            match action {
                0..4 => set(Lifetime::Endless, None),
                4..6 => set(Lifetime::Unchanged, old),
                6..8 => set(Lifetime::Until(time), Some(time)),
                8..10 => {
                    let deadline = Some(time).filter(|_| action == 8);
                    hash.set_deadline(key, deadline);
                    model.entry(name).and_modify(|content| content.1 = deadline);
                }
                10 => assert_eq!(hash.remove(key), model.remove(&name).is_some()),
                _ => sweep(&mut hash, &mut model, time),
            }
            verify(&hash, &model);
        }
    }
}
