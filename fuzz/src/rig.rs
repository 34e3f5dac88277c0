//! An engine with one client, and a host that has no sockets and writes no files.

use std::net::SocketAddr;

use kermes::collections::Hasher;
use kermes::commands::{self, Engine};
use kermes::config::{ChangeError, Config, LogLevel, Permission};
use kermes::engine::{Batch, Breakdown, ClientId, Errand, Guest, Host, Peer, Traffic, Vitals};
use kermes::resp::{Limits, encode};
use kermes::sys::UnixMicros;
use rand::SeedableRng;
use rand::rngs::SmallRng;

pub const LIMITS: Limits = Limits { bulk_bytes_max: 1 << 20, request_bytes_max: 1 << 22 };

pub struct Rig {
    pub engine: Engine,
    clock: Clock,
    client: ClientId,
}

struct Clock(UnixMicros);

impl Rig {
    pub fn new() -> Self {
        // Low thresholds bring every encoding within reach of short inputs.
        let config = Config {
            save: Vec::new(),
            loglevel: LogLevel::Nothing,
            enable_debug_command: Permission::Yes,
            proto_max_bulk_len: LIMITS.bulk_bytes_max,
            hash_max_listpack_entries: 4,
            set_max_listpack_entries: 4,
            set_max_intset_entries: 4,
            zset_max_listpack_entries: 4,
            list_max_listpack_size: 2,
            stream_node_max_entries: 3,
            ..Config::default()
        };
        let mut rng = SmallRng::seed_from_u64(0);
        let mut engine = commands::engine(config, Hasher::new(&mut rng), rng).unwrap();
        let clock = Clock(UnixMicros(1_800_000_000_000_000));
        let client = engine.lend().connect(Peer::Unix, &clock).unwrap();
        Self { engine, clock, client }
    }

    /// The reply, which is empty if the command blocks.
    pub fn call(&mut self, command: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let (mut batch, mut reply) = (Batch::default(), Vec::new());
        batch.client = self.client;
        batch.input.room().0.extend(encode(command));
        batch.prepare(LIMITS, &self.engine.table, self.engine.db.hasher());
        let mut guest = self.engine.lend();
        guest.run(&batch, &mut self.clock);
        guest.do_chores(&mut self.clock);
        guest.drain_output(&mut |client, output| {
            if client == batch.client {
                reply.extend(output.reply.into_bytes());
            }
        });
        if self.engine.core.clients[self.client].is_waiting()
            || self.engine.core.clients[self.client].is_ending()
        {
            self.client = self.engine.lend().connect(Peer::Unix, &self.clock).unwrap();
        }
        reply
    }

    pub fn pass_a_millisecond(&mut self) {
        self.clock.0.0 += 1000;
        self.engine.lend().do_chores(&mut self.clock);
    }

    /// As `call`, on a connection in its first state.
    pub fn ask(&mut self, command: &[impl AsRef<[u8]>]) -> Vec<u8> {
        self.client = self.engine.lend().connect(Peer::Unix, &self.clock).unwrap();
        self.call(command)
    }
}

impl Host for Clock {
    fn now(&self) -> UnixMicros {
        self.0
    }

    fn reconfigure(&mut self, _: &Config, _: &Config, _: &[&[u8]]) -> Result<(), ChangeError> {
        Ok(())
    }

    fn is_connected(&self, _: ClientId) -> bool {
        true
    }

    fn run_errand(&mut self, _: Errand) -> Result<(), Breakdown> {
        Err(Breakdown::Connecting)
    }

    fn vitals(&self, _: ClientId) -> Vitals {
        Vitals::default()
    }

    fn local_address(&self, _: ClientId) -> Option<SocketAddr> {
        None
    }

    fn traffic(&self) -> Traffic {
        Traffic::default()
    }

    fn shut_down(&mut self) {}

    fn may_fork(&self) -> bool {
        false
    }

    fn is_shutting_down(&self) -> bool {
        false
    }

    fn serve_meanwhile(&mut self, _: &mut dyn Guest) {}
}
