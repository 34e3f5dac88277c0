//! The workloads. Request counts are chosen so that a run takes a peer under a second.
//! Neighbouring rows with the same set-up share their servers, and so the time it takes to load them.

use crate::commands;
use crate::measure::Measure::{self, Cpu, Expiry, IdleCpu, IdleMemory, Memory, StartUp, Throughput};
use crate::workload::Target::{AtMost, Ratio};
use crate::workload::{Dataset, Group, Traffic, Transport, Workload, Writer};

const MILLION: usize = 1_000_000;
pub const GET: &str = "GET key:__rand_int__";
pub const SET: &str = "SET key:__rand_int__ xxx";
const SADD: &str = "SADD set __rand_int__";
const HSET: &str = "HSET hash __rand_int__ xxx";
const ZADD: &str = "ZADD ranks __rand_int__ __rand_int__";

pub static KEYS: Dataset = Dataset(10_000, |n| hundred("MSET", n, |n| format!("key:{n:012} xxx")));
static COUNTERS: Dataset = Dataset(10_000, |n| hundred("MSET", n, |n| format!("key:{n:012} 0")));
static OVERFLOWING_KEYS: Dataset = Dataset(3 * MILLION, |n| format!("SET key:{n:012} xxx"));
static VOLATILE_KEYS: Dataset = Dataset(MILLION, |n| format!("SET key:{n:012} xxx EX 3600"));
pub static LARGE_VALUES: Dataset = Dataset(1000, |n| format!("SET key:{n:012} {}", "x".repeat(100_000)));
static LIST: Dataset = Dataset(30_000, |n| hundred("RPUSH list", n, |_| "xxx".into()));
static BIG_SET: Dataset = Dataset(10_000, |n| hundred("SADD set", n, |n| format!("{n:012}")));
static BIG_HASH: Dataset = Dataset(10_000, |n| hundred("HSET hash", n, |n| format!("{n:012} xxx")));
static MEDIUM_HASH: Dataset = Dataset(300, |n| format!("HSET hash {n:012} xxx"));
static SMALL_HASH: Dataset = Dataset(10, |n| format!("HSET hash {n:012} xxx"));
static RANKS: Dataset =
    Dataset(10_000, |n| hundred("ZADD ranks", n, |n| format!("{} {n:012}", scattered(n))));
static BITMAPS: Dataset =
    Dataset(2, |n| format!("SET bits:{n} {}", ["kermes01", "23456789"][n].repeat(1 << 17)));
static ZEROS: Dataset = Dataset(1, |_| format!("SETBIT zeros {} 1", (8 << 20) - 1));
static DENSE_LOGS: Dataset =
    Dataset(2000, |n| hundred(&format!("PFADD log:{}", n % 2), n, |n| n.to_string()));
// redis-benchmark pads its numbers with zeros, so only a leading digit makes integers of them.
static INTSET: Dataset = Dataset(512, |n| format!("SADD integers 1{:012}", 2 * n));
static LIMITER: Dataset =
    Dataset(1, |_| "SCRIPT LOAD redis.call('INCR',KEYS[1])return(redis.call('EXPIRE',KEYS[1],60))".into());
const LIMITER_SHA: &str = "b54b288d7acbf9c5e4d511b8f975fbb2911ca0f3";
/// Two million strings, 100,000 hashes of ten, and a set and a sorted set of a million each.
static MIXED: Dataset = Dataset(4_100_000, |n| match n / MILLION {
    0 | 1 => format!("SET key:{n:012} val:{n:012}"),
    2 => format!("SADD set member:{n}"),
    3 => format!("ZADD ranks {} member:{n}", scattered(n)),
    _ => (0..10).fold(format!("HSET hash:{n}"), |text, field| text + &format!(" field:{field} value:{n}")),
});
static TWO_GIGABYTES: Dataset = Dataset(2 * MILLION, |n| format!("SET key:{n:012} {}", "x".repeat(1000)));

