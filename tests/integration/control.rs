//! The `KERMES` command.

use std::thread;
use std::time::{Duration, Instant};

use crate::support::{Client, Program, Reply, Server};

const OK: &str = "+OK\r\n";

impl Client {
    /// As `call`, with the arguments in one string.
    #[track_caller]
    pub fn say(&mut self, line: &str) -> Reply {
        self.call(&line.split(' ').collect::<Vec<_>>())
    }

    pub fn is_cut_off_by(&mut self, line: &str) -> bool {
        let reply = self.send_raw(format!("{line}\r\n").as_bytes()).and_then(|()| self.read());
        reply.is_err_and(|error| error.kind() != std::io::ErrorKind::TimedOut)
    }

    #[track_caller]
    pub fn run(&mut self, lines: &[&str]) {
        for line in lines {
            let reply = self.say(line);
            assert!(!reply.is_error(), "{line}: {reply}");
        }
    }
}

fn start(settings: &[&str]) -> Server {
    Server::start(&Program::kermes(), &[&["--enable-kermes-command", "local"], settings].concat())
}

/// Runs a test in both thread modes, with a client that has frozen the clock at 1,000,000 seconds.
fn when_frozen(test: impl Fn(&Server, &mut Client)) {
    for io_threads in ["1", "3"] {
        let server = start(&["--io-threads", io_threads]);
        let mut client = server.connect();
        client.run(&["KERMES FREEZE", "KERMES SETTIME 1000000000"]);
        test(&server, &mut client);
    }
}

fn words(reply: &Reply) -> Vec<String> {
    reply.items().iter().map(Reply::text).collect()
}

#[test]
fn it_is_off_by_default_and_refuses_bad_arguments() {
    assert!(
        Server::start(&Program::kermes(), &[]).connect().say("KERMES RESET").text().contains("not allowed")
    );
    when_frozen(|_, client| {
        for arguments in [
            "ADVANCE -1",
            "ADVANCE 9223372036854775807",
            "SETTIME 253402300800000",
            "FAIL gett ERR",
            "FAIL get ",
            "DROP get TIMES 0",
            "DROP get KEY",
            "DOWN 1 2",
        ] {
            assert!(client.say(&format!("KERMES {arguments}")).is_error(), "{arguments}");
        }
        assert!(client.call(&["EVAL", "return redis.call('KERMES', 'RESET')", "0"]).is_error());
        assert_eq!(words(&client.say("TIME")), ["1000000", "0"]);
    });
}

#[test]
fn advancing_expires_in_order_before_it_replies() {
    when_frozen(|server, client| {
        let mut listener = server.connect();
        listener.say("PSUBSCRIBE __keyevent@0__:*expired");
        client.run(&[
            "CONFIG SET notify-keyspace-events Exh",
            "HSET hash a 1 b 2",
            "HEXPIRE hash 25 FIELDS 1 a",
        ]);
        client.run(&["SET c 1 EX 30", "SET a 1 EX 10", "SET d 1 PX 30001", "SET b 1 EX 20"]);
        client.send_raw(b"KERMES ADVANCE 30000\r\nDBSIZE\r\n").unwrap();
        assert_eq!([client.read().unwrap(), client.read().unwrap()], [OK, ":2\r\n"]);
        assert_eq!([(); 4].map(|()| words(&listener.read().unwrap()).remove(3)), ["a", "b", "hash", "c"]);
        thread::sleep(Duration::from_millis(20));
        assert_eq!(client.say("PTTL d").integer(), 1);
        assert_eq!(client.say("OBJECT IDLETIME d").integer(), 30);
        assert_eq!(client.say("XADD stream * a 1").text(), "1000030000-0");
    });
}

#[test]
fn advancing_ends_waits_pauses_and_idle_connections() {
    when_frozen(|server, client| {
        let mut other = server.connect();
        other.send_raw(b"BLPOP queue 60\r\n").unwrap();
        client.wait_for_info("blocked_clients", "1");
        client.run(&["KERMES ADVANCE 59999"]);
        assert_eq!(client.info("blocked_clients").unwrap(), "1");
        client.run(&["KERMES ADVANCE 1"]);
        assert!(other.read().unwrap().is_null());

        client.run(&["CLIENT PAUSE 3600000", "KERMES ADVANCE 3600000", "PING"]);
        other.run(&["PING"]);
        client.run(&["CONFIG SET timeout 100", "KERMES ADVANCE 101000", "PING"]);
        assert!(other.is_cut_off_by("PING"));
    });
}

#[test]
fn a_flush_that_waits_needs_no_clock() {
    when_frozen(|_, client| {
        client.call(&["EVAL", "for n = 1, 20000 do redis.call('SET', n, n) end", "0"]);
        assert_eq!(client.say("FLUSHALL SYNC"), OK);
    });
}

