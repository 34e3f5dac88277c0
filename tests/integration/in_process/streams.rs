use kermes::keyspace::Hold;

use super::Bench;
use super::write_stream::lines;

/// A number in the report of `XINFO STREAM s`.
fn counter(bench: &mut Bench, name: &str) -> String {
    let items = bench.say("XINFO STREAM s").items();
    let pair = items.chunks(2).find(|pair| pair[0].bytes() == name.as_bytes()).unwrap();
    String::from_utf8(pair[1].raw.trim_ascii()[1..].to_vec()).unwrap()
}

#[test]
fn idempotent_adds_are_forgotten_in_a_stream_that_is_left_alone() {
    let mut bench = Bench::new(1);
    bench.say("XADD s IDMP p m * f 1");
    bench.pass(99_999);
    assert_eq!(counter(&mut bench, "iids-tracked"), "1");
    assert_eq!(bench.engine.db.database().keys_with_part_deadline(), 0);
    bench.pass(1);
    assert_eq!(counter(&mut bench, "pids-tracked"), "0");
    assert_eq!(bench.say("XADD s IDMP p m * f 1").bytes(), b"1800000100000-0");
}

#[test]
fn a_replay_keeps_a_message_that_was_sent_again_after_its_record_expired() {
    let (mut primary, mut replica) = (Bench::new(1), Bench::new(2));
    primary.record_writes();
    for pause in [0, 5, 200_000] {
        primary.pass(pause);
        primary.say("XADD s IDMPAUTO p * f 1");
    }
    replica.engine.db.hold_expiry(Hold::REPLAY, true);
    primary.writes().iter().for_each(|command| _ = replica.call(command));
    assert_eq!(counter(&mut primary, "length"), "2");
    assert_eq!(primary.say("XINFO STREAM s").raw, replica.say("XINFO STREAM s").raw);
}

#[test]
fn a_blocked_reader_claims_an_entry_the_moment_it_is_due() {
    let mut bench = Bench::new(1);
    for command in ["XGROUP CREATE s g 0 MKSTREAM", "XADD s 1-1 f v", "XREADGROUP GROUP g ann STREAMS s >"] {
        bench.say(command);
    }
    let reply = bench.say("XREADGROUP GROUP g bob BLOCK 5000 CLAIM 700 STREAMS s >");
    assert!(reply.raw.ends_with(b"$1\r\nv\r\n:700\r\n:1\r\n"), "{reply}");
    assert_eq!(bench.say("XREADGROUP GROUP g ann BLOCK 600 CLAIM 700 STREAMS s >").raw, b"*-1\r\n");
}

#[test]
fn ids_trims_and_deliveries_are_spelled_out_in_the_write_stream() {
    let mut bench = Bench::new(1);
    bench.say("XGROUP CREATE s g 0 MKSTREAM");
    bench.record_writes();
    for command in [
        "XADD s MAXLEN ~ 5 LIMIT 9 * f v",
        "XREADGROUP GROUP g ann STREAMS s >",
        "XREADGROUP GROUP g bob STREAMS s >",
    ] {
        bench.say(command);
    }
    let expected = [
        "SELECT 0",
        "XADD s MAXLEN = 1 1800000000000-0 f v",
        "MULTI",
        "XCLAIM s g ann 0 1800000000000-0 TIME 1800000000000 RETRYCOUNT 1 FORCE JUSTID LASTID 0-0",
        "XGROUP SETID s g 1800000000000-0 ENTRIESREAD 1",
        "EXEC",
        "XGROUP CREATECONSUMER s g bob",
    ];
    assert_eq!(lines(&bench.writes()), expected);
}
