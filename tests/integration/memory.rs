//! The server at its memory limit, and freeing in the background.

use std::net::{Ipv4Addr, SocketAddr};

use rustix::process::Signal;
use socket2::{Domain, Socket, Type};

use crate::support::{Client, Program, Server, encode};

const VALUE: [u8; 100] = [b'x'; 100];

fn number(client: &mut Client, field: &str) -> i64 {
    client.info(field).unwrap().parse().unwrap()
}

/// Pipelines one command for each number, and returns how many were refused.
fn each(client: &mut Client, numbers: std::ops::Range<usize>, command: impl Fn(&[u8]) -> Vec<u8>) -> usize {
    let numbers: Vec<_> = numbers.collect();
    let refusals = numbers.chunks(100).map(|chunk| {
        let requests = chunk.iter().flat_map(|number| command(number.to_string().as_bytes()));
        client.send_raw(&requests.collect::<Vec<_>>()).unwrap();
        chunk.iter().filter(|_| client.read().unwrap().is_error()).count()
    });
    refusals.sum()
}

fn set(key: &[u8]) -> Vec<u8> {
    encode(&[b"SET", key, &VALUE])
}

/// `command`, with `name` in the place of each `#`.
fn inline(command: &str, name: &[u8]) -> Vec<u8> {
    (command.replace('#', str::from_utf8(name).unwrap()) + "\r\n").into_bytes()
}

fn count_existing(client: &mut Client, keys: std::ops::Range<usize>) -> i64 {
    client
        .call(&Vec::from_iter(["EXISTS".to_owned()].into_iter().chain(keys.map(|key| key.to_string()))))
        .integer()
}

/// Lowers the limit to so much less than is in use. The next request finds it met.
fn evict_bytes(client: &mut Client, bytes: i64) {
    let limit = number(client, "used_memory") - bytes;
    client.say(&format!("CONFIG SET maxmemory {limit} maxmemory-eviction-tenacity 100"));
}

fn limited(policy: &str) -> (Server, Client) {
    let server = Server::start(&Program::kermes(), &["--maxmemory", "3mb", "--maxmemory-policy", policy]);
    let client = server.connect();
    (server, client)
}

#[test]
fn without_eviction_writes_are_refused_and_nothing_is_lost() {
    let (_server, mut client) = limited("noeviction");
    let stored = 50_000 - each(&mut client, 0..50_000, set) as i64;
    assert!(stored > 15_000 && stored < 30_000, "{stored}");
    assert_eq!(client.call(&["DBSIZE"]).integer(), stored);
    client.call(&["CONFIG", "SET", "maxmemory", "2mb"]);
    assert_eq!(
        client.call(&["SET", "more", "x"]),
        "-OOM command not allowed when used memory > 'maxmemory'.\r\n"
    );
    assert_eq!(client.call(&["GET", "0"]).bytes(), VALUE);
    assert_eq!(each(&mut client, 0..50_000, |key| encode(&[b"DEL", key])), 0);
    assert_eq!(client.call(&["SET", "more", "x"]), "+OK\r\n");
}

#[test]
fn every_allkeys_policy_keeps_the_server_within_its_limit() {
    for policy in ["allkeys-lru", "allkeys-lfu", "allkeys-lrm", "allkeys-random"] {
        let (_server, mut client) = limited(policy);
        assert_eq!(each(&mut client, 0..60_000, set), 0);
        assert!(number(&mut client, "used_memory") < (3 << 20) + 100_000);
        client.call(&["CONFIG", "SET", "maxmemory", "0"]);
        assert_eq!(number(&mut client, "evicted_keys") + client.call(&["DBSIZE"]).integer(), 60_000);
    }
}

#[test]
fn keys_that_are_used_often_outlast_a_flood_of_new_ones() {
    let (_server, mut client) = limited("allkeys-lfu");
    each(&mut client, 0..1000, set);
    (0..20).for_each(|_| _ = each(&mut client, 0..1000, |key| encode(&[b"GET", key])));
    each(&mut client, 1000..100_000, set);
    assert!(count_existing(&mut client, 0..1000) > 980);
}