#[test]
fn a_rollback_does_not_revive_what_has_expired_since() {
    when_frozen(|_, client| {
        client.run(&["SET key 1 EX 10", "HSET hash a 1 b 2", "HEXPIRE hash 5 FIELDS 1 a"]);
        client.run(&["KERMES CHECKPOINT one", "KERMES ADVANCE 10000", "KERMES ROLLBACK one"]);
        assert_eq!(["EXISTS key", "HLEN hash"].map(|line| client.say(line).integer()), [0, 1]);
    });
}

#[test]
fn not_even_a_script_that_may_call_anything_controls_the_server() {
    let server = start(&["--enable-debug-command", "yes"]);
    let mut client = server.connect();
    client.run(&["DEBUG SET-DISABLE-DENY-SCRIPTS 1"]);
    assert!(client.say("EVAL return(redis.call('KERMES','RESET')) 0").text().contains("within another"));
}

#[test]
fn a_seed_gives_the_same_picks_on_another_server() {
    let picks = |seed: &str| {
        let server = start(&[]);
        let mut client = server.connect();
        let fill = "for n = 1, 1000 do redis.call('SADD', 'set', 'x' .. n) redis.call('SET', n, n) end";
        client.call(&["EVAL", fill, "0"]);
        client.call(&["KERMES", "SEED", seed]);
        ["SPOP set 5", "SRANDMEMBER set -5", "RANDOMKEY", "EVAL return(math.random(1e9)) 0"]
            .map(|it| client.say(it))
    };
    assert_eq!(picks("7"), picks("7"));
    assert!(picks("7").iter().zip(picks("8")).all(|(one, other)| *one != other));
}

#[test]
fn errors_strike_what_they_match_as_often_as_asked() {
    when_frozen(|_, client| {
        client.run(&["KERMES FAIL INCR* READONLY KEY user:* TIMES 2", "KERMES FAIL config|get NOPERM"]);
        let replies =
            ["INCR other", "incr user:1", "INCRBY user:1 5", "INCR user:1"].map(|line| client.say(line));
        assert_eq!(replies, [":1\r\n", "-READONLY\r\n", "-READONLY\r\n", ":1\r\n"]);
        assert_eq!(client.say("CONFIG GET port"), "-NOPERM\r\n");
        client.run(&[
            "CONFIG RESETSTAT",
            "KERMES FAIL set OOM",
            "EVAL return(redis.call('SET',1,1)) 0",
            "MULTI",
        ]);
        assert_eq!(client.say("SET a 1"), "-OOM\r\n");
        assert!(client.say("EXEC").text().starts_with("EXECABORT"));
        client.run(&["KERMES FAIL * ERR", "KERMES CLEAR", "SET a 1"]);
    });
}

#[test]
fn a_late_reply_keeps_its_place_and_holds_up_nobody_else() {
    when_frozen(|server, client| {
        client.run(&["KERMES DELAY incr 50 TIMES 1", "KERMES DELAY decr 9223372036854775807"]);
        let started = Instant::now();
        client.send_raw(b"INCR a\r\nINCR a\r\n").unwrap();
        assert_eq!([(); 2].map(|()| client.read().unwrap().integer()), [1, 2]);
        assert!(started.elapsed() >= Duration::from_millis(50));

        server.connect().send_raw(b"DECR a\r\n").unwrap();
        while client.say("GET a").text() != "1" {}
        // The next client has the same place in the table, and must not inherit the delay.
        client.wait_for_info("connected_clients", "1");
        server.connect().run(&["PING"]);
    });
}

#[test]
fn a_dropped_command_does_not_run() {
    when_frozen(|server, client| {
        client.run(&["KERMES DROP set"]);
        let mut other = server.connect();
        other.send_raw(b"INCR before\r\nSET a 1\r\nINCR after\r\n").unwrap();
        assert_eq!(other.read().unwrap().integer(), 1);
        assert!(other.read().is_err());
        assert_eq!(words(&client.say("KEYS *")), ["before"]);
    });
}

#[test]
fn an_outage_ends_on_request_or_in_time() {
    // The Unix socket, unlike a port, cannot go to another test meanwhile.
    let server = start(&["--port", "0", "--unixsocket", "socket"]);
    let connect = || Client::unix(&server.directory().join("socket"));
    let (mut client, mut other) = (connect().unwrap(), connect().unwrap());
    client.run(&["SET kept 1", "KERMES FREEZE", "KERMES DOWN"]);
    assert!(other.is_cut_off_by("PING") && connect().is_err());
    client.run(&["KERMES UP", "KERMES UP"]);
    connect().unwrap().run(&["KERMES DOWN 20"]);
    let mut attempts = (0..30_000).inspect(|_| thread::sleep(Duration::from_millis(1)));
    assert_eq!(attempts.find_map(|_| connect().ok()).unwrap().say("DBSIZE").integer(), 1);
}

