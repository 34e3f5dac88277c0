//! How each command's reply is observed and compared, where raw bytes would ask more than Redis promises.

use std::collections::BTreeSet;

use super::generator::{Command, words};
use crate::order::Unordered;
use crate::support::Reply;

/// Holds a set while `SPOP` takes different members from each server's copy.
const SPARE_KEY: &[u8] = b"spare";
/// The grammars' absolute deadlines start here, and their relative ones end well before.
const FIXED_SECONDS: i64 = 4_000_000_000;
const SLACK_SECONDS: i64 = 60;

/// Fields of `XINFO` that follow the clock.
const CLOCK_FIELDS: [&str; 4] = ["idle", "inactive", "seen-time", "active-time"];
/// Fields of `XINFO` and `ARINFO` that describe Redis's own structures.
const INTERNAL_FIELDS: [&str; 9] = [
    "radix-tree-nodes",
    "slices",
    "directory-size",
    "super-dir-entries",
    "dense-slices",
    "sparse-slices",
    "avg-dense-size",
    "avg-dense-fill",
    "avg-sparse-size",
];

#[derive(Clone, Copy)]
pub enum Check {
    Exact,
    Unordered(Unordered),
    /// Only the type and the length.
    Header,
    /// Only whether there is one. The session keeps it for a later `RESTORE`.
    Payload,
    /// Iterated to the end, from the cursor at this position.
    Scan {
        cursor: usize,
        order: Unordered,
    },
    Pick(Population),
    /// Times in this many units to the second. Below `exact_from`, they may differ by the slack.
    Clock {
        per_second: i64,
        exact_from: i64,
    },
    /// A structure with idle times or internal sizes in it.
    Report,
}

/// What a random command picks from.
#[derive(Clone, Copy)]
pub enum Population {
    Keys,
    Set,
    PoppedSet,
    Hash,
    SortedSet,
}

impl Check {
    pub fn of(command: &Command) -> Self {
        let has = |option: &str| command.iter().any(|word| word.eq_ignore_ascii_case(option.as_bytes()));
        let name = command[0].to_ascii_uppercase();
        let is_search = name.starts_with(b"GEORADIUS") || name == b"GEOSEARCH";
        match &name[..] {
            b"HELLO" => Self::Header,
            b"DUMP" => Self::Payload,
            b"KEYS" | b"HKEYS" | b"HVALS" | b"SMEMBERS" | b"SINTER" | b"SUNION" | b"SDIFF" => {
                Self::Unordered(Unordered::Items)
            }
            b"HGETALL" => Self::Unordered(Unordered::Pairs),
            _ if is_search && has("ANY") => Self::Header,
            _ if is_search && !["ASC", "DESC", "COUNT"].into_iter().any(has) => {
                Self::Unordered(Unordered::Items)
            }
            b"SCAN" => Self::Scan { cursor: 1, order: Unordered::Items },
            b"SSCAN" => Self::Scan { cursor: 2, order: Unordered::Items },
            b"HSCAN" if has("NOVALUES") => Self::Scan { cursor: 2, order: Unordered::Items },
            b"HSCAN" | b"ZSCAN" => Self::Scan { cursor: 2, order: Unordered::Pairs },
            b"RANDOMKEY" => Self::Pick(Population::Keys),
            b"SRANDMEMBER" => Self::Pick(Population::Set),
            b"SPOP" => Self::Pick(Population::PoppedSet),
            b"HRANDFIELD" => Self::Pick(Population::Hash),
            b"ZRANDMEMBER" => Self::Pick(Population::SortedSet),
            b"TTL" | b"HTTL" => Self::Clock { per_second: 1, exact_from: i64::MAX },
            b"OBJECT" if has("IDLETIME") => Self::Clock { per_second: 1, exact_from: i64::MAX },
            b"PTTL" | b"HPTTL" => Self::Clock { per_second: 1000, exact_from: i64::MAX },
            b"EXPIRETIME" | b"HEXPIRETIME" => Self::Clock { per_second: 1, exact_from: FIXED_SECONDS },
            b"PEXPIRETIME" | b"HPEXPIRETIME" => {
                Self::Clock { per_second: 1000, exact_from: 1000 * FIXED_SECONDS }
            }
            b"XINFO" | b"XPENDING" | b"XREADGROUP" | b"ARINFO" => Self::Report,
            _ => Self::Exact,
        }
    }

