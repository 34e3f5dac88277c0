//! `GET` and `SET` away from the usual: other sizes, numbers of clients, protocols and threads.

use crate::measure::Measure::{CommandThread, Cpu};
use crate::table::{GET, KEYS, SET, hundred};
use crate::workload::Target::Ratio;
use crate::workload::{Dataset, Traffic, Transport, Workload};

const IO_THREADS: &[&str] = &["--io-threads", "3"];

static TINY: Dataset = Dataset(10_000, |n| hundred("MSET", n, |n| format!("key:{n:012} xxxxxxxx")));
static KILOBYTES: Dataset = Dataset(100_000, |n| value_of(n, 1000));
static MEGABYTES: Dataset = Dataset(100, |n| value_of(n, 1_000_000));
static TENS_OF_MEGABYTES: Dataset = Dataset(10, |n| value_of(n, 10_000_000));
static MILLIONS_20: Dataset = Dataset(200_000, |n| hundred("MSET", n, |n| format!("key:{n:012} xxx")));

fn value_of(key: usize, bytes: usize) -> String {
    format!("SET key:{key:012} {}", "x".repeat(bytes))
}

/// Where the kernel sets the pace, the target is to be no slower.
pub fn workloads() -> Vec<Workload> {
    let row = |name, traffic, ratio| Workload::new(name, Cpu(traffic), Ratio(ratio));
    let set = |bytes| format!("SET key:__rand_int__ {}", "x".repeat(bytes));
    let piped = |command: &str| Traffic::new(800_000, command);
    let medium = |command: &str| Traffic::new(200_000, command).pipeline(16).keyspace(100_000);
    let huge =
        |requests, keys, command: &str| Traffic::new(requests, command).pipeline(1).clients(4).keyspace(keys);
    let crowd = |clients| Traffic::new(60_000, GET).pipeline(1).clients(clients);
    let threaded = |name, command| {
        Workload::new(name, CommandThread(piped(command)), Ratio(2.0)).on(&KEYS).with(IO_THREADS)
    };
    vec![
        row("GET of 8 B", piped(GET), 2.0).on(&TINY),
        row("SET of 8 B", piped(&set(8)), 2.0).on(&TINY),
        row("GET of 1 KB, pipeline 16", medium(GET), 1.0).on(&KILOBYTES),
        row("SET of 1 KB, pipeline 16", medium(&set(1000)), 1.0).on(&KILOBYTES),
        row("GET of 1 MB", huge(1000, 100, GET), 1.0).on(&MEGABYTES),
        row("SET of 1 MB", huge(1000, 100, &set(1_000_000)), 1.0).on(&MEGABYTES),
        row("GET of 10 MB", huge(80, 10, GET), 1.0).on(&TENS_OF_MEGABYTES),
        row("SET of 10 MB", huge(80, 10, &set(10_000_000)), 1.0).on(&TENS_OF_MEGABYTES),
        row("GET, one client, pipeline 128", piped(GET).clients(1), 2.0).on(&KEYS),
        row("GET, 500 clients, no pipeline", crowd(500), 1.0).on(&KEYS),
        row("GET, 5,000 clients, no pipeline", crowd(5000), 1.0).on(&KEYS),
        row("GET, RESP3", piped(GET).in_resp3(), 2.0).on(&KEYS),
        row("GET, Unix socket", piped(GET), 2.0).on(&KEYS).over(Transport::Unix),
        row("GET among 20 million keys", piped(GET).keyspace(20_000_000), 2.0).on(&MILLIONS_20),
        row("SET among 20 million keys", piped(SET).keyspace(20_000_000), 2.0).on(&MILLIONS_20),
        threaded("GET, io-threads 3", GET),
        threaded("SET, io-threads 3", SET),
    ]
}
