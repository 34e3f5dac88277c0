//! The command thread's loop.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use mio::{Events, Interest, Poll};
use rand::RngExt;
use rand::SeedableRng;
use rand::rand_core::UnwrapErr;
use rand::rngs::{SmallRng, SysRng};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook_mio::v1_0::Signals;
use socket2::Socket;

use super::lane::{Order, Parser, Report};
use super::network::{self, Network};
use super::patience::Patience;
use super::{EVENTS_PER_POLL, Source, StartError};
use crate::collections::Hasher;
use crate::commands::{self, Engine};
use crate::config::Config;
use crate::engine::{Batch, ClientId, Departure, Error, Host};
use crate::log::Log;
use crate::resp::Reply;
use crate::sys::UnixMillis;

/// So that a flood of connections does not starve the clients that are there.
const ACCEPTS_PER_TURN: usize = 64;
/// After running out of descriptors, trying again at once would spin.
const ACCEPT_RETRY_MILLIS: i64 = 100;
/// Deadlines are on the wall clock, which may be set forward while the server sleeps.
const SLEEP_MAX: Duration = Duration::from_secs(1);

/// A server that is listening. [`Server::run`] serves its clients on the calling thread.
pub struct Server {
    engine: Engine,
    network: Network,
    poll: Poll,
    patience: Patience,
    signals: Option<Signals>,
    /// When connections may be waiting to be accepted.
    next_accept: UnixMillis,
    reports: Vec<Report>,
    #[expect(clippy::vec_box, reason = "batches are large and change hands often")]
    batches: Vec<Box<Batch>>,
    departures: Vec<(ClientId, Departure)>,
}

impl Server {
    pub fn bind(mut config: Config) -> Result<Self, StartError> {
        let log = Log::new(&config);
        log.check().map_err(|(path, source)| StartError::LogFile { path: path.into(), source })?;
        log.notice(format_args!(
            "Kermes {} for Redis {}, PID: {}",
            crate::VERSION,
            crate::REDIS_VERSION,
            std::process::id()
        ));
        match network::make_room_for_clients(&config) {
            0 => return Err(StartError::OpenFiles),
            clients if clients < config.maxclients => {
                log.warning(format_args!(
                    "maxclients is reduced to {clients} by the limit on open files ('ulimit -n')"
                ));
                config.maxclients = clients;
            }
            _ => {}
        }

        // Clients see what the generator draws, so the hash's secret does not come from it.
        let mut entropy = UnwrapErr(SysRng);
        let (hasher, rng) = (Hasher::new(&mut entropy), SmallRng::seed_from_u64(entropy.random()));
        let engine = commands::engine(config, hasher, rng);
        let config = &engine.core.config;
        let poll = Poll::new()?;
        let parser = Parser { table: Arc::clone(&engine.table), hasher, limits: network::limits(config) };
        let network = Network::open(config, poll.registry(), parser)?;
        let (reports, batches, departures) = Default::default();
        let (patience, next_accept) = (Patience::new(), UnixMillis::NEVER);
        Ok(Self { engine, network, poll, patience, signals: None, next_accept, reports, batches, departures })
    }

    /// Makes SIGTERM and SIGINT stop this server. That affects the whole process.
    pub fn stop_on_signals(&mut self) -> io::Result<()> {
        let signals = self.signals.insert(Signals::new([SIGTERM, SIGINT])?);
        self.poll.registry().register(signals, Source::Signal.into(), Interest::READABLE)
    }

    /// Serves clients until a signal or a command stops the server, then closes every socket.
    /// Returns the data, since a process that is about to exit need not spend time freeing it.
    pub fn run(mut self) -> impl Sized {
        self.engine.core.log.notice("Server initialized");
        for kind in self.network.listeners.kinds() {
            self.engine.core.log.notice(format_args!("Ready to accept connections {kind}"));
        }
        let mut events = Events::with_capacity(EVENTS_PER_POLL);
        while !self.network.is_shutting_down {
            let timeout = self.prepare_to_sleep();
            let polling = Duration::from_micros(self.engine.core.config.busy_poll_usec);
            self.patience.wait(&mut self.poll, &mut events, timeout, polling);
            self.notice(&events);
            self.serve();
            if self.next_accept != UnixMillis::NEVER {
                self.accept();
            }
        }
        drop(self.network);
        self.engine.core.log.warning("Kermes is now ready to exit, bye bye...");
        self.engine
    }

