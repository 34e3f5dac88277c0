//! Moving keys to another server. A key goes from here only once the other has said that it has it.

use std::ops::Range;
use std::time::Duration;

use crate::collections::Key;
use crate::commands::prelude::*;
use crate::commands::support::tips;
use crate::engine::command::{Begin, Find, FoundKeys, KeyFlag};
use crate::engine::{Breakdown, Errand, Round};
use crate::rdb;
use crate::value::Entry;

pub const FAMILY: Family = Family {
    group: Group::Generic,
    commands: &[Command::new("migrate", -6, migrate)
        .flags(&[Write])
        .acl(&[Category::Dangerous])
        .keys(Keys::at(3, MOVED))
        .keys(Keys::new(
            Begin::Keyword { word: "KEYS", from: -2 },
            Find::Range { last: -1, step: 1, limit: 0 },
            &[RW, Access, Delete, Incomplete],
        ))
        .key_finder(find_keys)
        .secrets(find_secrets)
        .tips(&[tips::VARYING_OUTPUT])
        .docs(
            "2.6.0",
            "host port:int <key|\"\"> destination-db:int timeout:int [COPY] [REPLACE] \
             [AUTH password|AUTH2 username password] [KEYS key...]",
            "Moves keys to another server, and stops this one until that has answered.",
        )],
};

const MOVED: &[KeyFlag] = &[RW, Access, Delete];
const OPTIONS_AT: usize = 6;
const DEFAULT_TIMEOUT_MILLIS: u64 = 1000;

const KEY_WITH_KEYS: Error =
    Error::new("ERR When using MIGRATE KEYS option, the key argument must be set to the empty string");

struct Migration<'a> {
    copies: bool,
    replaces: bool,
    /// The arguments of `AUTH`, if it is to be sent.
    credentials: &'a [&'a [u8]],
    /// Where the keys are among the arguments.
    keys: Range<usize>,
}

impl<'a> Migration<'a> {
    fn parse(args: &'a [&'a [u8]]) -> Result<Self, Error> {
        let mut parsed = Self { copies: false, replaces: false, credentials: &[], keys: 3..4 };
        let mut rest = &args[OPTIONS_AT..];
        while let Some(option) = rest.split_off_first() {
            match &*Keyword::new(option) {
                b"COPY" => parsed.copies = true,
                b"REPLACE" => parsed.replaces = true,
                b"AUTH" => parsed.credentials = rest.split_off(..1).ok_or(Error::SYNTAX)?,
                b"AUTH2" => parsed.credentials = rest.split_off(..2).ok_or(Error::SYNTAX)?,
                b"KEYS" if args[3].is_empty() => {
                    return Ok(Self { keys: args.len() - rest.len()..args.len(), ..parsed });
                }
                b"KEYS" => return Err(KEY_WITH_KEYS),
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(parsed)
    }

    /// It is a round of its own, lest keys be restored into the wrong database after it has failed.
    fn greeting(&self, database: &[u8]) -> Round {
        let mut round = Round::default();
        if !self.credentials.is_empty() {
            round.add(&[&[&b"AUTH"[..]], self.credentials].concat());
        }
        round.add(&[b"SELECT", database]);
        round
    }

    fn add_restore(&self, round: &mut Round, entry: &Entry, call: &Call) {
        let ttl = entry.deadline().map_or(0, |deadline| deadline.since(call.db.now()).as_millis().max(1));
        let (ttl, payload) = (ttl.to_string(), rdb::dump_value(entry, rdb::Options::new(&call.core.config)));
        let request = [b"RESTORE", entry.key(), ttl.as_bytes(), &payload, b"REPLACE"];
        round.add(&request[..if self.replaces { 5 } else { 4 }]);
    }
}

fn find_keys(args: &[&[u8]]) -> Option<FoundKeys> {
    let keys = match Migration::parse(args) {
        Ok(migration) => migration.keys,
        Err(error) if error == KEY_WITH_KEYS => 0..0,
        Err(_) => 3..4,
    };
    Some(keys.map(|index| (index, KeyFlag::set(MOVED))).collect())
}

/// Whatever follows `AUTH` or `AUTH2`, even in a request that is malformed.
fn find_secrets(args: &[&[u8]]) -> Vec<usize> {
    let follows =
        |index: usize, distance: usize, word: &[u8]| args[index - distance].eq_ignore_ascii_case(word);
    let is_secret = |&index: &usize| {
        follows(index, 1, b"AUTH") || follows(index, 1, b"AUTH2") || follows(index, 2, b"AUTH2")
    };
    (2..args.len()).filter(is_secret).collect()
}

fn migrate(call: &mut Call) -> Outcome {
    let migration = Migration::parse(call.args)?;
    let millis = args::integer(call.args[5])?.try_into().ok().filter(|&millis| millis > 0);
    let timeout = Duration::from_millis(millis.unwrap_or(DEFAULT_TIMEOUT_MILLIS));
    args::integer(call.args[4])?;
    let named = call.args[migration.keys.clone()].iter().map(|key| Key::new(key));
    let keys: Vec<_> = named.filter(|&key| call.db.read_any(key).is_some()).collect();
    if keys.is_empty() {
        call.reply.status("NOKEY");
        return Ok(());
    }
    let mut rounds = [migration.greeting(call.args[4]), Round::default()];
    for &key in &keys {
        migration.add_restore(&mut rounds[1], call.db.peek(key).expect("it has just been found"), call);
    }
    let errand = Errand { host: call.args[1], port: call.args[2], timeout, rounds: &mut rounds };
    let outcome = call.host.run_errand(errand);
    if !migration.copies {
        delete_acknowledged(call, &keys, &rounds[1]);
    }
    if let Some(refusal) = rounds.iter().find_map(Round::first_refusal) {
        return Err(Error::quoting("ERR Target instance replied with error: ", refusal, ""));
    }
    outcome.map_err(describe)?;
    call.reply.ok();
    Ok(())
}

fn delete_acknowledged(call: &mut Call, keys: &[Key], round: &Round) {
    let moved = keys.iter().zip(&round.replies).filter(|(_, reply)| reply.is_ok()).map(|(&key, _)| key);
    let deleted: Vec<_> = moved.filter(|&key| call.db.slot(key).delete()).map(|key| key.bytes).collect();
    if !deleted.is_empty() {
        call.core.stream.rewrite(|command| command.arg("DEL").args(deleted));
    }
}

fn describe(breakdown: Breakdown) -> Error {
    Error::new(match breakdown {
        Breakdown::Connecting => "IOERR error or timeout connecting to the client",
        Breakdown::Writing => "IOERR error or timeout writing to target instance",
        Breakdown::Reading => "IOERR error or timeout reading to target instance",
    })
}
