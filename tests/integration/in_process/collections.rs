//! What lists, sets, sorted sets and hashes do that no transcript can show.

use std::collections::HashMap;

use kermes::engine::{Guest, Peer};
use kermes::keyspace::{Change, Listener};

use super::Bench;
use super::write_stream::lines;

/// The write stream of `commands`, which are separated by semicolons.
fn replayed_as(bench: &mut Bench, commands: &str) -> String {
    bench.record_writes();
    commands.split("; ").for_each(|command| _ = bench.say(command));
    lines(&bench.writes()).into_iter().filter(|line| line != "SELECT 0").collect::<Vec<_>>().join("; ")
}

#[test]
fn blocking_pops_and_random_picks_are_replayed_as_plain_commands() {
    let mut bench = Bench::new(1);
    bench.say("RPUSH l a b c d e f");
    for (commands, replay) in [
        ("BLPOP none l 1; BRPOP l 1; BLPOP none 0.001", "LPOP l; RPOP l"),
        ("BLMOVE l m LEFT RIGHT 1; BRPOPLPUSH m l 1", "LMOVE l m LEFT RIGHT; RPOPLPUSH m l"),
        ("LMPOP 2 none l LEFT; BLMPOP 1 1 l RIGHT COUNT 9", "LPOP l 1; RPOP l 3"),
        ("ZADD z 1 a 2 b; BZPOPMIN none z 1; BZPOPMAX z 1", "ZADD z 1 a 2 b; ZPOPMIN z; ZPOPMAX z"),
        (
            "ZADD z 1 a 2 b; ZMPOP 1 z MAX; BZMPOP 1 1 z MIN COUNT 9",
            "ZADD z 1 a 2 b; ZPOPMAX z 1; ZPOPMIN z 1",
        ),
        ("ZADD z 1 a; ZADD z 1 a; ZPOPMIN z 0; SORT z ALPHA", "ZADD z 1 a"),
        ("SADD s x; SPOP s 0; SPOP s", "SADD s x; SREM s x"),
        ("SADD s x y; SPOP s 2", "SADD s x y; DEL s"),
    ] {
        assert_eq!(replayed_as(&mut bench, commands), replay);
    }
}

#[test]
fn field_deadlines_are_replayed_as_unix_times() {
    let mut bench = Bench::new(1);
    bench.say("HSET h a 1 b 2 c 3 d 4");
    for (commands, replay) in [
        (
            "HEXPIRE h 1 NX FIELDS 2 a none; HEXPIRE h 1 NX FIELDS 1 a",
            "HPEXPIREAT h 1800000001000 NX FIELDS 1 a",
        ),
        ("HGETEX h PX 5 FIELDS 1 b; HGETEX h FIELDS 1 b", "HPEXPIREAT h 1800000000005 FIELDS 1 b"),
        ("HGETEX h PERSIST FIELDS 2 b c; HPERSIST h FIELDS 1 b", "HPERSIST h FIELDS 1 b"),
        ("HSETEX h FIELDS 1 e 5 EX 2 FNX", "HSETEX h FIELDS 1 e 5 PXAT 1800000002000 FNX"),
        ("HINCRBYFLOAT h a 0.5", "HSETEX h KEEPTTL FIELDS 1 a 1.5"),
        ("HPEXPIREAT h 1 FIELDS 2 a b", "MULTI; HDEL h a; HDEL h b; EXEC"),
        ("HSETEX h PXAT 0 FIELDS 1 c 3; HGETDEL h FIELDS 1 d", "HDEL h c; HDEL h d"),
    ] {
        assert_eq!(replayed_as(&mut bench, commands), replay);
    }
}

#[test]
fn no_command_brings_an_expired_field_back_or_inherits_its_deadline() {
    for (command, reply, replay) in [
        ("HGET h f", "$-1\r\n", "HDEL h f"),
        ("HRANDFIELD h", "$-1\r\n", "HDEL h f"),
        ("HEXPIRE h 9 FIELDS 1 f", "*1\r\n:-2\r\n", "HDEL h f"),
        ("HPERSIST h FIELDS 1 f", "*1\r\n:-2\r\n", "HDEL h f"),
        ("HINCRBY h f 1", ":1\r\n", "MULTI; HDEL h f; HINCRBY h f 1; EXEC"),
        ("HSETEX h KEEPTTL FIELDS 1 f 2", ":1\r\n", "MULTI; HDEL h f; HSETEX h KEEPTTL FIELDS 1 f 2; EXEC"),
    ] {
        let mut bench = Bench::new(1);
        bench.say("HSETEX h PX 5 FIELDS 1 f 7");
        bench.clock.millis += 6;
        bench.record_writes();
        assert_eq!(bench.say(command), reply, "{command}");
        let writes = lines(&bench.writes()).join("; ").replace("SELECT 0; ", "");
        assert_eq!(writes, replay);
        assert_eq!(bench.engine.db.stats.expired_fields, 1);
    }
}

