use kermes::engine::Guest;
use kermes::sys::UnixMillis;

use super::Bench;

#[test]
fn a_key_lives_through_the_millisecond_of_its_deadline() {
    let mut bench = Bench::new(1);
    bench.say("SET key value PX 100");
    bench.clock.millis += 100;
    assert_eq!(bench.say("PTTL key"), ":0\r\n");
    bench.clock.millis += 1;
    assert_eq!(bench.say("DBSIZE"), ":1\r\n");
    for (command, reply) in
        [("KEYS *", "*0\r\n"), ("KEYS key", "*0\r\n"), ("GET key", "$-1\r\n"), ("DBSIZE", ":0\r\n")]
    {
        assert_eq!(bench.say(command), reply);
    }
}

#[test]
fn exactly_the_keys_that_are_due_go_unasked_in_every_database() {
    let mut bench = Bench::new(2);
    for database in [0, 7, 15] {
        bench.say(&format!("SELECT {database}"));
        for number in 1..=5000 {
            bench.say(&format!("SET key:{number} value PX {}", number * 10));
        }
    }
    bench.say("SWAPDB 7 3");
    for left in [4000, 3000, 2000, 1000, 0] {
        bench.pass(10_001);
        for database in [0, 3, 15] {
            bench.say(&format!("SELECT {database}"));
            assert_eq!(bench.say("DBSIZE").integer(), left);
        }
    }
    assert_eq!(bench.engine.lend().do_chores(&mut bench.clock), UnixMillis::NEVER, "an idle server sleeps");
}

#[test]
fn a_deadline_follows_its_key_and_its_latest_change() {
    let mut bench = Bench::new(3);
    let commands = "MSET sooner 1 later 1 never 1 old 1;PEXPIRE sooner 900;PEXPIRE sooner 50;PEXPIRE later 50;\
                    PEXPIRE later 900;PEXPIRE never 50;PERSIST never;PEXPIRE old 50;COPY old copy;RENAME old new";
    commands.split(';').for_each(|command| assert!(!bench.say(command).is_error()));
    bench.pass(51);
    assert_eq!(bench.say("DBSIZE"), ":2\r\n");
    bench.pass(850);
    assert_eq!(bench.say("DBSIZE"), ":1\r\n");
    assert_eq!(bench.say("EXISTS never"), ":1\r\n");
}

#[test]
fn no_reader_deletes_an_expired_key_during_a_pause() {
    let mut bench = Bench::new(1);
    bench.say("SET key value PX 100");
    bench.say("CLIENT PAUSE 1000 WRITE");
    bench.pass(200);
    for command in ["GET key", "SORT_RO key", "HTTL key FIELDS 2 field", "RANDOMKEY", "SCAN 0"] {
        bench.say(command);
        assert_eq!(bench.say("DBSIZE"), ":1\r\n", "{command}");
    }
}
