use std::sync::Arc;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::*;

/// Counts its owners, so that a leak or a double drop shows.
type Counted = Arc<()>;

impl Footprint for Counted {
    fn heap_bytes(&self, _: usize) -> usize {
        0
    }
}

struct Model {
    key: Vec<u8>,
    deadline: Option<UnixMillis>,
    /// `None` when boxed.
    payload: Option<Vec<u8>>,
}

/// Lengths on both sides of the long header.
fn some_bytes(rng: &mut SmallRng) -> Vec<u8> {
    let len = [0, 10, 240, 600][rng.random_range(0..4usize)] + rng.random_range(0..40usize);
    (0..len).map(|_| rng.random()).collect()
}

fn change(entry: &mut Entry, model: &mut Model, counted: &Counted, rng: &mut SmallRng) {
    match (rng.random_range(0..10), &mut model.payload) {
        (0, _) => {
            model.key = some_bytes(rng);
            entry.set_key(&model.key);
        }
        (1, _) => {
            model.deadline = rng.random_bool(0.5).then(|| UnixMillis(rng.random()));
            entry.set_deadline(model.deadline);
        }
        (2, _) => {
            model.payload = None;
            entry.set_large(counted.clone());
        }
        (3, _) => *entry = entry.clone(),
        (4, payload) => {
            let payload = payload.insert(some_bytes(rng));
            entry.overwrite(&model.key, model.deadline, Kind::Hash, Form::new(2), payload);
            entry.set_access(AccessStamp([1, 2, 3]));
        }
        (_, Some(payload)) => {
            let start = rng.random_range(0..=payload.len());
            let range = start..rng.random_range(start..=payload.len());
            let bytes = some_bytes(rng);
            let BodyMut::<Counted>::Packed(mut buffer) = entry.body_mut() else { panic!("it is packed") };
            buffer.splice(range.clone(), bytes.len()).copy_from_slice(&bytes);
            payload.splice(range, bytes);
        }
        (_, payload) => entry.set_packed(Form::new(2), payload.insert(some_bytes(rng))),
    }
}

#[test]
fn keeps_every_part_through_any_change_to_another() {
    let mut rng = SmallRng::seed_from_u64(1);
    let counted = Counted::default();
    let mut model = Model { key: b"key".to_vec(), deadline: None, payload: Some(Vec::new()) };
    let mut entry = Entry::packed(b"key", None, Kind::Hash, Form::new(2), b"");
    entry.set_access(AccessStamp([1, 2, 3]));
    for _ in 0..20_000 {
        change(&mut entry, &mut model, &counted, &mut rng);
        assert_eq!((entry.kind(), entry.form(), entry.access().0), (Kind::Hash, Form::new(2), [1, 2, 3]));
        assert_eq!((entry.key(), entry.deadline()), (&model.key[..], model.deadline));
        match entry.body::<Counted>() {
            Body::Packed(bytes) => assert_eq!(Some(bytes), model.payload.as_deref()),
            Body::Large(_) => assert_eq!(model.payload, None),
        }
        assert_eq!(Arc::strong_count(&counted), 1 + usize::from(model.payload.is_none()));
    }
}

#[test]
fn a_small_pair_takes_forty_bytes() {
    let entry = Entry::packed(&[0; 16], None, Kind::String, Form::new(0), &[0; 16]);
    assert_eq!(size_class(entry.shape().size()), 40);
    assert_eq!(size_of::<Option<Entry>>(), 6);
}
