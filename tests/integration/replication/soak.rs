//! Everything at once, for as long as `SOAK_SECONDS` says: nothing may crash, drift or leak.
//!
//! A lap fills the primary to its limit, and runs rounds of load and mischief. Then it compares the
//! replica, empties both, and looks at what they still hold.

use std::collections::VecDeque;
use std::fs;
use std::thread;
use std::time::{Duration, Instant};

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::load::{Load, is_one_of};
use super::pair::Pair;
use super::{Node, eventually};
use crate::differential::generator::{Command, words};
use crate::differential::number;
use crate::support::Client;

const PRIMARY: &str = "--appendonly yes --maxmemory 16mb --maxmemory-policy allkeys-lru --maxmemory-clients 4mb \
    --notify-keyspace-events KEA --io-threads 2";
const LAP_SECONDS: u64 = 120;
const LINGERERS_MAX: usize = 16;

/// What clients send before they stop reading. Some vanish at once, and the others later.
const MISCHIEF: &[&str] = &[
    "*3\r\n$3\r\nSET\r\n$4\r\nhalf\r\n$100000\r\nof a request",
    "BLPOP never 0\r\nPING\r\n",
    "XREAD BLOCK 0 STREAMS never $\r\n",
    "SET waited 1\r\nWAIT 9 0\r\n",
    "WATCH fill:1 scripts\r\nMULTI\r\nINCR never\r\n",
    "PSUBSCRIBE *\r\n",
    "HELLO 3\r\nCLIENT TRACKING on BCAST\r\n",
    "HELLO 3\r\nCLIENT TRACKING on\r\nMGET fill:1 fill:2 scripts\r\n",
    "MONITOR\r\n",
    "EVAL \"return string.rep('x', 1000000)\" 0\r\nKEYS *\r\nKEYS *\r\n",
];
const RARE_MISCHIEF: &[&str] = &["SYNC\r\n", "EVAL \"return string.rep('x', 6000000)\" 0\r\n"];

/// What the primary is told in turn, one line every few rounds.
const UPHEAVALS: &[&[&str]] =
    &[&["BGSAVE SCHEDULE"], &["CLIENT KILL TYPE replica"], &["BGREWRITEAOF"], FULL_SYNC];
const FULL_SYNC: &[&str] = &["DEBUG CHANGE-REPL-ID", "CLIENT KILL TYPE replica"];
const ROUNDS_PER_UPHEAVAL: usize = 10;

struct Soak<'a> {
    pair: Pair<'a>,
    rng: SmallRng,
    lingerers: VecDeque<Client>,
    requests: usize,
}

/// What an empty server at rest holds.
#[derive(Debug)]
struct Holdings {
    resident_bytes: u64,
    /// Without the backlog.
    used_bytes: u64,
    descriptors: usize,
}

