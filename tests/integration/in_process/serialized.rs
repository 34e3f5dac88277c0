//! Values of every type and encoding through `DUMP` and snapshots, whole and damaged.

use std::io::{BufRead, BufReader};

use kermes::collections::Key;
use kermes::keyspace::Event;
use kermes::rdb::{self, Extras, Item, Options, Reader};
use kermes::value::{Array, SortedSet, Stream};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::Bench;
use crate::differential::generator::{self, Command, Step};
use crate::differential::{inspection, lasting, number};
use crate::quoting;
use crate::support::Reply;

const EPISODES: usize = 12;
const FOOTER_BYTES: usize = 10;

/// An engine after each of some episodes of every family, and the episode.
fn benches() -> impl Iterator<Item = (Bench, Vec<Step>)> {
    let seed = number("DIFFERENTIAL_SEED").unwrap_or(0);
    let episodes = generator::families()
        .into_iter()
        .flat_map(move |family| generator::episodes(&family, seed).take(EPISODES));
    episodes.map(move |episode| {
        let mut bench = Bench::new(seed);
        play(&mut bench, &episode);
        bench.say("HELLO 2");
        (bench, episode)
    })
}

fn play(bench: &mut Bench, steps: &[Step]) {
    steps.iter().flat_map(|step| &step.commands).for_each(|command| _ = bench.call(command));
}

fn contents(bench: &mut Bench) -> Vec<(Command, Reply)> {
    let queries = inspection(|command| bench.call(command));
    queries
        .into_iter()
        .filter_map(|query| Some((query.clone(), lasting(&query, bench.call(&query))?)))
        .collect()
}

fn snapshot(bench: &Bench, options: Options) -> Vec<u8> {
    let mut bytes = Vec::new();
    rdb::write_snapshot(&mut bytes, &bench.engine.db, &Extras::default(), options, &mut || {}).unwrap();
    bytes
}

#[test]
fn a_snapshot_gives_back_all_the_data_and_leaves_what_follows_it() {
    let mut rng = SmallRng::seed_from_u64(0);
    for (mut original, _) in benches() {
        let mut file = snapshot(&original, Options { compress: rng.random(), checksum: rng.random() });
        let (len, mut copy) = (file.len() as u64, Bench::new(1));
        file.extend(b"rest");
        copy.clock.millis = original.clock.millis;
        let mut input = BufReader::with_capacity(1 << rng.random_range(0..12), &file[..]);
        let mut reader = Reader::new(&mut input, &copy.engine.core.tuning).unwrap();
        while let Some(item) = reader.next_item().unwrap() {
            let Item::Key { db, entry, .. } = item else { continue };
            let (keyspace, key) = (&mut copy.engine.db, entry.key().to_vec());
            let index = keyspace.index(db as i64).unwrap();
            keyspace.within(index, |keyspace| keyspace.slot(Key::new(&key)).store(entry, Event::SILENT));
        }
        assert_eq!(reader.offset(), len);
        assert_eq!(input.lines().next().unwrap().unwrap(), "rest");
        let expected = contents(&mut original);
        for ((query, actual), (_, expected)) in contents(&mut copy).iter().zip(&expected) {
            assert!(actual == expected, "{}\n{expected}\nbecomes\n{actual}", quoting::join(query));
        }
    }
}

#[test]
fn the_version_is_the_lowest_that_holds_the_data() {
    let group = "XADD k 1 f v; XGROUP CREATE k g 0; XREADGROUP GROUP g c STREAMS k >";
    for (version, script) in [
        (11, "SET k v EX 100"),
        (12, "HSETEX k EX 100 FIELDS 1 f v"),
        (11, "HSETEX k EX 100 FIELDS 1 f v; HPERSIST k FIELDS 1 f"),
        (11, group),
        (14, &format!("{group}; XNACK k g FAIL IDS 1 1")),
        (14, "XADD k IDMP producer message * f v"),
        (14, "XADD k 1 f v; XCFGSET k IDMP-DURATION 5"),
        (14, "CONFIG SET stream-idmp-maxsize 5; XADD k 1 f v"),
        (14, "CONFIG SET stream-idmp-maxsize 5; XADD k 1 f v; XCFGSET k IDMP-MAXSIZE 100"),
        (14, "ARSET k 0 v"),
    ] {
        let mut bench = Bench::new(0);
        script.split("; ").for_each(|line| assert!(!bench.say(line).is_error(), "{line}"));
        let (file, payload) =
            (snapshot(&bench, Options { compress: true, checksum: true }), bench.say("DUMP k"));
        assert!(file.starts_with(format!("REDIS00{version}").as_bytes()), "{script}");
        assert_eq!(payload.bytes()[payload.bytes().len() - FOOTER_BYTES], version, "{script}");
    }
}

