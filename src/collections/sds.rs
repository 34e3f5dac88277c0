//! A large or growing string.
//!
//! Small strings live inside their key's entry. An `Sds` has its own allocation, with spare room so
//! that appending is cheap, and can be shared, so that a large argument becomes a value and a large
//! value becomes a reply without being copied. A write to a shared string copies it first.
//!
//! ```text
//! Sds ──► | owners | len | capacity | ● | ──► | bytes ............ | spare room |
//! ```

use std::ops::Deref;
use std::sync::Arc;

use crate::collections::footprint::{Footprint, array_bytes};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sds(Arc<Vec<u8>>);

impl Sds {
    /// The bytes, lengthened with zeros to `len` if they are fewer.
    pub fn grown_to(&mut self, len: usize) -> &mut [u8] {
        let bytes = Arc::make_mut(&mut self.0);
        if len > bytes.len() {
            make_room(bytes, len);
            bytes.resize(len, 0);
        }
        bytes
    }

    pub fn append(&mut self, suffix: &[u8]) {
        let bytes = Arc::make_mut(&mut self.0);
        make_room(bytes, bytes.len() + suffix.len());
        bytes.extend_from_slice(suffix);
    }
}

/// Growing by a quarter keeps appends linear overall and wastes less than doubling.
fn make_room(bytes: &mut Vec<u8>, len: usize) {
    if len > bytes.capacity() {
        bytes.reserve_exact(len.max(bytes.len() + bytes.len() / 4) - bytes.len());
    }
}

impl From<Vec<u8>> for Sds {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(bytes))
    }
}

impl Deref for Sds {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Footprint for Sds {
    fn heap_bytes(&self, _: usize) -> usize {
        array_bytes::<(usize, usize, Vec<u8>)>(1) + array_bytes::<u8>(self.0.capacity())
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::Sds;

    #[test]
    fn agrees_with_a_vector_and_leaves_its_sharers_alone() {
        let mut rng = SmallRng::seed_from_u64(1);
        let (mut sds, mut model) = (Sds::default(), Vec::new());
        let mut sharers = Vec::new();
        for _ in 0..2000 {
            match rng.random_range(0..10) {
                0 => sharers.push((sds.clone(), model.clone())),
                1..5 => {
                    let suffix = vec![rng.random(); rng.random_range(0..50)];
                    sds.append(&suffix);
                    model.extend(suffix);
                }
                _ => {
                    let (offset, byte) = (rng.random_range(0..model.len() + 50), rng.random());
                    sds.grown_to(offset + 1)[offset] = byte;
                    model.resize(model.len().max(offset + 1), 0);
                    model[offset] = byte;
                }
            }
            assert_eq!(*sds, model);
            assert!(sds.0.capacity() <= model.len() + model.len() / 4);
        }
        assert!(sharers.iter().all(|(sds, model)| **sds == *model));
    }
}