pub fn groups() -> Vec<Group> {
    let group = |name, workloads| Group { name, workloads, mean_target: None };
    vec![
        group("server/requests", requests()),
        group("server/extremes", crate::extremes::workloads()),
        group("server/keyspace", keyspace()),
        group("server/process", process()),
        group("embedded", crate::embedded::workloads()),
        Group { mean_target: Some(2.0), ..group("types/commands", commands()) },
        group("types/growth", growth()),
        group("types/vectors", vectors()),
        group("types/memory", memory()),
        Group { mean_target: Some(2.0), ..group("every/small", commands::workloads(commands::SMALL)) },
        Group { mean_target: Some(2.0), ..group("every/large", commands::workloads(commands::LARGE)) },
        group("messaging", messaging()),
        group("persistence/files", persistence()),
        group("persistence/fork", forks()),
        group("operations", crate::operations::workloads()),
        group("replication", crate::replication::workloads()),
        group("eviction", eviction()),
        group("cache", crate::cache::workloads()),
        group("stalls", crate::stalls::workloads()),
    ]
}

fn requests() -> Vec<Workload> {
    let crowd = |command| Throughput(Traffic::new(60_000, command).pipeline(1));
    let alone = |command| Throughput(Traffic::new(15_000, command).pipeline(1).clients(1));
    let large = |command| Cpu(Traffic::new(10_000, command).pipeline(1).keyspace(1000));
    let large_set = format!("SET key:__rand_int__ {}", "x".repeat(100_000));
    vec![
        row("GET, pipeline 128", cpu(1_500_000, GET), 2.3).on(&KEYS),
        row("SET, pipeline 128", cpu(MILLION, SET), 2.3).on(&KEYS),
        row("MSET of 10, pipeline 128", cpu(150_000, &format!("MSET{}", SET[3..].repeat(10))), 2.0).on(&KEYS),
        row("GET, pipeline 16", Cpu(Traffic::new(600_000, GET).pipeline(16)), 1.15).on(&KEYS),
        row("GET, no pipeline", crowd(GET), 1.0).on(&KEYS),
        row("SET, no pipeline", crowd(SET), 1.0).on(&KEYS),
        row("GET, one client", alone(GET), 1.5).on(&KEYS),
        row("SET, one client", alone(SET), 1.5).on(&KEYS),
        row("GET, one client, Unix socket", alone(GET), 1.5).on(&KEYS).over(Transport::Unix),
        row("INCR, pipeline 128", cpu(MILLION, "INCR key:__rand_int__"), 2.0).on(&COUNTERS),
        row("GET of 100 KB", large(GET), 1.0).on(&LARGE_VALUES),
        row("SET of 100 KB", large(&large_set), 1.0).on(&LARGE_VALUES),
        row("SET EX, pipeline 128", cpu(700_000, &format!("{SET} EX 3600")), 2.0).on(&VOLATILE_KEYS),
    ]
}

fn keyspace() -> Vec<Workload> {
    vec![
        Workload::new("Expiring 20,000 keys of a million", Expiry(20_000), AtMost(100.0)).on(&VOLATILE_KEYS),
        row("16-byte key and value", rss(|n| format!("SET key:{n:012} val:{n:012}")), 1.15),
        row("16-byte key and value, TTL", rss(|n| format!("SET key:{n:012} val:{n:012} EX 3600")), 1.35),
    ]
}

fn process() -> Vec<Workload> {
    vec![
        row("Start to first PONG", StartUp, 2.0),
        row("Idle memory", IdleMemory, 1.5),
        Workload::new("Idle CPU", IdleCpu, AtMost(1.0)),
    ]
}