    /// The commands to send before `command` and after it.
    pub fn probes(self, command: &Command) -> [Vec<Command>; 2] {
        let key = command.get(1).map_or(&[][..], Vec::as_slice);
        let members = || words(&[b"SMEMBERS", key]);
        let Self::Pick(population) = self else { return Default::default() };
        match population {
            Population::Keys => [vec![words(&[b"KEYS", b"*"])], vec![]],
            Population::Set => [vec![members()], vec![]],
            Population::Hash => [vec![words(&[b"HGETALL", key])], vec![]],
            Population::SortedSet => [vec![words(&[b"ZRANGE", key, b"0", b"-1", b"WITHSCORES"])], vec![]],
            Population::PoppedSet => [
                vec![members(), words(&[b"COPY", key, SPARE_KEY])],
                vec![members(), words(&[b"TYPE", key]), words(&[b"RENAME", SPARE_KEY, key])],
            ],
        }
    }

    /// What should be the same on both servers, given the replies to the command and to its probes.
    pub fn observe(self, command: &Command, before: &[Reply], reply: Reply, after: &[Reply]) -> Reply {
        match self {
            _ if reply.is_error() => reply,
            Self::Unordered(order) => order.sort(&reply),
            Self::Header if !reply.items().is_empty() => status(&shape(&reply, 0)),
            Self::Payload => status(&shape(&reply, 0)),
            Self::Pick(population) => population.judge(command, before, reply, after),
            _ => reply,
        }
    }

    pub fn agrees(self, expected: &Reply, actual: &Reply) -> bool {
        expected == actual || self.agrees_at(std::slice::from_ref(expected), 0, actual)
    }

    fn agrees_at(self, siblings: &[Reply], index: usize, actual: &Reply) -> bool {
        let expected = &siblings[index];
        let items = expected.items();
        if !items.is_empty() {
            let mut actual_items = actual.items().into_iter().enumerate();
            return expected.split().0 == actual.split().0
                && actual_items
                    .all(|(index, item)| items[index] == item || self.agrees_at(&items, index, &item));
        }
        let field = index.checked_sub(1).map(|before| siblings[before].text()).unwrap_or_default();
        // A pending entry starts with its id, and ends with a time and its count of deliveries.
        let is_pending_time = index + 2 == siblings.len() && siblings[0].text().contains('-');
        match self {
            Self::Clock { per_second, exact_from } => are_close(expected, actual, per_second, exact_from),
            Self::Report if INTERNAL_FIELDS.contains(&&*field) => expected.kind() == actual.kind(),
            Self::Report if CLOCK_FIELDS.contains(&&*field) || is_pending_time => {
                are_close(expected, actual, 1000, i64::MAX)
            }
            _ => false,
        }
    }
}

/// Negative numbers are codes, such as "no deadline", and get no slack.
fn are_close(expected: &Reply, actual: &Reply, per_second: i64, exact_from: i64) -> bool {
    let time = |reply: &Reply| {
        (reply.kind() == b':').then(|| reply.integer()).filter(|time| (0..exact_from).contains(time))
    };
    time(expected)
        .zip(time(actual))
        .is_some_and(|(one, other)| (one - other).abs() <= SLACK_SECONDS * per_second)
}