impl Soak<'_> {
    fn lap(&mut self, duration: Duration) {
        self.pair.primary.say("DEBUG POPULATE 14000 fill 1000");
        let (started, rounds_min) = (Instant::now(), ROUNDS_PER_UPHEAVAL * UPHEAVALS.len());
        for round in (0..).take_while(|&round| round < rounds_min || started.elapsed() < duration) {
            let round_started = Instant::now();
            self.round(round);
            // That leaves it about half of a core.
            thread::sleep(round_started.elapsed());
        }
        self.lingerers.clear();
        self.pair.assert_equal("at the end of a lap");
        self.pair.primary.say("DEBUG LOADAOF");
        self.pair.assert_equal("with the log read back");
        let Pair { primary, replica, .. } = &mut self.pair;
        eventually("the primary is within its limit", || {
            primary.number("used_memory") - primary.number("mem_not_counted_for_evict")
                < primary.number("maxmemory") + (1 << 20)
        });
        println!("{} requests so far", self.requests);
        for node in [&mut *primary, &mut *replica] {
            let fields = ["role", "used_memory", "used_memory_rss"];
            println!("  full: {:?}", fields.map(|field| (field, node.client.info(field).unwrap())));
        }
        primary.say("FLUSHALL SYNC");
        replica.catch_up_with(primary);
    }

    fn round(&mut self, round: usize) {
        let filler = |_| {
            let key = format!("fill:{}", self.rng.random_range(0..1_000_000));
            words(&[b"SET", key.as_bytes(), &[b'x'; 1000]])
        };
        let filler: Vec<Command> = (0..20).map(filler).collect();
        self.pair.primary.pipe(&filler);
        self.requests += filler.len() + self.pair.write();

        let mischief = if self.rng.random_ratio(1, 100) { RARE_MISCHIEF } else { MISCHIEF };
        let mut client = self.pair.primary.server.connect();
        client.send_raw(mischief.choose(&mut self.rng).unwrap().as_bytes()).unwrap();
        self.lingerers.extend(self.rng.random_bool(0.5).then_some(client));
        self.lingerers.drain(..self.lingerers.len().saturating_sub(LINGERERS_MAX));

        // Each takes a while, so they come less often as the lap goes on.
        let turn = round / ROUNDS_PER_UPHEAVAL;
        if round.is_multiple_of(ROUNDS_PER_UPHEAVAL)
            && (turn < UPHEAVALS.len() || self.rng.random_ratio(1, 3))
        {
            let upheaval = UPHEAVALS[turn % UPHEAVALS.len()];
            if upheaval == FULL_SYNC {
                self.pair.assert_equal("before a full sync hides any drift");
            }
            upheaval.iter().for_each(|line| _ = self.pair.primary.say(line));
        }
    }
}

impl Holdings {
    fn of(node: &mut Node) -> Self {
        let pending = [
            "rdb_bgsave_in_progress",
            "aof_rewrite_in_progress",
            "aof_rewrite_scheduled",
            "lazyfree_pending_objects",
        ];
        eventually("the server is at rest", || {
            node.say("CLIENT LIST").text().lines().count() == 2
                && pending.iter().all(|field| node.number(field) == 0)
        });
        node.say("MEMORY PURGE");
        let descriptors = fs::read_dir(format!("/proc/{}/fd", node.server.pid())).unwrap().flatten();
        Self {
            resident_bytes: node.number("used_memory_rss"),
            used_bytes: node.number("used_memory") - node.number("mem_total_replication_buffers"),
            descriptors: descriptors.count(),
        }
    }

    fn is_within(&self, earlier: &Self) -> bool {
        self.resident_bytes <= earlier.resident_bytes + (16 << 20)
            && self.used_bytes <= earlier.used_bytes + (3 << 20)
            && self.descriptors <= earlier.descriptors
    }
}

#[test]
fn nothing_crashes_drifts_or_leaks() {
    let (seconds, seed) = (number("SOAK_SECONDS").unwrap_or(0), number("REPLICATION_SEED").unwrap_or(0));
    let laps = (seconds / LAP_SECONDS).max(2);
    let mut primary = Node::kermes(PRIMARY);
    primary.say("CLIENT NO-EVICT on");
    let replica = primary.replica("--appendonly yes");
    let is_wanted = &mut |command: &Command| !is_one_of(command, "FLUSHALL FLUSHDB");
    let pair = Pair { primary, replica, load: Load::new(seed), is_wanted, tidying: &[] };
    let mut soak = Soak { pair, rng: SmallRng::seed_from_u64(seed), lingerers: VecDeque::new(), requests: 0 };

    let mut first = None;
    for lap in 1..=laps {
        soak.lap(Duration::from_secs(seconds / laps));
        let Pair { primary, replica, .. } = &mut soak.pair;
        let counts = ["rdb_saves", "aof_rewrites", "sync_full", "evicted_keys"]
            .map(|field| (field, primary.number(field)));
        assert!(counts.iter().all(|&(_, count)| count > 0), "{counts:?}");
        assert!(primary.number("sync_full") > lap, "{counts:?}");
        let holdings = [primary, replica].map(Holdings::of);
        println!("  empty: {holdings:?}\n  {counts:?}");
        first.get_or_insert(holdings);
    }
    for (node, first) in [&mut soak.pair.primary, &mut soak.pair.replica].into_iter().zip(first.unwrap()) {
        // A background thread may yet have files to close.
        eventually("it holds no more than at first", || Holdings::of(node).is_within(&first));
    }
}