const LIBRARY: &str = "#!lua name=library\nredis.register_function('one', function() return 1 end)";

#[test]
fn a_reset_leaves_nothing_of_before() {
    let questions = [
        "DBSIZE",
        "CONFIG GET *",
        "FUNCTION LIST",
        "PUBSUB CHANNELS",
        "INFO errorstats",
        "ACL LIST",
        "ACL LOG",
        "SLOWLOG LEN",
        "LATENCY LATEST",
        "INFO keyspace",
        "KERMES ROLLBACK a",
    ];
    when_frozen(|server, client| {
        let (clean, mut other) = (questions.map(|line| client.say(line)), server.connect());
        let script = client.call(&["SCRIPT", "LOAD", "return 1"]).text();
        client.call(&["FUNCTION", "LOAD", LIBRARY]);
        other.run(&["SUBSCRIBE news"]);
        client.run(&["SET a 1", "WATCH a", "CONFIG SET maxclients 9 maxmemory 1gb", "KERMES CHECKPOINT a"]);
        client.run(&["CONFIG SET slowlog-log-slower-than 0", "ACL SETUSER default -dbsize >secret"]);
        assert!(client.say("DBSIZE").is_error());
        client.run(&["KERMES FAIL dbsize ERR", "CLIENT PAUSE 100000", "KERMES RESET"]);

        assert_eq!(questions.map(|line| client.say(line)), clean);
        assert!(client.call(&["EVALSHA", &script, "0"]).is_error());
        assert!(words(&client.say("TIME"))[0].len() >= 10);
        assert!(other.is_cut_off_by("PING"));
    });
}

#[test]
fn a_reset_that_cannot_read_the_users_changes_nothing() {
    let users = tempfile::NamedTempFile::new().unwrap();
    let server = start(&["--aclfile", users.path().to_str().unwrap()]);
    let mut client = server.connect();
    client.run(&["SET a 1", "ACL SETUSER other on nopass +@all", "AUTH other any"]);
    std::fs::write(&users, "nonsense").unwrap();
    assert!(client.say("KERMES RESET").is_error());
    assert_eq!(client.say("DBSIZE").integer(), 1);

    std::fs::write(&users, "user default on >secret +@all").unwrap();
    client.run(&["KERMES RESET"]);
    assert!(client.say("DBSIZE").text().starts_with("NOAUTH"));
}

#[test]
fn a_rollback_restores_the_data_and_tells_whoever_depends_on_it() {
    let server = start(&["--appendonly", "yes", "--enable-debug-command", "yes"]);
    let [mut client, mut blocked, mut watcher] = [(); 3].map(|()| server.connect());
    client.call(&["FUNCTION", "LOAD", LIBRARY]);
    client.run(&["RPUSH queue job", "SELECT 3", "SET a 1 EX 100", "XADD s * a 1", "XGROUP CREATE s g 0"]);
    let digest = client.say("DEBUG DIGEST");
    client.run(&["KERMES CHECKPOINT one", "FLUSHALL", "FUNCTION FLUSH", "SET b 1", "KERMES ROLLBACK one"]);
    assert_eq!(client.say("DEBUG DIGEST"), digest);
    client.run(&["DEBUG LOADAOF", "FCALL one 0"]);
    assert_eq!(client.say("DEBUG DIGEST"), digest);

    watcher.run(&["DEL queue", "WATCH queue", "MULTI"]);
    blocked.send_raw(b"BLMOVE queue queue LEFT LEFT 0\r\n").unwrap();
    client.wait_for_info("blocked_clients", "1");
    client.run(&["KERMES ROLLBACK one"]);
    assert_eq!(blocked.read().unwrap().text(), "job");
    assert!(watcher.say("EXEC").is_null());

    client.run(&["KERMES RESET", "SET new 1", "DEBUG LOADAOF"]);
    assert_eq!(words(&client.say("KEYS *")), ["new"]);
}

#[test]
fn the_dialogue_in_the_docs_is_true() {
    let page = include_str!("../../docs/testing.md");
    let mut lines =
        page.lines().skip_while(|&line| line != "```console").skip(1).take_while(|&line| line != "```");
    let settings = lines.next().unwrap().strip_prefix("$ kermes-server --port 7777 ").unwrap();
    let server =
        Server::start(&Program::kermes(), &Vec::from_iter(settings.trim_end_matches(" &").split(' ')));
    while let Some(line) = lines.next() {
        let reply = server.connect().say(line.strip_prefix("$ redis-cli -p 7777 ").unwrap());
        assert_eq!(reply.text(), lines.next().unwrap().trim_start_matches("(integer) "));
    }
}