impl Population {
    /// The shape of a valid pick. An invalid one is left as it is, and so differs from the other server's.
    fn judge(self, command: &Command, before: &[Reply], reply: Reply, after: &[Reply]) -> Reply {
        let (everything, picked) = (leaves(&before[0]), leaves(&reply));
        let stride = if matches!(self, Self::Hash | Self::SortedSet) { 2 } else { 1 };
        let width = if command.len() == 4 { stride } else { 1 };
        let mut left: BTreeSet<_> = everything.chunks_exact(stride).map(|member| &member[..width]).collect();
        let may_repeat = command.get(2).is_some_and(|count| count.starts_with(b"-"));
        let is_valid =
            picked.chunks(width).all(|pick| if may_repeat { left.contains(pick) } else { left.remove(pick) });
        match after {
            _ if !is_valid => reply,
            [remaining, kind, ..] => {
                let is_rest_kept = leaves(&Unordered::Items.sort(remaining)).chunks(1).eq(left);
                status(&format!(
                    "pops {}, keeps the rest: {is_rest_kept}, leaves {}",
                    shape(&reply, 2),
                    kind.text()
                ))
            }
            _ => status(&format!("picks {}", shape(&reply, 2))),
        }
    }
}

fn leaves(reply: &Reply) -> Vec<Reply> {
    match reply.kind() {
        b'*' | b'~' | b'%' => reply.items().iter().flat_map(leaves).collect(),
        _ if reply.is_null() || reply.is_error() => Vec::new(),
        _ => vec![reply.clone()],
    }
}

/// The headers of aggregates and the types of leaves, to this depth.
fn shape(reply: &Reply, depth: usize) -> String {
    match reply.kind() {
        b'$' | b',' if !reply.is_null() => char::from(reply.kind()).into(),
        _ => {
            let header = String::from_utf8_lossy(reply.split().0.trim_ascii_end()).into_owned();
            let items = if depth == 0 { Vec::new() } else { reply.items() };
            items.iter().fold(header, |text, item| text + &shape(item, depth - 1))
        }
    }
}

fn status(text: &str) -> Reply {
    Reply { raw: format!("+({text})\r\n").into() }
}

#[test]
fn slack_applies_only_to_times_that_follow_the_clock() {
    let agree = |command: &str, expected: &str, actual: &str| {
        Check::of(&vec![command.into()])
            .agrees(&Reply { raw: expected.into() }, &Reply { raw: actual.into() })
    };
    assert!(agree("HPTTL", "*2\r\n:5000000\r\n:-2\r\n", "*2\r\n:5000040\r\n:-2\r\n"));
    assert!(!agree("HPTTL", "*2\r\n:5000000\r\n:-2\r\n", "*2\r\n:5000000\r\n:-1\r\n"));
    assert!(!agree("EXPIRETIME", ":4000000000\r\n", ":4000000001\r\n"));
    assert!(!agree("LLEN", ":5000000\r\n", ":5000001\r\n"));
    let pending = |idle, deliveries| format!("*4\r\n$3\r\n1-0\r\n$1\r\nc\r\n:{idle}\r\n:{deliveries}\r\n");
    assert!(agree("XPENDING", &pending(0, 1), &pending(3, 1)));
    assert!(!agree("XPENDING", &pending(0, 1), &pending(0, 2)));
}

#[test]
fn a_pick_must_be_of_distinct_members() {
    let command: Command = vec!["SRANDMEMBER".into(), "key".into(), "2".into()];
    let members = [Reply { raw: "*2\r\n$1\r\na\r\n$1\r\nb\r\n".into() }];
    let observe = |first, second| {
        let raw = format!("*2\r\n$1\r\n{first}\r\n$1\r\n{second}\r\n").into();
        Check::of(&command).observe(&command, &members, Reply { raw }, &[])
    };
    assert_eq!(observe('a', 'b'), observe('b', 'a'));
    assert_ne!(observe('a', 'b'), observe('a', 'a'));
    assert_ne!(observe('a', 'b'), observe('a', 'c'));
}
