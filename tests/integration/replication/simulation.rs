//! Engines joined by buffers, on a clock of their own, so that a seed decides where the stream is
//! split, delayed and cut.

use std::collections::VecDeque;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use kermes::collections::Hasher;
use kermes::commands::{self, Engine};
use kermes::config::{ChangeError, Config, DisklessLoad, LogLevel, PrimaryAddress};
use kermes::engine::{
    Batch, Breakdown, ClientId, Departure, Errand, Guest, Host, Peer, Traffic, Uplink, Vitals,
};
use kermes::resp::Limits;
use kermes::sys::UnixMicros;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

use super::load::{Load, is_one_of, mentions};
use crate::differential::generator::Command;
use crate::support::{Reply, encode};

/// A host whose uplink is two buffers.
#[derive(Default)]
struct Machine {
    millis: i64,
    line: Line,
    inbound: VecDeque<u8>,
    /// How much of that has arrived.
    arrived: usize,
    outbound: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Line {
    #[default]
    Down,
    Dialling,
    Up,
}

impl Uplink for Machine {
    fn open(&mut self, _: &PrimaryAddress, _: &Config) {
        *self = Self { millis: self.millis, line: Line::Dialling, ..Self::default() };
    }

    fn close(&mut self) {
        self.line = Line::Down;
    }

    fn peer(&self) -> Option<Peer> {
        Some(Peer::Tcp((Ipv4Addr::LOCALHOST, 1).into()))
    }

    fn send(&mut self, bytes: &[u8]) {
        self.outbound.extend(bytes);
    }

    fn receive(&mut self, buffer: &mut Vec<u8>, room: usize) -> io::Result<usize> {
        let count = room.min(self.arrived);
        self.arrived -= count;
        buffer.extend(self.inbound.drain(..count));
        if count == 0 && self.line == Line::Down {
            Err(io::ErrorKind::ConnectionReset.into())
        } else {
            Ok(count)
        }
    }
}

impl Host for Machine {
    fn now(&self) -> UnixMicros {
        UnixMicros((1_800_000_000_000 + self.millis) * 1000)
    }

    fn uplink(&mut self) -> Option<&mut dyn Uplink> {
        Some(self)
    }

    fn reconfigure(&mut self, _: &Config, _: &Config, _: &[&[u8]]) -> Result<(), ChangeError> {
        Ok(())
    }

    fn is_connected(&self, _: ClientId) -> bool {
        true
    }

    fn vitals(&self, _: ClientId) -> Vitals {
        Vitals::default()
    }

    fn local_address(&self, _: ClientId) -> Option<SocketAddr> {
        None
    }

    fn run_errand(&mut self, _: Errand) -> Result<(), Breakdown> {
        Err(Breakdown::Connecting)
    }

    fn traffic(&self) -> Traffic {
        Traffic::default()
    }

    fn shut_down(&mut self) {
        panic!("no simulation shuts down");
    }

    fn may_fork(&self) -> bool {
        false
    }

    fn is_shutting_down(&self) -> bool {
        false
    }

    fn serve_meanwhile(&mut self, _: &mut dyn Guest) {}
}

struct Node {
    engine: Engine,
    machine: Machine,
    client: ClientId,
    /// The connection of its replica, and what that has been sent.
    downlink: Option<ClientId>,
    sent: Vec<u8>,
    _files: TempDir,
}

impl Node {
    fn new(seed: u64, repl_diskless_load: DisklessLoad) -> Self {
        let (mut rng, files) = (SmallRng::seed_from_u64(seed), tempfile::tempdir().unwrap());
        let config = Config {
            save: Vec::new(),
            dir: files.path().into(),
            loglevel: LogLevel::Nothing,
            enable_debug_command: kermes::config::Permission::Yes,
            repl_backlog_size: 1,
            repl_diskless_load,
            ..Config::default()
        };
        let (mut engine, machine) =
            (commands::engine(config, Hasher::new(&mut rng), rng).unwrap(), Machine::default());
        let client = engine.lend().connect(Peer::Unix, &machine).unwrap();
        Self { engine, machine, client, downlink: None, sent: Vec::new(), _files: files }
    }

