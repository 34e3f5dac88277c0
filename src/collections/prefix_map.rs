//! A map that finds all of its keys that a text starts with.
//!
//! It remembers which lengths its keys have, and looks the text up once at each of them. Keys tend
//! to have few lengths, so the cost does not grow with their number. Only the start of a long key
//! is kept, which bounds that cost: keys that agree that far share a value.
//!
//! ```text
//! lengths   0, 5              "news.sport" tries "" and "news."
//! values    "" → a    "news." → b    "jobs." → c
//! ```

use std::collections::{BTreeMap, HashMap};

const PREFIX_BYTES_MAX: usize = 64;

#[derive(Default)]
pub struct PrefixMap<V> {
    values: HashMap<Box<[u8]>, V>,
    /// How many keys have each length.
    lengths: BTreeMap<usize, usize>,
}

impl<V: Default> PrefixMap<V> {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn get_mut(&mut self, prefix: &[u8]) -> Option<&mut V> {
        self.values.get_mut(kept(prefix))
    }

    pub fn get_or_default(&mut self, prefix: &[u8]) -> &mut V {
        self.values.entry(kept(prefix).into()).or_insert_with(|| {
            *self.lengths.entry(kept(prefix).len()).or_default() += 1;
            V::default()
        })
    }

    pub fn remove(&mut self, prefix: &[u8]) {
        let len = kept(prefix).len();
        if self.values.remove(kept(prefix)).is_some()
            && let Some(count) = self.lengths.get_mut(&len)
        {
            *count -= 1;
            if *count == 0 {
                self.lengths.remove(&len);
            }
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.values.values()
    }

    /// The values of all keys that `text` may start with. For a long key, the caller checks the rest.
    pub fn candidates(&self, text: &[u8]) -> impl Iterator<Item = &V> {
        self.lengths.range(..=text.len()).filter_map(|(&len, _)| self.values.get(&text[..len]))
    }
}

fn kept(prefix: &[u8]) -> &[u8] {
    &prefix[..prefix.len().min(PREFIX_BYTES_MAX)]
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn finds_what_a_search_of_every_key_finds() {
        let mut rng = SmallRng::seed_from_u64(1);
        let (mut map, mut model) = (PrefixMap::<Vec<u8>>::default(), BTreeSet::new());
        for _ in 0..5000 {
            let [key, text] = [(); 2]
                .map(|()| (0..rng.random_range(0..6)).map(|_| rng.random_range(0..2)).collect::<Vec<u8>>());
            if model.remove(&key) {
                map.remove(&key);
            } else {
                map.get_or_default(&key).clone_from(&key);
                model.insert(key);
            }
            assert!(map.candidates(&text).eq(model.iter().filter(|key| text.starts_with(key))));
        }
    }
}