fn commands() -> Vec<Workload> {
    let hget = Cpu(Traffic::new(400_000, "HGET hash __rand_int__").keyspace(300));
    let by_score = "ZRANGE ranks __rand_int__ +inf BYSCORE LIMIT 0 10";
    vec![
        row("LPUSH", cpu(2 * MILLION, "LPUSH list xxx"), 1.5).afresh(),
        row("LPOP", cpu(2 * MILLION, "LPOP list"), 1.5).on(&LIST).afresh(),
        row("LRANGE of 100", cpu(100_000, "LRANGE list 0 99"), 1.5).on(&LIST),
        row("SADD into a million", cpu(MILLION, SADD), 1.5).on(&BIG_SET),
        row("HSET into a million", cpu(MILLION, HSET), 1.5).on(&BIG_HASH),
        row("HGET from 300", hget, 1.5).on(&MEDIUM_HASH),
        row("HGETALL of 10", cpu(300_000, "HGETALL hash"), 1.5).on(&SMALL_HASH),
        row("ZRANK in a million", cpu(300_000, "ZRANK ranks __rand_int__"), 1.5).on(&RANKS),
        row("ZRANGE BYSCORE, 10 of a million", cpu(150_000, by_score), 1.5).on(&RANKS),
        row("ZADD into a million", cpu(150_000, ZADD), 1.5).on(&RANKS),
        row("XADD", cpu(800_000, "XADD stream * field xxx"), 1.5).afresh(),
        row("PFADD", cpu(2 * MILLION, "PFADD log __rand_int__"), 1.5).afresh(),
        row("SETBIT", cpu(MILLION, "SETBIT key:__rand_int__ 100 1"), 1.5).afresh(),
    ]
}

/// The rows above mostly meet members that exist. These mostly add new ones.
fn growth() -> Vec<Workload> {
    vec![
        row("SADD from empty", cpu(MILLION, SADD), 1.5).afresh(),
        row("HSET from empty", cpu(MILLION, HSET), 1.5).afresh(),
        row("ZADD from empty", cpu(400_000, ZADD), 1.5).afresh(),
    ]
}

fn vectors() -> Vec<Workload> {
    let heavy = |requests, command| Cpu(Traffic::new(requests, command).pipeline(16));
    let search = Cpu(Traffic::new(2 * MILLION, "SISMEMBER integers 1__rand_int__").keyspace(1024));
    vec![
        row("BITCOUNT of 1 MiB", heavy(50_000, "BITCOUNT bits:0"), 1.0).on(&BITMAPS),
        row("BITOP AND of 1 MiB", heavy(10_000, "BITOP AND result bits:0 bits:1"), 1.0).on(&BITMAPS),
        row("BITOP NOT of 1 MiB", heavy(10_000, "BITOP NOT result bits:0"), 1.0).on(&BITMAPS),
        row("BITPOS in 1 MiB", heavy(15_000, "BITPOS zeros 1"), 1.0).on(&ZEROS),
        // Of one key, PFCOUNT would answer from its cache.
        row("PFCOUNT of two dense", heavy(80_000, "PFCOUNT log:0 log:1"), 1.0).on(&DENSE_LOGS),
        row("PFMERGE of two dense", heavy(180_000, "PFMERGE both log:0 log:1"), 1.0).on(&DENSE_LOGS),
        row("SISMEMBER in 512 integers", search, 1.0).on(&INTSET),
    ]
}

/// Names and values have 12 bytes, and a small collection has 10 of them.
fn memory() -> Vec<Workload> {
    let big_list: Writer = |n| format!("RPUSH list {n:012}");
    vec![
        row("Big list", rss(big_list), 1.0),
        row("Big compressed list", rss(big_list), 1.0).with(&["--list-compress-depth", "1"]),
        row("Small lists", rss(|n| format!("RPUSH {} {n:012}", small(n))), 1.0),
        row("Big set", rss(|n| format!("SADD set {n:012}")), 1.0),
        row("Small sets", rss(|n| format!("SADD {} {n:012}", small(n))), 1.0),
        row("Small sets of integers", rss(|n| format!("SADD {} {n}", small(n))), 1.0),
        row("Big hash", rss(|n| format!("HSET hash {n:012} {n:012}")), 1.1),
        row("Small hashes", rss(|n| format!("HSET {} {n:012} {n:012}", small(n))), 1.0),
        row("Big hash, TTLs", rss(|n| format!("HSETEX hash EX 3600 FIELDS 1 {n:012} {n:012}")), 1.0),
        row(
            "Small hashes, TTLs",
            rss(|n| format!("HSETEX {} EX 3600 FIELDS 1 {n:012} {n:012}", small(n))),
            1.0,
        ),
        row("Big sorted set", rss(|n| format!("ZADD ranks {} {n:012}", scattered(n))), 1.25),
        row("Small sorted sets", rss(|n| format!("ZADD {} {} {n:012}", small(n), scattered(n))), 1.0),
        row("Big stream", rss(|n| format!("XADD stream {}-0 field {n:012}", n + 1)), 1.0),
        row("Small streams", rss(|n| format!("XADD {} {}-0 field {n:012}", small(n), n + 1)), 1.0),
        row("Big array", rss(|n| format!("ARSET array {n} {n:012}")), 1.0),
        row("Small arrays", rss(|n| format!("ARSET {} {} {n:012}", small(n), n % 10)), 1.0),
        row("Small HyperLogLogs", rss(|n| format!("PFADD {} {n:012}", small(n))), 1.0),
    ]
}