    /// Runs whole requests, and returns the replies to the node's own client.
    fn run(&mut self, client: ClientId, requests: &[u8]) -> Vec<u8> {
        let mut batch = Batch::default();
        batch.client = client;
        batch.input.room().0.extend(requests);
        let limits = Limits { bulk_bytes_max: usize::MAX / 2, request_bytes_max: usize::MAX };
        batch.prepare(limits, &self.engine.table, self.engine.db.hasher());
        self.engine.lend().look_ahead(&[], &mut self.machine);
        self.engine.lend().run(&batch, &mut self.machine);
        self.deliver()
    }

    fn say(&mut self, line: &str) -> Reply {
        Reply { raw: self.run(self.client, &encode(&line.split(' ').collect::<Vec<_>>())) }
    }

    fn info(&mut self, field: &str) -> String {
        let info = self.say("INFO replication stats").text();
        info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap_or_default().into()
    }

    fn deliver(&mut self) -> Vec<u8> {
        let (mut replies, mut outputs) = (Vec::new(), Vec::new());
        self.engine.lend().commit(&mut self.machine);
        self.engine.lend().drain_output(&mut |client, output| outputs.push((client, output)));
        for (client, output) in outputs {
            if client == self.client {
                replies.extend(output.reply.into_bytes());
            } else if Some(client) == self.downlink {
                self.sent.extend(output.reply.into_bytes());
                if output.ending.is_some() {
                    self.hang_up();
                } else if output.wants_receipt {
                    self.engine.lend().confirm_delivery(client);
                }
            }
        }
        replies
    }

    fn hang_up(&mut self) {
        if let Some(client) = self.downlink.take() {
            self.engine.lend().disconnect(client, Departure::Closed, &mut self.machine);
        }
        self.sent.clear();
    }

    fn pass(&mut self, millis: i64) {
        self.machine.millis += millis;
        let now = self.machine.now().millis();
        while self.engine.lend().do_chores(&mut self.machine) <= now {}
        self.deliver();
    }