#[test]
fn a_volatile_policy_evicts_only_keys_with_deadlines() {
    for policy in ["volatile-lru", "volatile-lfu", "volatile-lrm", "volatile-random", "volatile-ttl"] {
        let (_server, mut client) = limited(policy);
        client.call(&["SET", "last", "x", "PXAT", &i64::MAX.to_string()]);
        each(&mut client, 0..20, |key| encode(&[b"SET", key, &VALUE, b"EX", b"1000"]));
        let stored = 50_000 - each(&mut client, 20..50_020, set) as i64;
        assert_eq!((number(&mut client, "evicted_keys"), client.call(&["DBSIZE"]).integer()), (21, stored));
    }
}

#[test]
fn each_policy_spares_the_keys_that_it_prefers() {
    let favours = [
        ("allkeys-lru", "GET #"),
        ("volatile-lru", "GET #"),
        ("allkeys-lrm", "SETRANGE # 0 y"),
        ("volatile-lrm", "SETRANGE # 0 y"),
        ("volatile-ttl", "EXPIRE # 9000"),
    ];
    for (policy, favour) in favours {
        let arguments = ["--maxmemory-policy", policy, "--enable-kermes-command", "local"];
        let server = Server::start(&Program::kermes(), &arguments);
        let mut client = server.connect();
        client.say("KERMES FREEZE");
        each(&mut client, 0..10_000, |key| encode(&[b"SET", key, &VALUE, b"EX", b"1000"]));
        client.say("KERMES ADVANCE 10000");
        each(&mut client, 0..1000, |key| inline(favour, key));
        client.say("KERMES ADVANCE 10000");
        // These are the last to be used, but the others are the last to be changed.
        if policy.ends_with("lrm") {
            each(&mut client, 1000..10_000, |key| inline("GET #", key));
        }
        evict_bytes(&mut client, 500_000);
        assert!(client.say("DBSIZE").integer() < 7000, "{policy}");
        assert!(count_existing(&mut client, 0..1000) > 980, "{policy}");
    }
}

#[test]
fn random_eviction_takes_from_every_database() {
    let server = Server::start(&Program::kermes(), &["--maxmemory-policy", "allkeys-random"]);
    let mut clients = ["SELECT 0", "SELECT 1", "SELECT 9"].map(|select| {
        let mut client = server.connect();
        client.say(select);
        each(&mut client, 0..10_000, set);
        client
    });
    evict_bytes(&mut clients[0], 1_200_000);
    let sizes = clients.map(|mut client| client.say("DBSIZE").integer());
    assert!(sizes.iter().all(|size| (5000..8000).contains(size)), "{sizes:?}");
}

#[test]
fn a_lowered_limit_is_reached_in_steps_while_clients_are_served() {
    let arguments = ["--maxmemory-policy", "allkeys-lru", "--maxmemory-eviction-tenacity", "0"];
    let server = Server::start(&Program::kermes(), &arguments);
    let mut client = server.connect();
    each(&mut client, 0..50_000, set);
    client.send_raw(b"CONFIG SET maxmemory 2mb\r\nSET more x\r\nDBSIZE\r\n").unwrap();
    assert_eq!([(); 2].map(|()| client.read().unwrap()), ["+OK\r\n"; 2]);
    assert!(client.read().unwrap().integer() > 45_000);
    assert!((0..100_000).any(|_| number(&mut client, "used_memory") < (2 << 20) + 100_000));
}

#[test]
fn a_write_over_the_limit_waits_for_the_end_of_a_pause() {
    let (server, mut client) = limited("allkeys-lru");
    let mut writer = server.connect();
    each(&mut client, 0..30_000, set);
    client.say("CLIENT PAUSE 3600000 WRITE");
    client.say("CONFIG SET maxmemory 2mb");
    writer.send_raw(b"SET more x\r\n").unwrap();
    client.wait_for_info("blocked_clients", "1");
    client.say("CLIENT UNPAUSE");
    assert_eq!(writer.read().unwrap(), "+OK\r\n");
}

#[test]
fn a_long_reply_does_not_count_against_the_next_request() {
    let server = Server::start(&Program::kermes(), &[]);
    let mut client = server.connect();
    client.call(&["SET", "long", &"x".repeat(15_000)]);
    client.run(&["GET long", "CONFIG SET maxmemory 0", "INFO memory"]);
    let limit = number(&mut client, "used_memory") + 4000;
    client.run(&[&format!("CONFIG SET maxmemory {limit}"), "GET long", "SET more x"]);
}

