//! Reading everything that a server holds.

use super::check::Check;
use super::generator::{Command, words};
use crate::order::Unordered;
use crate::support::{Reply, encode};

/// The databases that the grammars use.
pub const DATABASES: [&str; 4] = ["0", "1", "2", "15"];

/// Commands that show all that the server behind `call` now holds, from `SELECT` on.
pub fn inspection(mut call: impl FnMut(&[&[u8]]) -> Reply) -> Vec<Command> {
    let mut commands = Vec::new();
    for database in DATABASES {
        commands.extend([words(&[b"SELECT", database.as_bytes()]), words(&[b"KEYS", b"*"])]);
        call(&[b"SELECT", database.as_bytes()]);
        for key in Unordered::Items.sort(&call(&[b"KEYS", b"*"])).items() {
            commands.extend(inspection_of(key.bytes(), &mut call));
        }
    }
    commands
}

fn inspection_of(key: &[u8], call: &mut impl FnMut(&[&[u8]]) -> Reply) -> Vec<Command> {
    let mut commands = vec![words(&[b"OBJECT", b"ENCODING", key]), words(&[b"PEXPIRETIME", key])];
    match call(&[b"TYPE", key]).bytes() {
        b"string" => commands.push(words(&[b"GET", key])),
        b"list" => commands.push(words(&[b"LRANGE", key, b"0", b"-1"])),
        b"set" => commands.push(words(&[b"SMEMBERS", key])),
        b"zset" => commands.push(words(&[b"ZRANGE", key, b"0", b"-1", b"WITHSCORES"])),
        b"stream" => commands.push(words(&[b"XINFO", b"STREAM", key, b"FULL", b"COUNT", b"0"])),
        b"array" => commands
            .extend([words(&[b"ARSCAN", key, b"0", b"18446744073709551614"]), words(&[b"ARINFO", key])]),
        b"hash" => {
            let fields = Unordered::Items.sort(&call(&[b"HKEYS", key])).items();
            let mut deadlines =
                words(&[b"HPEXPIRETIME", key, b"FIELDS", fields.len().to_string().as_bytes()]);
            deadlines.extend(fields.iter().map(|field| field.bytes().to_vec()));
            commands.extend([words(&[b"HGETALL", key]), deadlines]);
        }
        other => panic!("no way to inspect a {}", other.escape_ascii()),
    }
    commands
}

/// The reply to a query, with whatever has no order sorted.
pub fn sorted(query: &Command, reply: Reply) -> Reply {
    Check::of(query).observe(query, &[], reply, &[])
}

/// What of a reply lasts through saving and loading. That chooses encodings afresh, and as in Redis,
/// a score of -0 keeps its sign in one encoding only.
pub fn lasting(query: &Command, reply: Reply) -> Option<Reply> {
    match &*query[0] {
        b"OBJECT" | b"ARINFO" => None,
        b"ZRANGE" => {
            let items = reply.items();
            let pairs = items
                .chunks(2)
                .map(|pair| [pair[0].bytes(), if pair[1].bytes() == b"-0" { b"0" } else { pair[1].bytes() }]);
            Some(Reply { raw: encode(&pairs.flatten().collect::<Vec<_>>()) })
        }
        _ => Some(sorted(query, reply)),
    }
}
