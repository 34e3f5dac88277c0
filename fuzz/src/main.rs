//! Fuzzes whichever kind of input the variable `FUZZ` names. See docs/development.md.

#![no_main]

mod rig;

use std::cell::RefCell;
use std::sync::LazyLock;

use kermes::collections::Glob;
use kermes::config::{ChannelAccess, Config, Flags, SETTINGS};
use kermes::engine::acl::{User, Vocabulary};
use kermes::engine::command::{Flag, Group};
use kermes::persistence::log::manifest::Manifest;
use kermes::persistence::log::reader::LogReader;
use kermes::resp::{Input, split_words};

use crate::rig::{LIMITS, Rig};

type Target = fn(&[u8]);

const TARGETS: &[(&str, Target)] = &[
    ("resp", resp),
    ("rdb", rdb),
    ("restore", restore),
    ("aof", aof),
    ("settings", settings),
    ("acl", acl),
    ("glob", glob),
    ("cjson", |input| script("return cjson.encode(cjson.decode(ARGV[1] .. ARGV[2]))", input)),
    ("cmsgpack", |input| script("return cmsgpack.pack(cmsgpack.unpack(ARGV[1] .. ARGV[2]))", input)),
    ("struct", |input| script("return struct.pack(ARGV[1], struct.unpack(ARGV[1], ARGV[2]))", input)),
    ("commands", commands),
];

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ").unwrap_or_default();
    TARGETS.iter().find(|(name, _)| *name == wanted).expect("FUZZ names a target").1
});

thread_local! {
    /// For the targets that leave nothing behind in it.
    static SHARED: RefCell<Rig> = RefCell::new(Rig::new());
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));

/// What comes before the first line break, and the rest.
fn halves(input: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == b'\n');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

/// The requests are the same however the bytes are cut up.
fn resp(input: &[u8]) {
    let parse = |piece_len: usize| {
        let (mut parser, mut requests) = (Input::default(), Vec::new());
        for piece in input.chunks(piece_len) {
            parser.room().0.extend(piece);
            let outcome = parser.parse(LIMITS);
            let request = |index| Vec::from_iter(parser.request(index).map(|arg| parser.arg(arg).to_vec()));
            requests.extend((0..parser.len()).map(request));
            if outcome.is_err() {
                return (requests, outcome);
            }
            parser.discard_finished();
        }
        (requests, Ok(()))
    };
    assert_eq!(parse(usize::MAX), parse(1 + input.len() % 7));
}

fn rdb(input: &[u8]) {
    let tuning = SHARED.with_borrow(|rig| rig.engine.core.tuning);
    if let Ok(mut reader) = kermes::rdb::Reader::new(input, &tuning) {
        while let Ok(Some(_)) = reader.next_item() {}
    }
}

/// A value that is accepted can be used, and what it is dumped as is accepted too.
fn restore(input: &[u8]) {
    const USES: &str = "LRANGE k 0 -1;LPUSH k a;RPOP k 3;HGETALL k;HSET k a b;HRANDFIELD k 3;SMEMBERS k;SADD k a 1;SPOP k 2;\
        ZRANGE k 0 -1 WITHSCORES;ZADD k 1 a;ZPOPMAX k 2;XINFO STREAM k FULL;XREVRANGE k + -;XADD k * a b;\
        XAUTOCLAIM k g c 0 0;XREADGROUP GROUP g c STREAMS k >;XTRIM k MAXLEN 1;ARSCAN k 0 99999;ARINSERT k a;\
        ARRING k 3 a;PFADD k a;PFCOUNT k;COPY k copy;MEMORY USAGE k;DEBUG DIGEST";
    SHARED.with_borrow_mut(|rig| {
        rig.call(&["DEBUG", "SET-SKIP-CHECKSUM-VALIDATION", "1"]);
        let payload = [input, &[14, 0], &[0; 8]].concat();
        if rig.call(&[b"RESTORE", &b"k"[..], b"0", &payload]) == b"+OK\r\n" {
            check_dump(rig, b"k");
            USES.split(';').for_each(|line| _ = rig.call(&Vec::from_iter(line.split(' '))));
            rig.pass_a_millisecond();
            check_dump(rig, b"k");
            rig.call(&["DEL", "k", "copy"]);
        }
    });
}