#[test]
fn no_key_is_evicted_for_a_reply_that_an_io_thread_is_about_to_send() {
    let arguments = "--io-threads 3 --maxmemory-policy allkeys-lru --notify-keyspace-events Ee";
    let server = Server::start(&Program::kermes(), &Vec::from_iter(arguments.split(' ')));
    let (mut client, mut listener) = (server.connect(), server.connect());
    // The news of an eviction takes memory too.
    listener.say("PSUBSCRIBE *");
    let read_many = format!("MGET{}", " long".repeat(100));
    for _ in 0..12 {
        client.run(&["CONFIG SET maxmemory 0", "FLUSHALL SYNC", "SETRANGE long 10000 x"]);
        each(&mut client, 0..200, |key| encode(&[b"SET", key, &[b'x'; 10_000]]));
        let limit = number(&mut client, "used_memory") + 20_000;
        client.run(&[&format!("CONFIG SET maxmemory {limit}"), "SETRANGE more 40000 x", &read_many]);
        let left = count_existing(&mut client, 0..200);
        assert!(left > 170, "{left} keys are left");
    }
}

#[test]
fn clients_that_hold_too_much_go_before_any_key() {
    let arguments = ["--maxmemory", "6mb", "--maxmemory-policy", "allkeys-lru", "--maxmemory-clients", "1mb"];
    let server = Server::start(&Program::kermes(), &arguments);
    let (mut client, mut glutton) = (server.connect(), server.connect());
    each(&mut client, 0..300, |key| encode(&[b"SET", key, &[b'x'; 10_000]]));
    glutton.send_raw("MGET 0 1 2 3 4 5 6 7 8 9\r\n".repeat(300).as_bytes()).unwrap();
    client.wait_for_info("evicted_clients", "1");
    assert_eq!(client.say("DBSIZE").integer(), 300);
}

#[test]
fn what_a_replica_lags_by_is_not_held_against_the_limit() {
    let server = Server::start(
        &Program::kermes(),
        &["--repl-backlog-size", "16kb", "--repl-diskless-sync-delay", "0"],
    );
    let replica = Server::start(
        &Program::kermes(),
        &["--replicaof", "127.0.0.1", &server.address().port().to_string()],
    );
    let mut client = server.connect();
    replica.connect().wait_for_info("master_link_status", "up");
    replica.signal(Signal::STOP);
    let mut counted_after = |writes| {
        each(&mut client, 0..writes, |_| encode(&[&b"SET"[..], b"key", &[b'x'; 300]]));
        number(&mut client, "used_memory") - number(&mut client, "mem_not_counted_for_evict")
    };
    let (before, after) = (counted_after(1000), counted_after(100_000));
    assert!(after < before + 200_000, "{before} bytes have become {after}");
}

#[test]
fn threads_that_have_ended_leave_nothing_in_the_count() {
    let server = Server::start(&Program::kermes(), &[]);
    let refuser = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    refuser.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into()).unwrap();
    let (mut client, port) = (server.connect(), refuser.local_addr().unwrap().as_socket().unwrap().port());
    let mut used_after = |attempts| {
        for _ in 0..attempts {
            client.say(&format!("REPLICAOF 127.0.0.1 {port}"));
            client.say("REPLICAOF NO ONE");
        }
        number(&mut client, "used_memory")
    };
    let (before, after) = (used_after(10), used_after(1000));
    assert!((after - before).abs() < 50_000, "{before} bytes have become {after}");
}

#[test]
fn a_large_value_is_freed_in_the_background_however_it_goes() {
    let server = Server::start(&Program::kermes(), &[]);
    let mut client = server.connect();
    let empty = number(&mut client, "used_memory");
    let ways: [&[&str]; 5] =
        [&["DEL", "big"], &["UNLINK", "big"], &["PEXPIRE", "big", "1"], &["FLUSHALL"], &["SET", "big", "x"]];
    for (count, way) in (1..).zip(ways) {
        each(&mut client, 0..20_000, |member| encode(&[b"HSET", &b"big"[..], member, &VALUE]));
        assert!(number(&mut client, "used_memory") > empty + 2_000_000);
        client.call(way);
        client.wait_for_info("lazyfreed_objects", &format!("{count}"));
        assert!(number(&mut client, "used_memory") < empty + 200_000);
    }
}

