//! A dict as one of the sieves of [`sifted`](crate::collections::sifted).

use super::{Dict, Item};
use crate::collections::{Candidate, Digits, Key};

impl<T: Item> Dict<T> {
    /// Keeps those of a group that `keep` accepts, given the item of the same name.
    #[inline]
    pub fn sift<E>(&self, group: &mut Vec<Candidate<E>>, mut keep: impl FnMut(&mut E, Option<&T>) -> bool) {
        let mut digits = Digits::new();
        let hashes = Vec::from_iter(group.iter().map(|(name, _)| {
            let hash = self.hasher.hash(name.text(&mut digits));
            self.prefetch_bucket(hash);
            hash
        }));
        hashes.iter().for_each(|&hash| self.prefetch_item(hash));
        let mut hashes = hashes.into_iter();
        group.retain_mut(|(name, extra)| {
            let hash = hashes.next().expect("each has been hashed");
            keep(extra, self.get(Key::with_hash(name.text(&mut digits), hash)))
        });
    }
}