    /// Does the chores, and returns how long nothing else will need doing.
    fn prepare_to_sleep(&mut self) -> Option<Duration> {
        let next_chore = self.engine.do_chores(&mut self.network);
        let now = self.engine.db.now();
        self.deliver();
        if self.network.local_lane().is_some_and(|lane| lane.waiting() > 0 || !lane.reports.is_empty()) {
            return Some(Duration::ZERO);
        }
        let next = next_chore.min(self.next_accept);
        (next != UnixMillis::NEVER).then(|| next.since(now).min(SLEEP_MAX))
    }

    fn notice(&mut self, events: &Events) {
        for event in events {
            match event.token().into() {
                Source::Connection(id) => {
                    self.network.local_lane().into_iter().for_each(|lane| lane.notice(id, event))
                }
                Source::Listener => self.next_accept = UnixMillis(0),
                Source::Signal => self.handle_signals(),
                Source::Mail => {}
            }
        }
    }

    fn handle_signals(&mut self) {
        for signal in self.signals.iter_mut().flat_map(Signals::pending) {
            let name = if signal == SIGINT { "SIGINT" } else { "SIGTERM" };
            self.engine.core.log.warning(format_args!("Received {name} scheduling shutdown..."));
            self.network.shut_down();
        }
    }

    fn accept(&mut self) {
        let now = self.network.now().millis();
        if (now.plus_millis(1)..=now.plus_millis(ACCEPT_RETRY_MILLIS)).contains(&self.next_accept) {
            return;
        }
        self.next_accept = now;
        for _ in 0..ACCEPTS_PER_TURN {
            match self.network.listeners.accept(&self.engine.core.config) {
                Ok(Some((socket, peer))) => match self.engine.connect(peer, &self.network) {
                    Ok(client) => self.network.adopt(client, socket),
                    Err(error) => refuse(&socket, &error),
                },
                Ok(None) => return self.next_accept = UnixMillis::NEVER,
                Err(error) => {
                    self.engine.core.log.warning(format_args!("Accepting client connection: {error}"));
                    return self.next_accept = now.plus_millis(ACCEPT_RETRY_MILLIS);
                }
            }
        }
    }

    /// Gives each connection that has something to say one turn.
    fn serve(&mut self) {
        let mut turns = self.network.local_lane().map_or(0, |lane| lane.waiting());
        loop {
            turns -= self.network.local_lane().map_or(0, |lane| lane.read_group(turns));
            self.handle_reports();
            if turns == 0 || self.network.is_shutting_down {
                return;
            }
        }
    }

    fn handle_reports(&mut self) {
        self.network.collect_reports(&mut self.reports);
        for report in self.reports.drain(..) {
            match report {
                Report::Requests(batch) => self.batches.push(batch),
                Report::Gone(client, departure) => self.departures.push((client, departure)),
            }
        }
        if !self.batches.is_empty() {
            self.engine.run(&self.batches, &mut self.network);
            for batch in self.batches.drain(..) {
                self.patience.note_batch(batch.client, batch.input.len());
                self.network.order(batch.client, Order::TakeBack(batch));
            }
            self.deliver();
        }
        for (client, departure) in self.departures.drain(..) {
            self.engine.disconnect(client, departure);
            self.network.release(client);
        }
    }

    fn deliver(&mut self) {
        self.engine.drain_output(|client, output| self.network.order(client, Order::Send(client, output)));
        self.network.post_orders();
    }
}

/// A new socket has room for one line, and if not, the client only misses the reason.
fn refuse(socket: &Socket, error: &Error) {
    let mut reply = Reply::default();
    reply.error(error.text());
    _ = super::connection::write(socket, &[io::IoSlice::new(&reply.into_bytes())]);
}