    /// Lets the thread that reads a snapshot get on, until `is_done`.
    #[track_caller]
    fn work_until(&mut self, mut is_done: impl FnMut(&mut Self) -> bool) {
        let started = Instant::now();
        while !is_done(self) {
            assert!(started.elapsed() < Duration::from_secs(30), "it never gets there");
            self.pass(0);
            std::thread::yield_now();
        }
    }
}

/// Moves all that a replica has said, and up to `bytes` of what its primary has.
fn exchange(primary: &mut Node, replica: &mut Node, bytes: usize) {
    let machine = &mut replica.machine;
    if machine.line != Line::Up {
        primary.hang_up();
    }
    if machine.line == Line::Dialling {
        primary.downlink = primary.engine.lend().connect(Peer::Unix, &primary.machine).ok();
        machine.line = Line::Up;
    }
    let Some(client) = primary.downlink else { return machine.close() };
    primary.run(client, &std::mem::take(&mut machine.outbound));
    machine.inbound.extend(primary.sent.drain(..));
    machine.arrived = machine.inbound.len().min(machine.arrived + bytes);
}

#[test]
fn a_chain_converges_however_the_stream_is_split_delayed_and_cut() {
    let (mut full_syncs, mut resumptions) = (0, 0);
    for seed in 0..4 {
        let (mut rng, mut load) = (SmallRng::seed_from_u64(seed), Load::new(seed));
        let loading = [DisklessLoad::Disabled, DisklessLoad::SwapDb][seed as usize % 2];
        let mut nodes = [0, 1, 2].map(|number| Node::new(3 * seed + number, loading));
        nodes[1..].iter_mut().for_each(|node| _ = node.say("REPLICAOF above 1"));
        for _ in 0..10 {
            for _ in 0..100 {
                let requests: Vec<u8> =
                    load.next(&mut |_| true).iter().flat_map(|request| encode(request)).collect();
                nodes[0].run(nodes[0].client, &requests);
                for upper in 0..2 {
                    let [primary, replica] = nodes.get_disjoint_mut([upper, upper + 1]).unwrap();
                    let most = [1, 30, 1000, 100_000][rng.random_range(0..4usize)];
                    exchange(primary, replica, rng.random_range(0..most));
                    if rng.random_ratio(1, 40) {
                        replica.machine.close();
                    }
                }
                if rng.random_ratio(1, 100) {
                    // More than the backlog holds, for whoever is cut off just now.
                    (0..2).for_each(|_| _ = nodes[0].say(&format!("SET large {}", "x".repeat(40_000))));
                }
                let millis = rng.random_range(0..8);
                nodes.iter_mut().for_each(|node| node.pass(millis));
            }
            settle(&mut nodes);
            let [top, middle, bottom] = nodes.each_mut().map(|node| node.say("DEBUG DIGEST"));
            assert!(top == middle && middle == bottom, "seed {seed}");
        }
        full_syncs += nodes[0].info("sync_full").parse::<u32>().unwrap();
        resumptions += nodes[0].info("sync_partial_ok").parse::<u32>().unwrap();
    }
    assert!(full_syncs > 4 && resumptions > 8, "{full_syncs} full syncs, {resumptions} resumptions");
}

fn settle(nodes: &mut [Node; 3]) {
    let started = Instant::now();
    let place = |node: &mut Node| [node.info("master_replid"), node.info("master_repl_offset")];
    while nodes.each_mut().map(place).windows(2).any(|pair| pair[0] != pair[1]) {
        assert!(started.elapsed() < Duration::from_secs(30), "{}", nodes[1].say("INFO replication").text());
        let [top, middle, bottom] = nodes;
        exchange(top, middle, usize::MAX / 2);
        exchange(middle, bottom, usize::MAX / 2);
        nodes.iter_mut().for_each(|node| node.pass(5));
    }
}

#[test]
fn no_request_makes_a_replica_serve_or_delete_what_has_expired() {
    let (mut load, mut nodes) = (Load::new(0), [0, 1, 2].map(|seed| Node::new(seed, DisklessLoad::SwapDb)));
    nodes[1..].iter_mut().for_each(|node| _ = node.say("REPLICAOF above 1"));
    let is_plain = |command: &Command| !is_one_of(command, "SELECT SWAPDB FLUSHDB FLUSHALL MOVE");
    let mut next = || load.next(&mut |command| is_plain(command));
    let encode_all =
        |requests: &[Command]| requests.iter().flat_map(|request| encode(request)).collect::<Vec<_>>();
    for _ in 0..1000 {
        nodes[0].run(nodes[0].client, &encode_all(&next()));
    }
    for key in nodes[0].say("KEYS *").items() {
        nodes[0].run(nodes[0].client, &encode(&[b"EXPIRE", key.bytes(), b"1000"]));
    }
    settle(&mut nodes);

    let [_, replica, _] = &mut nodes;
    let mut empty = Node::new(3, DisklessLoad::SwapDb);
    empty.say("REPLICAOF above 1");
    for node in [&mut *replica, &mut empty] {
        node.machine.millis = 2_000_000;
    }
    let keys = replica.say("DBSIZE").integer();
    assert!(keys > 10);
    for _ in 0..3000 {
        let requests = next();
        let [stale, expected] =
            [&mut *replica, &mut empty].map(|node| node.run(node.client, &encode_all(&requests)));
        let words = requests.concat();
        let words: Vec<_> = words.iter().map(|word| word.escape_ascii().to_string()).collect();
        assert!(stale == expected || mentions(&requests.concat(), "DBSIZE SCAN"), "{words:?}");
        assert_eq!(replica.say("DBSIZE").integer(), keys, "{words:?}");
    }
}

const ID: &str = "0123456789012345678901234567890123456789";
const MARK: &[u8] = b"abcdefghijabcdefghijabcdefghijabcdefghij";

/// A small snapshot, whose one key is `new`.
fn snapshot() -> Vec<u8> {
    let mut source = Node::new(1, DisklessLoad::Disabled);
    source.say("RPUSH new a b c");
    source.say("SAVE");
    std::fs::read(source.engine.core.config.dir.join("dump.rdb")).unwrap()
}

/// The two ways in which a primary frames it, from the first reply of the handshake on.
fn greetings(snapshot: &[u8]) -> [Vec<u8>; 2] {
    let replies = format!("+PONG\r\n+OK\r\n+OK\r\n-ERR no\r\n\n+FULLRESYNC {ID} 100\r\n\n\n");
    [
        [replies.as_bytes(), format!("${}\r\n", snapshot.len()).as_bytes(), snapshot].concat(),
        [replies.as_bytes(), b"$EOF:", MARK, b"\r\n", snapshot, MARK].concat(),
    ]
}

impl Node {
    fn replica_with_old_data(loading: DisklessLoad) -> Self {
        let mut node = Self::new(2, loading);
        node.say("SET old 1");
        node.say("REPLICAOF above 1");
        node
    }