#[test]
fn defragmenting_packs_keys_and_members_and_changes_nothing() {
    let arguments = ["--active-defrag-ignore-bytes", "1mb", "--active-defrag-cycle-min", "75"];
    let server = Server::start(&Program::kermes(), &arguments);
    let mut client = server.connect();
    let long = |name: &[u8]| [name, &VALUE].concat();
    let doomed = |name: &[u8]| {
        if name.ends_with(b"0") || name.ends_with(b"5") { b"none".to_vec() } else { name.to_vec() }
    };
    each(&mut client, 0..40_000, set);
    each(&mut client, 0..40_000, |name| encode(&[b"HSET", &b"hash"[..], name, &VALUE]));
    each(&mut client, 0..40_000, |name| encode(&[b"ZADD", &b"ranks"[..], name, &long(name)]));
    each(&mut client, 0..40_000, |name| encode(&[b"ARSET", &b"array"[..], name, &VALUE]));
    each(&mut client, 0..40_000, |name| {
        encode(&[&b"ARDEL"[..], b"array", if doomed(name) == name { name } else { b"1" }])
    });
    each(&mut client, 0..40_000, |name| encode(&[b"DEL", &doomed(name)[..]]));
    each(&mut client, 0..40_000, |name| encode(&[b"HDEL", &b"hash"[..], &doomed(name)]));
    each(&mut client, 0..40_000, |name| encode(&[b"ZREM", &b"ranks"[..], &long(&doomed(name))]));
    let contents = |client: &mut Client| {
        [
            &["HGETALL", "hash"][..],
            &["ZRANGE", "ranks", "0", "-1"],
            &["MGET", "5", "39990"],
            &["ARGETRANGE", "array", "0", "39999"],
        ]
        .map(|command| client.call(command))
    };
    let (before, wasted) = (contents(&mut client), number(&mut client, "allocator_frag_bytes"));
    assert!(wasted > 10_000_000, "{wasted}");
    client.call(&["CONFIG", "SET", "activedefrag", "yes"]);
    assert!((0..100_000).any(|_| number(&mut client, "active_defrag_hits") > 0));
    client.wait_for_info("active_defrag_running", "0");
    let left = number(&mut client, "allocator_frag_bytes");
    assert!(left < wasted / 5, "{left} of {wasted}");
    assert!(contents(&mut client) == before);
}

#[test]
fn defragmenting_packs_scripts_and_channels() {
    let arguments = ["--active-defrag-ignore-bytes", "1mb", "--active-defrag-cycle-min", "75"];
    let server = Server::start(&Program::kermes(), &arguments);
    let (mut client, mut subscriber) = (server.connect(), server.connect());
    let text = |name: &[u8]| [b"return ", name, b" --", &[b'x'; 2100]].concat();
    let mut sha = String::new();
    for name in (0..1500).map(|number| number.to_string().into_bytes()) {
        sha = client.call(&[&b"SCRIPT"[..], b"LOAD", &text(&name)]).text();
        subscriber.call(&[&b"SUBSCRIBE"[..], &text(&name)]);
        client.call(&[&b"MSET"[..], &text(&name), b"", &name, &text(&name)]);
    }
    client.say("FLUSHALL SYNC");
    let wasted = number(&mut client, "allocator_frag_bytes");
    client.say("CONFIG SET activedefrag yes");
    assert!((0..100_000).any(|_| number(&mut client, "allocator_frag_bytes") < wasted / 4), "{wasted}");
    assert_eq!(client.call(&["EVALSHA", &sha, "0"]).integer(), 1499);
    assert_eq!(each(&mut client, 0..1500, |name| encode(&[b"PUBLISH", &text(name)[..], name])), 0);
    assert!((0..1500).all(|number| subscriber.read().unwrap().items()[2].text() == number.to_string()));
}

#[test]
fn memory_usage_agrees_with_what_a_key_really_takes() {
    let server = Server::start(&Program::kermes(), &[]);
    let mut client = server.connect();
    for command in [
        "APPEND k #",
        "RPUSH k #",
        "SADD k m#",
        "HSET k # #",
        "ZADD k # #",
        "XADD k * field #",
        "ARSET k # m#",
    ] {
        let empty = number(&mut client, "used_memory");
        each(&mut client, 100_000..200_000, |name| inline(command, name));
        let real = number(&mut client, "used_memory") - empty;
        let estimate = client.call(&["MEMORY", "USAGE", "k", "SAMPLES", "0"]).integer();
        assert!((real - estimate).abs() < 20_000 + real / 20, "{command}: {estimate} for {real}");
        client.call(&["FLUSHALL", "SYNC"]);
    }
}