#[test]
fn exactly_the_fields_that_are_due_go_unasked_a_few_at_a_time() {
    for fields in [500, 20_000] {
        let mut bench = Bench::new(2);
        for number in 0..fields {
            bench.say(&format!("HSETEX h PX {} FIELDS 1 {number} value", 100 << (number % 2)));
        }
        bench.say("RENAME h renamed");
        bench.pass(100);
        assert_eq!(bench.say("HLEN renamed").integer(), fields);

        bench.clock.millis += 1;
        bench.say("PING");
        assert!(bench.engine.db.sweep());
        assert!(bench.engine.db.stats.expired_fields <= 64);
        bench.pass(10);
        assert_eq!(bench.say("HLEN renamed").integer(), fields / 2);
        bench.pass(100);
        assert_eq!(bench.say("DBSIZE"), ":0\r\n");
        assert_eq!(bench.engine.db.stats.expired_fields_actively, fields as u64);
    }
}

#[test]
fn the_journal_names_the_fields_that_expired() {
    let mut bench = Bench::new(1);
    bench.say("HSETEX h PX 5 FIELDS 2 a 1 b 2");
    let db = &mut bench.engine.db;
    db.journal.set_listening(Listener::SUBSCRIBERS, true);
    db.set_now(db.now().plus_millis(6));
    while db.sweep() {}
    let events = db.journal.changes().map(|change| match change {
        Change::Key { event, fields, .. } => (event.name, fields.iter().collect::<Vec<_>>()),
        Change::Database(_) => panic!("no database was replaced"),
    });
    assert_eq!(events.collect::<Vec<_>>(), [("hexpired", vec![&b"b"[..], b"a"]), ("del", vec![])]);
}

#[test]
fn nothing_is_popped_for_a_client_whose_departure_has_not_been_reported_yet() {
    let mut bench = Bench::new(1);
    let gone = bench.engine.lend().connect(Peer::Unix, &bench.clock).unwrap();
    bench.send(gone, &["BLPOP", "jobs", "0"]);
    bench.clock.gone = Some(gone);
    assert_eq!(bench.say("RPUSH jobs job"), ":1\r\n");
    assert_eq!(bench.say("LLEN jobs"), ":1\r\n");
    assert_eq!(bench.engine.core.blocked.client_count(), 0);
}

#[test]
fn every_member_is_picked_about_equally_often() {
    for (prefix, members) in [("", 20), ("m", 20), (&"long".repeat(20), 20)] {
        for count in [1i64, 2, 4, 10, -2, -4, -50] {
            let (mut bench, mut tally) = (Bench::new(3), HashMap::new());
            (0..members).for_each(|number| _ = bench.say(&format!("SADD s {prefix}{number}")));
            for _ in 0..4000 / count.abs() {
                for pick in bench.say(&format!("SRANDMEMBER s {count}")).items() {
                    *tally.entry(pick.raw).or_insert(0) += 1;
                }
            }
            assert!(
                tally.len() == members && tally.values().all(|picks| (140..260).contains(picks)),
                "{count}"
            );
        }
    }
}

#[test]
fn a_reply_of_picks_is_refused_if_it_would_pass_the_longest_string() {
    let mut bench = Bench::new(1);
    for command in ["CONFIG SET proto-max-bulk-len 1mb", "SADD s abcd", "HSET h abcd efgh"] {
        bench.say(command);
    }
    assert_eq!(bench.say("SRANDMEMBER s -100000").items().len(), 100_000);
    for command in
        ["SRANDMEMBER s -110000", "SRANDMEMBER s -9223372036854775807", "HRANDFIELD h -60000 WITHVALUES"]
    {
        assert!(bench.say(command).raw.ends_with(b"(proto-max-bulk-len)\r\n"), "{command}");
    }
}

#[test]
fn an_index_beyond_32_bits_is_out_of_range() {
    let mut bench = Bench::new(1);
    bench.say("RPUSH l a");
    assert_eq!(bench.say("LSET l 4294967296 b"), "-ERR index out of range\r\n");
}
