//! Finding keys without knowing their names.

use crate::collections::{Glob, Key};
use crate::commands::prelude::*;
use crate::commands::support::scan::{self, ScanOptions};
use crate::commands::support::tips;
use crate::value::Entry;

pub const FAMILY: Family = Family {
    group: Group::Generic,
    commands: &[
        Command::new("keys", 2, keys)
            .flags(&[ReadOnly])
            .acl(&[Category::Dangerous])
            .tips(&[tips::ALL_SHARDS, tips::VARYING_ORDER])
            .docs("1.0.0", "pattern", "Lists all keys that match a pattern, in one go."),
        Command::new("scan", -2, scan)
            .flags(&[ReadOnly])
            .tips(&[tips::VARYING_OUTPUT, tips::SPECIAL_REQUEST, tips::SPECIAL_RESPONSE])
            .docs(
                "2.8.0",
                "cursor:int [MATCH pattern] [COUNT count:int] [TYPE type]",
                "Lists keys a page at a time.",
            ),
        Command::new("randomkey", 1, randomkey)
            .flags(&[ReadOnly])
            .tips(&[tips::ALL_SHARDS, tips::SPECIAL_RESPONSE, tips::VARYING_OUTPUT])
            .docs("1.0.0", "", "Names a key chosen at random."),
    ],
};

fn keys(call: &mut Call) -> Outcome {
    let pattern = Glob::new(call.args[1]);
    if let Some(key) = pattern.literal() {
        call.reply.bulks(call.db.peek(Key::new(key)).map(Entry::key));
        return Ok(());
    }
    let keys = call.db.entries().map(Entry::key).filter(|key| pattern.matches(key));
    call.reply.array_of(keys, Reply::bulk);
    Ok(())
}

fn scan(call: &mut Call) -> Outcome {
    let (cursor, options) = (scan::cursor(call.args[1])?, ScanOptions::parse(call, 2)?);
    let has_type = |entry: &Entry| {
        options.type_name.is_none_or(|name| name.eq_ignore_ascii_case(entry.kind().name().as_bytes()))
    };
    scan::reply_with_page(call.reply, |reply| {
        let mut count = 0;
        let cursor = call.db.scan(cursor, options.count, |entry| {
            if has_type(entry) && options.matches(entry.key()) {
                reply.bulk(entry.key());
                count += 1;
            }
        });
        (cursor, count)
    });
    Ok(())
}

fn randomkey(call: &mut Call) -> Outcome {
    call.reply.bulk_or_null(call.db.random_key(&mut call.core.rng));
    Ok(())
}