/// The value comes back from its payload. No time passes meanwhile, or its fields could expire.
fn check_dump(rig: &mut Rig, key: &[u8]) {
    let digest = |rig: &mut Rig| {
        // One encoding keeps the sign of a zero score.
        rig.call(&[b"ZREMRANGEBYSCORE", key, b"0", b"0"]);
        rig.call(&[b"DEBUG", &b"DIGEST-VALUE"[..], key])
    };
    rig.call(&[b"PERSIST", key]);
    let reply = rig.call(&[b"DUMP", key]);
    let payload = halves(&reply).1.strip_suffix(b"\r\n");
    if let Some(payload) = payload.filter(|payload| payload.len() <= LIMITS.bulk_bytes_max) {
        let before = digest(rig);
        let reply = rig.call(&[b"RESTORE", key, b"0", payload, b"REPLACE"]);
        assert!(reply == b"+OK\r\n", "{}", reply.escape_ascii());
        assert!(digest(rig) == before, "the value has changed");
    }
}

fn aof(input: &[u8]) {
    _ = Manifest::parse(input);
    let mut reader = LogReader::new(input, 0);
    while let Ok(Some(unit)) = reader.next_unit() {
        _ = unit.try_for_each(|args| args.first().map(drop).ok_or(()));
    }
    assert!(reader.whole_offset() <= input.len() as u64);
}

/// Whatever a setting shows can be set again.
fn settings(input: &[u8]) {
    let (text, mut config) = (String::from_utf8_lossy(input), Config::default());
    for (name, value) in text.lines().filter_map(|line| line.split_once(' ')) {
        // That would read other files.
        if !name.to_ascii_lowercase().contains("include") && !value.to_ascii_lowercase().contains("include") {
            config = config.clone().with_pairs(&[(name.into(), value.into())]).unwrap_or(config);
            config = config.with_changes(&[(name.as_bytes(), value.as_bytes())], true).unwrap_or(config);
        }
    }
    let setting = &SETTINGS[input.len() % SETTINGS.len()];
    let shown = (setting.show)(&config);
    if !setting.flags.contains(Flags::IMMUTABLE) {
        let again = config.with_changes(&[(setting.name.as_bytes(), &shown)], true).expect(setting.name);
        assert_eq!((setting.show)(&again), shown, "{}", setting.name);
    }
}

/// A user that is saved to a file loads as the same user.
fn acl(input: &[u8]) {
    SHARED.with_borrow(|rig| {
        let vocabulary = Vocabulary { table: &rig.engine.table, channels: ChannelAccess::None };
        let load =
            |rules: &[&[u8]]| User::new(b"ann", ChannelAccess::None).with_rules(rules, vocabulary).ok();
        if let Some(user) = load(&Vec::from_iter(input.split(|&byte| byte == b'\n'))) {
            let line = user.declaration().join(&b' ');
            let again = load(&Vec::from_iter(line.split(u8::is_ascii_whitespace).skip(2))).expect("it loads");
            assert_eq!(again.declaration(), user.declaration());
            for listed in rig.engine.table.all() {
                let args = vec![&b"0"[..]; listed.command.arity.unsigned_abs() as usize];
                assert_eq!(again.check(listed, &args), user.check(listed, &args), "{}", listed.full_name);
            }
        }
    });
}

fn glob(input: &[u8]) {
    let (pattern, text) = halves(input);
    let glob = Glob::new(pattern);
    assert!(!glob.matches(text) || text.starts_with(glob.literal_prefix()));
    Glob::ignoring_case(pattern).matches(text);
}

fn script(source: &str, input: &[u8]) {
    let (first, second) = halves(input);
    let reply = SHARED.with_borrow_mut(|rig| rig.call(&[b"EVAL", source.as_bytes(), b"0", first, second]));
    assert!(!reply.is_empty());
}

/// The requests of a transcript, but for those that could write files, never end or stop the server.
fn commands(input: &[u8]) {
    let (mut rig, mut keys) = (Rig::new(), Vec::new());
    let lines = input.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"> "));
    for words in lines.filter_map(|line| split_words(line).ok()).filter(|words| !words.is_empty()) {
        let args = Vec::from_iter(words.iter().map(Vec::as_slice));
        let listed = rig.engine.table.lookup_args(&args);
        let is_barred =
            listed.is_some_and(|it| it.flags.contains(Flag::Admin) || it.group == Group::Scripting);
        if !is_barred {
            rig.call(&args);
            rig.pass_a_millisecond();
            keys.extend(words.into_iter().skip(1).take(1));
        }
    }
    rig.ask(&["DEBUG", "DIGEST"]);
    keys.sort();
    keys.dedup();
    keys.iter().for_each(|key| check_dump(&mut rig, key));
}