fn messaging() -> Vec<Workload> {
    let document =
        r#"{"id":"__rand_int__","name":"job","tries":3,"tags":["a","b","c"],"data":{"x":1.5,"y":null}}"#;
    let transaction: Writer = |n| match n % 7 {
        0 => "MULTI".into(),
        6 => "EXEC".into(),
        _ => format!("SET key:{:012} xxx", scattered(n)),
    };
    let publish =
        |requests, subscribers| Cpu(Traffic::new(requests, "PUBLISH news xxx").subscribers(subscribers));
    let patterns = (0..10_000).fold("PSUBSCRIBE".into(), |text: String, n| text + &format!(" user:{n}:*"));
    vec![
        row("Rate limiter script", cpu(300_000, &format!("EVALSHA {LIMITER_SHA} 1 key:__rand_int__")), 2.0)
            .on(&LIMITER),
        row(
            "JSON script",
            cpu(150_000, &format!("EVAL return(cjson.encode(cjson.decode(ARGV[1]))) 0 {document}")),
            1.2,
        ),
        row("MULTI of five writes", Measure::CpuOfMix(7 * 200_000, transaction), 2.0).on(&KEYS),
        row("PUBLISH to 100 subscribers", publish(60_000, vec!["SUBSCRIBE news".into(); 100]), 1.0),
        row("PUBLISH beside 10,000 patterns", publish(12_800, vec![patterns]), 100.0),
    ]
}

fn persistence() -> Vec<Workload> {
    // Without rewrites, a restart replays every command.
    const LOGGED: &[&str] = &["--appendonly", "yes", "--auto-aof-rewrite-percentage", "0"];
    vec![
        row("SAVE", Measure::Duration("SAVE"), 2.0).on(&MIXED),
        row("Restart from RDB", Measure::Restart("SAVE"), 2.0).on(&MIXED),
        row("Restart from AOF", Measure::Restart("PING"), 2.0).on(&MIXED).with(LOGGED),
        row("SET with everysec", cpu(MILLION, SET), 2.0).on(&KEYS).with(LOGGED),
    ]
}

fn forks() -> Vec<Workload> {
    let writes =
        || Traffic::new(100_000, format!("SET key:__rand_int__ {}", "y".repeat(1000))).keyspace(2 * MILLION);
    vec![
        row("Pause of BGSAVE at 2 GB", Measure::ForkPause(writes()), 5.0).on(&TWO_GIGABYTES),
        row("Copied on write", Measure::CopiedOnWrite(writes()), 1.0).on(&TWO_GIGABYTES),
    ]
}

fn eviction() -> Vec<Workload> {
    let flood = Cpu(Traffic::new(MILLION, SET).keyspace(1000 * MILLION));
    let limited = &["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"];
    vec![row("SET while evicting", flood, 2.0).on(&OVERFLOWING_KEYS).with(limited)]
}

fn row(name: &'static str, measure: Measure, ratio: f64) -> Workload {
    Workload::new(name, measure, Ratio(ratio))
}

fn cpu(requests: usize, command: &str) -> Measure {
    Cpu(Traffic::new(requests, command))
}

fn rss(writer: Writer) -> Measure {
    Memory(MILLION, writer)
}

/// One command that carries the `batch`th hundred of elements.
pub fn hundred(command: &str, batch: usize, element: Writer) -> String {
    (100 * batch..100 * (batch + 1)).fold(command.into(), |text, n| text + " " + &element(n))
}

/// The key of the small collection that holds element `n`.
fn small(n: usize) -> String {
    format!("key:{:012}", n / 10)
}

/// A score below a million, so that members arrive in no order.
fn scattered(n: usize) -> usize {
    n * 618_031 % MILLION
}
