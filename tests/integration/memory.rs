//! The server at its memory limit, and freeing in the background.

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
    let keys: Vec<_> =
        ["EXISTS".to_owned()].into_iter().chain((0..1000).map(|key| key.to_string())).collect();
    assert!(client.call(&keys).integer() > 980);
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
        each(&mut client, 100_000..200_000, |name| {
            (command.replace('#', str::from_utf8(name).unwrap()) + "\r\n").into_bytes()
        });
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
    client.call(&["HSET", "large", "field", &"x".repeat(2 << 20)]);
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
    let limit = number(&mut client, "used_memory") - 100_000;
    client.call(&["CONFIG", "SET", "maxmemory", &limit.to_string(), "maxmemory-eviction-tenacity", "100"]);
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