#[test]
fn a_flush_that_waits_replies_once_the_memory_is_free_and_runs_once() {
    let server = Server::start(&Program::kermes(), &[]);
    let (mut client, mut other) = (server.connect(), server.connect());
    let empty = number(&mut client, "used_memory");
    each(&mut client, 0..200_000, set);
    client.send_raw(b"FLUSHALL SYNC\r\n").unwrap();
    while other.call(&["DBSIZE"]).integer() > 0 {}
    other.call(&["SET", "later", "x"]);
    assert_eq!(client.read().unwrap(), "+OK\r\n");
    assert!(number(&mut client, "used_memory") < empty + 200_000);
    assert_eq!((number(&mut client, "lazyfreed_objects"), client.call(&["DBSIZE"]).integer()), (200_000, 1));
}

#[test]
fn a_few_large_elements_are_freed_in_the_background_too() {
    let server = Server::start(&Program::kermes(), &[]);
    let mut client = server.connect();
    client.call(&["HSET", "large", "field", &"x".repeat(8 << 20)]);
    client.call(&["XADD", "small", "*", "field", "x"]);
    client.call(&["DEL", "small", "large"]);
    client.wait_for_info("lazyfree_pending_objects", "0");
    assert_eq!(number(&mut client, "lazyfreed_objects"), 1);
}

#[test]
fn telling_clients_of_evictions_does_not_evict_everything() {
    let server = Server::start(&Program::kermes(), &["--maxmemory-policy", "allkeys-lru"]);
    let (mut client, mut readers) = (server.connect(), [(); 10].map(|()| server.connect()));
    let long = |name: &[u8]| [name, &[b'k'; 1000]].concat();
    each(&mut client, 0..300, |name| set(&long(name)));
    for reader in &mut readers {
        reader.call(&["HELLO", "3"]);
        reader.call(&["CLIENT", "TRACKING", "on"]);
        each(reader, 0..300, |name| encode(&[b"GET", &long(name)[..]]));
    }
    evict_bytes(&mut client, 100_000);
    let left = client.call(&["DBSIZE"]).integer();
    assert!((200..300).contains(&left), "{left}");
}

#[test]
fn a_growing_table_evicts_little_at_a_time() {
    let arguments = ["--maxmemory", "16mb", "--maxmemory-policy", "allkeys-random"];
    let server = Server::start(&Program::kermes(), &arguments);
    let mut client = server.connect();
    each(&mut client, 0..20_000, |key| encode(&[b"SET", key, &[b'x'; 1000]]));
    // Small keys take the place of large ones, so the table grows sixteenfold at the limit.
    for start in (20_000..300_000).step_by(1000) {
        let before = number(&mut client, "evicted_keys");
        each(&mut client, start..start + 1000, |key| encode(&[b"SET", key, b"x"]));
        let evicted = number(&mut client, "evicted_keys") - before;
        assert!(evicted < 2500, "{evicted} at {start}");
    }
    assert!(client.call(&["DBSIZE"]).integer() > 100_000);
}

#[test]
fn a_few_keys_with_deadlines_can_come_and_go_for_ever_among_many_without() {
    let server = Server::start(&Program::kermes(), &["--maxmemory-policy", "volatile-lru"]);
    let mut client = server.connect();
    let expiring = |key: &[u8]| encode(&[b"SET", key, &[b'x'; 10_000], b"EX", b"1000"]);
    each(&mut client, 1000..200_000, |key| encode(&[b"SET", key, b"x"]));
    each(&mut client, 0..20, expiring);
    evict_bytes(&mut client, 0);
    assert_eq!(each(&mut client, 20..1000, expiring), 0);
    assert!(count_existing(&mut client, 0..1000) >= 5);
}

#[test]
fn a_volatile_policy_finds_a_key_among_many_that_once_had_deadlines() {
    let server = Server::start(&Program::kermes(), &["--maxmemory-policy", "volatile-lru"]);
    let mut client = server.connect();
    each(&mut client, 0..50_000, |key| encode(&[b"SET", key, &VALUE, b"EX", b"1000"]));
    each(&mut client, 1..50_000, set);
    client.call(&["CONFIG", "SET", "maxmemory", "2mb"]);
    client.wait_for_info("evicted_keys", "1");
    assert!(client.call(&["SET", "more", "x"]).is_error() && client.call(&["GET", "0"]).is_null());
    assert_eq!(client.call(&["DBSIZE"]).integer(), 49_999);
}
