//! Replies whose order Redis does not promise.

use crate::support::Reply;

/// What may change places inside an aggregate.
#[derive(Clone, Copy)]
pub enum Unordered {
    /// Its items, or a map's entries.
    Items,
    /// Adjacent pairs, which is how RESP2 sends a map.
    Pairs,
}

impl Unordered {
    /// `reply` in a canonical order. In a cursor and an array, as `SCAN` gives, the array is sorted.
    pub fn sort(self, reply: &Reply) -> Reply {
        let items = reply.items();
        let sorted = match &items[..] {
            [] => return reply.clone(),
            [cursor, page] if reply.kind() == b'*' && cursor.kind() == b'$' && page.kind() == b'*' => {
                vec![cursor.clone(), self.sort(page)]
            }
            _ => {
                let paired = reply.kind() == b'%' || matches!(self, Self::Pairs);
                let mut groups: Vec<_> = items.chunks(if paired { 2 } else { 1 }).collect();
                groups.sort_unstable();
                groups.concat()
            }
        };
        let mut raw = reply.split().0.to_vec();
        raw.extend(sorted.iter().flat_map(|item| &item.raw));
        Reply { raw }
    }
}

#[test]
fn sorting_keeps_pairs_and_cursors_in_place() {
    let sort = |order: Unordered, raw: &str| order.sort(&Reply { raw: raw.into() });
    assert_eq!(sort(Unordered::Items, "~3\r\n:3\r\n:1\r\n:2\r\n"), "~3\r\n:1\r\n:2\r\n:3\r\n");
    assert_eq!(sort(Unordered::Items, "%2\r\n:4\r\n:1\r\n:3\r\n:2\r\n"), "%2\r\n:3\r\n:2\r\n:4\r\n:1\r\n");
    assert_eq!(sort(Unordered::Pairs, "*4\r\n:4\r\n:1\r\n:3\r\n:2\r\n"), "*4\r\n:3\r\n:2\r\n:4\r\n:1\r\n");
    assert_eq!(
        sort(Unordered::Items, "*2\r\n$1\r\n0\r\n*2\r\n:2\r\n:1\r\n"),
        "*2\r\n$1\r\n0\r\n*2\r\n:1\r\n:2\r\n"
    );
}
