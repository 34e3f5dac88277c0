//! Tests that drive the engine directly, with no socket and on a clock of their own.

mod admission;
mod collections;
mod expiry;
mod limits;
mod long_commands;
mod scripts;
mod serialized;
mod streams;
mod write_stream;

use kermes::collections::Hasher;
use kermes::commands::{self, Engine};
use kermes::config::{ChangeError, Config};
use kermes::engine::{Batch, Breakdown, ClientId, Errand, Guest, Host, Peer, Reader, Traffic, Vitals};
use kermes::resp::Limits;
use kermes::sys::UnixMicros;
use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::support::{Reply, encode};

/// Later than any date that a test calls past, and earlier than any that it calls far ahead.
const START_MILLIS: i64 = 1_800_000_000_000;

/// An engine with one client.
struct Bench {
    engine: Engine,
    clock: Clock,
    client: ClientId,
}

struct Clock {
    millis: i64,
    /// A client that has closed its end, though the engine has not been told.
    gone: Option<ClientId>,
    /// What arrives during the next long command.
    meanwhile: Option<Box<Batch>>,
}

impl Bench {
    fn new(seed: u64) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let mut engine =
            commands::engine(Config { save: Vec::new(), ..Config::default() }, Hasher::new(&mut rng), rng)
                .unwrap();
        let clock = Clock { millis: START_MILLIS, gone: None, meanwhile: None };
        let client = engine.lend().connect(Peer::Unix, &clock).unwrap();
        Self { engine, clock, client }
    }

    fn batch(&self, client: ClientId, command: &[impl AsRef<[u8]>]) -> Box<Batch> {
        let (request, mut batch) = (encode(command), Box::<Batch>::default());
        batch.client = client;
        batch.input.room().0.extend(request);
        let limits = Limits { bulk_bytes_max: usize::MAX / 2, request_bytes_max: usize::MAX };
        batch.prepare(limits, &self.engine.table, self.engine.db.hasher());
        batch
    }

    fn send(&mut self, client: ClientId, command: &[impl AsRef<[u8]>]) {
        let batches = [self.batch(client, command)];
        self.engine.lend().look_ahead(&batches, &mut self.clock);
        self.engine.lend().run(&batches[0], &mut self.clock);
    }

    /// If the command blocks, time passes until it is answered.
    fn call(&mut self, command: &[impl AsRef<[u8]>]) -> Reply {
        self.send(self.client, command);
        let mut raw = Vec::new();
        loop {
            self.engine.lend().drain_output(&mut |_, output| raw.extend(output.reply.into_bytes()));
            if !raw.is_empty() {
                return Reply { raw };
            }
            self.pass(1);
        }
    }

    /// As `call`, with the arguments in one string.
    fn say(&mut self, line: &str) -> Reply {
        self.call(&line.split(' ').collect::<Vec<_>>())
    }

    /// Moves the clock on, and lets the engine do all that is then due.
    fn pass(&mut self, millis: i64) {
        self.clock.millis += millis;
        while self.engine.lend().do_chores(&mut self.clock).0 <= self.clock.millis {}
    }

    fn record_writes(&mut self) {
        self.engine.core.stream.set_reader(Reader::REPLICAS, true, &mut self.engine.db.journal);
    }

    /// The write stream since the last call.
    fn writes(&mut self) -> Vec<Vec<Vec<u8>>> {
        let bytes = self.engine.core.stream.take().for_replicas();
        let mut rest = bytes.as_slice();
        let commands =
            std::iter::from_fn(|| (!rest.is_empty()).then(|| Reply::read_from(&mut rest).unwrap()));
        commands.map(|command| command.items().iter().map(|word| word.bytes().to_vec()).collect()).collect()
    }
}

impl Host for Clock {
    fn now(&self) -> UnixMicros {
        UnixMicros(self.millis * 1000)
    }

    fn reconfigure(&mut self, _: &Config, _: &Config, _: &[&[u8]]) -> Result<(), ChangeError> {
        Ok(())
    }

    fn is_connected(&self, client: ClientId) -> bool {
        self.gone != Some(client)
    }

    /// The other server takes the first key, refuses the second, and then hangs up.
    fn run_errand(&mut self, errand: Errand) -> Result<(), Breakdown> {
        errand.rounds[1].replies = vec![Ok(()), Err(b"OOM full".into())];
        Err(Breakdown::Reading)
    }

    fn vitals(&self, _: ClientId) -> Vitals {
        Vitals::default()
    }

    fn local_address(&self, _: ClientId) -> Option<std::net::SocketAddr> {
        None
    }

    fn traffic(&self) -> Traffic {
        Traffic::default()
    }

    fn shut_down(&mut self) {
        panic!("no test here shuts down");
    }

    fn may_fork(&self) -> bool {
        false
    }

    fn is_shutting_down(&self) -> bool {
        false
    }

    fn serve_meanwhile(&mut self, guest: &mut dyn Guest) {
        if let Some(batch) = self.meanwhile.take() {
            guest.run(&batch, self);
        }
    }
}
