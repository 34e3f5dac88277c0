//! Looking up the members of one collection in others, a group at a time.
//!
//! One at a time, each search would wait for its hash, then for its bucket, then for the item there.
//! Taking each step for a whole group of members lets those waits overlap.

use super::Element;

/// The first group is small, in case a few members are all that is wanted.
const GROUP_LEN_MIN: usize = 16;
const GROUP_LEN_MAX: usize = 64;

/// A member of one collection, with whatever goes with it.
pub type Candidate<'a, T> = (Element<'a>, T);

/// What is left of `candidates` once `sift` has put them through each of `sieves`, a group at a time.
#[inline]
pub fn sifted<C, S>(
    mut candidates: impl Iterator<Item = C>,
    sieves: impl AsRef<[S]>,
    mut sift: impl FnMut(&mut Vec<C>, &S),
) -> impl Iterator<Item = C> {
    let mut next_len = Some(GROUP_LEN_MIN);
    let groups = std::iter::from_fn(move || {
        let len = next_len?;
        let mut group = Vec::with_capacity(len);
        candidates.by_ref().take(len).for_each(|candidate| group.push(candidate));
        next_len = (group.len() == len).then_some(GROUP_LEN_MAX);
        for sieve in sieves.as_ref() {
            if group.is_empty() {
                break;
            }
            sift(&mut group, sieve);
        }
        Some(group)
    });
    groups.flatten()
}