#[test]
fn use_is_saved_only_under_a_policy_that_evicts_by_it() {
    for (policy, expected) in
        [("noeviction", (None, None)), ("allkeys-lru", (Some(70), None)), ("volatile-lfu", (None, Some(4)))]
    {
        let mut bench = Bench::new(0);
        bench.say(&format!("CONFIG SET maxmemory-policy {policy}"));
        bench.say("SET k v");
        bench.pass(70_000);
        let file = snapshot(&bench, Options { compress: true, checksum: true });
        let mut reader = Reader::new(&file[..], &bench.engine.core.tuning).unwrap();
        let found = std::iter::from_fn(|| reader.next_item().unwrap()).find_map(|item| match item {
            Item::Key { idle, frequency, .. } => Some((idle.map(|idle| idle.as_secs()), frequency)),
            _ => None,
        });
        assert_eq!(found, Some(expected), "{policy}");
        assert_eq!([reader.take_size_hint(), reader.take_size_hint()], [Some(1), None]);
    }
}

/// Damages the body, and leaves it with no checksum.
fn mutated(payload: &[u8], rng: &mut SmallRng) -> Vec<u8> {
    let mut body = payload[..payload.len() - FOOTER_BYTES].to_vec();
    for _ in 0..rng.random_range(1..=2) {
        let [at, other] = [(); 2].map(|()| rng.random_range(0..body.len()));
        match rng.random_range(0..8) {
            0 => body[at] = rng.random(),
            1 => body[at] = body[other],
            2 => body[at] = [0, 0x7f, 0x80, 0xff][other % 4],
            3 => body[at..].iter_mut().take(8).for_each(|byte| *byte = 0xff),
            4 => {
                _ = body.splice(
                    at..=at,
                    [0x81, [0x7f, 0x80, 0xff][other % 3], 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xfe],
                )
            }
            5 => body[at] = body[at].wrapping_add([1, 0xff][other % 2]),
            _ => body[at] ^= 1 << (other % 8),
        }
    }
    [&body[..], &[14, 0], &[0; 8]].concat()
}

#[test]
fn whatever_a_damaged_payload_loads_as_can_be_read_and_changed() {
    let (mut rng, mut loaded, mut refused) = (SmallRng::seed_from_u64(0), 0, 0);
    for (mut bench, episode) in benches() {
        bench.engine.core.config.rdbcompression = rng.random_ratio(1, 5);
        for steps in episode.chunks(20) {
            let key = bench.say("RANDOMKEY");
            let payload = bench.call(&[b"DUMP", key.bytes()]);
            for _ in 0..if payload.is_null() { 0 } else { 10 } {
                let damaged = mutated(payload.bytes(), &mut rng);
                let reply = bench.call(&[b"RESTORE", key.bytes(), b"0", &damaged, b"REPLACE"]);
                *if reply.is_error() { &mut refused } else { &mut loaded } += 1;
                verify(&bench, key.bytes());
            }
            play(&mut bench, steps);
            verify(&bench, key.bytes());
        }
        bench.say("HELLO 2");
        contents(&mut bench);
        bench.pass(1_000_000);
        let file = snapshot(&bench, Options { compress: true, checksum: true });
        let mut reader = Reader::new(&file[..], &bench.engine.core.tuning).unwrap();
        while reader.next_item().unwrap().is_some() {}
    }
    assert!(loaded > 1000 && refused > 1000, "{loaded} loaded and {refused} refused");
}

fn verify(bench: &Bench, key: &[u8]) {
    let Some(entry) = bench.engine.db.peek(Key::new(key)) else { return };
    entry.typed::<SortedSet>().into_iter().for_each(SortedSet::verify);
    entry.typed::<Array>().into_iter().for_each(Array::verify);
    entry.typed::<Stream>().into_iter().for_each(|stream| stream.verify());
}

#[test]
fn the_write_stream_gets_absolute_deadlines_and_only_acknowledged_moves() {
    let mut bench = Bench::new(0);
    bench.say("MSET a 1 b 2 c 3 d 4");
    let payload = bench.say("DUMP a");
    let (payload, deadline) = (payload.bytes(), (bench.clock.millis + 5000).to_string());
    bench.record_writes();
    bench.call(&[b"RESTORE", &b"e"[..], b"5000", payload, b"REPLACE"]);
    bench.call(&[b"RESTORE", &b"d"[..], b"1", payload, b"REPLACE", b"ABSTTL"]);
    bench.call(&[b"RESTORE", &b"d"[..], b"1", payload, b"ABSTTL"]);
    let reply = bench.say("MIGRATE elsewhere 1  0 0 KEYS missing a b c");
    assert_eq!(reply.text(), "ERR Target instance replied with error: OOM full");
    let expected: [&[&[u8]]; 4] = [
        &[b"SELECT", b"0"],
        &[b"RESTORE", b"e", deadline.as_bytes(), payload, b"REPLACE", b"ABSTTL"],
        &[b"DEL", b"d"],
        &[b"DEL", b"a"],
    ];
    assert_eq!(bench.writes(), expected.map(generator::words));
    assert_eq!(bench.say("EXISTS a b c").integer(), 2);
}