    /// Starts a new connection, over which `bytes` come in pieces.
    fn hear(&mut self, bytes: &[u8], piece_bytes: usize) {
        while self.machine.line != Line::Dialling {
            self.pass(100_000);
        }
        self.machine.inbound = bytes.iter().copied().collect();
        for piece in bytes.chunks(piece_bytes) {
            self.machine.arrived += piece.len();
            self.pass(0);
        }
    }
}

#[test]
fn a_snapshot_that_is_cut_or_damaged_at_any_byte_leaves_the_old_data() {
    let snapshot = snapshot();
    for loading in [DisklessLoad::Disabled, DisklessLoad::SwapDb] {
        let mut node = Node::replica_with_old_data(loading);
        let cut = greetings(&snapshot)
            .into_iter()
            .flat_map(|whole| (0..whole.len()).map(move |len| whole[..len].to_vec()));
        let damaged = (0..snapshot.len()).flat_map(|index| {
            let mut damaged = snapshot.clone();
            damaged[index] ^= 0x40;
            greetings(&damaged)
        });
        for (number, bytes) in cut.chain(damaged).enumerate() {
            node.hear(&bytes, 64);
            node.machine.close();
            node.work_until(|node| node.say("ROLE").items()[3].text() == "connect");
            assert_eq!(node.say("KEYS *"), "*1\r\n$3\r\nold\r\n", "case {number}");
        }
        for whole in greetings(&snapshot) {
            node.hear(&whole, 1);
            node.work_until(|node| node.info("master_link_status") == "up");
            assert_eq!(node.say("KEYS *"), "*1\r\n$3\r\nnew\r\n");
            node.machine.close();
            node.pass(0);
        }
    }
}

fn stream(lines: &[&str]) -> Vec<u8> {
    lines.iter().flat_map(|line| encode(&line.split(' ').collect::<Vec<_>>())).collect()
}

#[test]
fn the_offset_is_always_at_the_end_of_what_has_taken_effect() {
    let large = format!("SET large {}", "x".repeat(40_000));
    let units = [stream(&["INCR n"]), stream(&["MULTI", "INCR n", &large, "EXEC"]), stream(&["INCR n"])];
    let (whole, [greeting, _]) = (units.concat(), greetings(&snapshot()));
    for len in (0..120).chain(whole.len() - 60..=whole.len()) {
        let mut node = Node::replica_with_old_data(DisklessLoad::SwapDb);
        node.hear(&[&greeting, &whole[..len]].concat(), if len < 120 { usize::MAX } else { 997 });
        node.work_until(|node| node.info("slave_read_repl_offset") == (100 + len).to_string());
        let count = (0..=units.len()).rfind(|&count| units[..count].concat().len() <= len).unwrap();
        assert_eq!(node.info("slave_repl_offset"), (100 + units[..count].concat().len()).to_string());
        assert_eq!(node.say("GET n").text().parse().unwrap_or(0).max(0), count as i64);
    }
}

#[test]
fn a_command_that_cannot_be_applied_stops_replication_until_it_is_asked_for_again() {
    let [greeting, _] = greetings(&snapshot());
    let failing = [
        &["BF.ADD filter x"][..],
        &["INCR new"],
        &["MULTI", "INCR new", "EXEC"],
        &["SELECT 99"],
        &["REPLICAOF NO ONE"],
    ];
    for bad in failing.map(stream).into_iter().chain([b"*1\r\n:1\r\n".into()]) {
        let mut node = Node::replica_with_old_data(DisklessLoad::Disabled);
        node.hear(&[&greeting[..], &bad, &stream(&["SET after 1"])].concat(), usize::MAX);
        node.work_until(|node| !node.info("master_link_halted").is_empty());
        node.pass(100_000);
        assert!(node.machine.line == Line::Down && node.say("GET after").is_null());
        assert_eq!(node.say("REPLICAOF above 1"), "+OK\r\n");
        node.hear(b"+PONG\r\n+OK\r\n+OK\r\n+OK\r\n", usize::MAX);
        assert!(node.machine.outbound.ends_with(&stream(&["PSYNC ? -1"])));
    }
}
