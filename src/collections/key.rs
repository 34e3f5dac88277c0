//! What a dict is searched by.

use rand::{Rng, RngExt};
use siphasher::sip::SipHasher13;

/// SipHash-1-3 under a secret, so that clients cannot choose keys that collide.
///
/// All the dicts of one server share a hasher. A key can thus be hashed early, even on another
/// thread, before anyone knows which dict it is meant for.
#[derive(Clone, Copy, Debug)]
pub struct Hasher {
    secret: (u64, u64),
}

impl Hasher {
    pub fn new(rng: &mut impl Rng) -> Self {
        Self { secret: rng.random() }
    }

    #[inline]
    pub fn hash(&self, bytes: &[u8]) -> KeyHash {
        KeyHash(SipHasher13::new_with_keys(self.secret.0, self.secret.1).hash(bytes))
    }

    /// `key` with its hash filled in, for several lookups in a row.
    #[inline]
    pub fn hashed<'a>(&self, key: Key<'a>) -> Key<'a> {
        Key { bytes: key.bytes, hash: self.hash_of(key) }
    }

    #[inline]
    pub fn hash_of(&self, key: Key) -> KeyHash {
        if key.hash == KeyHash::UNKNOWN {
            return self.hash(key.bytes);
        }
        debug_assert_eq!(key.hash, self.hash(key.bytes), "the key was hashed under another secret");
        key.hash
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyHash(pub(super) u64);

impl KeyHash {
    /// A key that really hashes to this is merely hashed again.
    pub const UNKNOWN: Self = Self(0);
}

/// A key or a member, with its hash if that has been computed already.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    pub bytes: &'a [u8],
    hash: KeyHash,
}

impl<'a> Key<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, hash: KeyHash::UNKNOWN }
    }

    #[inline]
    pub fn with_hash(bytes: &'a [u8], hash: KeyHash) -> Self {
        Self { bytes, hash }
    }
}

/// `left == right`, without a call to `memcmp` for keys of the usual lengths.
#[inline(always)]
pub(super) fn same_bytes(left: &[u8], right: &[u8]) -> bool {
    fn same_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        (left.first_chunk::<N>(), left.last_chunk::<N>()) == (right.first_chunk(), right.last_chunk())
    }
    left.len() == right.len()
        && match left.len() {
            // An empty slice may point nowhere, and `memcmp` is then very slow.
            0 => true,
            4..8 => same_ends::<4>(left, right),
            8..16 => same_ends::<8>(left, right),
            16..=32 => same_ends::<16>(left, right),
            _ => left == right,
        }
}
