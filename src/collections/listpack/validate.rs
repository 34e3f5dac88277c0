//! Accepting a listpack from a file or a client.

use std::iter;

use xxhash_rust::xxh3::xxh3_64;

use super::entry::{self, Encoded, MORE};
use super::{HEADER, Listpack, MANY, TERMINATOR};
use crate::collections::Element;

impl Listpack {
    /// Checks untrusted bytes. If another writer spent more of them on an element than it needs,
    /// the listpack is written afresh.
    pub fn validate(bytes: Vec<u8>) -> Option<Self> {
        let (&[a, b, c, d, low, high], rest) = bytes.split_first_chunk::<HEADER>()?;
        let entries = rest.strip_suffix(&[TERMINATOR])?;
        if u32::from_le_bytes([a, b, c, d]) as usize != bytes.len() {
            return None;
        }
        let (mut unread, mut count, mut is_shortest) = (entries, 0usize, true);
        while !unread.is_empty() {
            let (element, size) = read(unread)?;
            let shortest = Encoded::new(element);
            is_shortest &= shortest.size() == size && shortest.head().next() == Some(unread[0]);
            unread = &unread[size..];
            count += 1;
        }
        let stored_count = u16::from_le_bytes([low, high]);
        let is_counted = stored_count == u16::try_from(count).unwrap_or(MANY);
        if is_counted && is_shortest {
            Some(Self(bytes))
        } else {
            (is_counted || stored_count == MANY).then(|| rewrite(entries))
        }
    }
}

impl Listpack<&[u8]> {
    /// Whether the elements fall into groups of `N`, no two of which start with the same one.
    pub fn has_distinct_groups<const N: usize>(self) -> bool {
        let len = self.len();
        if !len.is_multiple_of(N) {
            return false;
        }
        // The hash only makes comparing cheap: collisions cost no more than sorting the bytes would.
        let (mut firsts, mut at) = (Vec::with_capacity(len / N), self.start());
        while at < self.end() {
            let next = self.after(at, 1);
            let first = &self.0[at.0..next.0];
            firsts.push((xxh3_64(first), first));
            at = self.after(next, N - 1);
        }
        firsts.sort_unstable();
        firsts.is_sorted_by(|left, right| left != right)
    }
}

fn rewrite(mut entries: &[u8]) -> Listpack {
    let mut listpack = Listpack::default();
    while let Some((element, size)) = read(entries) {
        listpack.append([element]);
        entries = &entries[size..];
    }
    listpack
}

/// The first element of `entries` and its size, if it is whole.
#[inline]
fn read(entries: &[u8]) -> Option<(Element<'_>, usize)> {
    let body_size = entry::claimed_body_size(entries)?;
    let after_body = entries.get(body_size..)?;
    let size = entry::with_trailer(body_size);
    let found = |len| after_body.iter().copied().take(len);
    // Older servers give the largest size of each trailer length (16,383 is the first) a leading zero.
    let padded = iter::once(0).chain(entry::trailer(body_size).map(|byte| byte | MORE));
    let size = if found(size - body_size).eq(entry::trailer(body_size)) {
        size
    } else if matches!(body_size, 0x3fff | 0x1f_ffff | 0xfff_ffff) && found(size - body_size + 1).eq(padded) {
        size + 1
    } else {
        return None;
    };
    Some((entry::decode(entries, 0).0, size))
}
