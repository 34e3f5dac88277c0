//! Clients and the running of their commands. The engine knows no socket, no system clock and no
//! command in particular: requests and the time go in, replies and the next deadline come out.
//!
//! A host drives it in this order, over and over:
//!
//! 1. [`Engine::connect`] for each new connection;
//! 2. [`Engine::run`] with what has been read, and [`Engine::disconnect`] for what has closed;
//! 3. [`Engine::do_chores`], which says how long the host may sleep;
//! 4. [`Engine::drain_output`], after either of the last two.

mod batch;
mod blocking;
mod call;
mod chores;
mod client;
pub mod command;
mod dispatch;
mod error;
mod host;
mod lookahead;
mod request;
mod stats;
mod timer;
mod turn;
mod write_stream;

use std::sync::Arc;

pub use batch::Batch;
pub use blocking::{Awaited, Blocked, Wait, Wake};
pub use call::{Call, KeyArgs};
pub use client::{Client, ClientId, Clients, Ending, Labels, Output, Peer};
use command::CommandTable;
pub use dispatch::Context;
pub use error::{Error, Outcome};
pub use host::{Host, Traffic};
use rand::rngs::SmallRng;
pub use request::{OwnedRequest, Request};
pub use stats::Stats;
pub use write_stream::{Rewrite, WriteStream};

use crate::collections::Hasher;
use crate::config::Config;
use crate::keyspace::Keyspace;
use crate::log::Log;
use crate::sys::UnixMillis;
use crate::value::Tuning;

/// `S` is whatever the commands keep between calls. The engine only hands it to them.
pub struct Engine<S: 'static> {
    pub db: Keyspace,
    pub core: Core,
    pub services: S,
    pub table: Arc<CommandTable<S>>,
}

/// The engine's state besides the keys: parts that each mind their own business.
pub struct Core {
    pub config: Config,
    /// The part of `config` that values need.
    pub tuning: Tuning,
    pub clients: Clients,
    pub blocked: Blocked,
    pub stream: WriteStream,
    pub stats: Stats,
    pub timer: timer::Timer,
    pub rng: SmallRng,
    pub log: Log,
    schedule: chores::Schedule,
}

/// Why a connection ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    Closed,
    OutputLimit,
}

const TOO_MANY_CLIENTS: Error = Error::new("ERR max number of clients reached");
const PROTECTED: Error = Error::new(
    "DENIED Redis is running in protected mode: no password is set, so only the loopback interface and \
     the Unix socket are served. To accept other hosts, first make sure that the server cannot be reached \
     from the internet, then send 'CONFIG SET protected-mode no' from this host, or start the server \
     with '--protected-mode no'.",
);

impl<S> Engine<S> {
    /// `hasher` and `rng` are the only sources of chance.
    pub fn new(config: Config, table: CommandTable<S>, services: S, hasher: Hasher, rng: SmallRng) -> Self {
        Self {
            db: Keyspace::new(config.databases, hasher),
            core: Core {
                tuning: Tuning::new(&config, hasher),
                clients: Clients::default(),
                blocked: Blocked::default(),
                stream: WriteStream::default(),
                stats: Stats::new(table.all().len(), Traffic::default()),
                timer: timer::Timer::start(),
                rng,
                log: Log::new(&config),
                schedule: chores::Schedule::default(),
                config,
            },
            services,
            table: Arc::new(table),
        }
    }

    /// Admits a client, or gives the error to send it before closing its connection.
    pub fn connect(&mut self, peer: Peer, host: &dyn Host) -> Result<ClientId, Error> {
        let core = &mut self.core;
        let refusal = if core.clients.count() >= core.config.maxclients {
            TOO_MANY_CLIENTS
        } else if core.config.protected_mode && !peer.is_local() {
            PROTECTED
        } else {
            core.stats.connections_accepted += 1;
            core.log.verbose(format_args!("Accepted {peer}"));
            return Ok(core.clients.add(peer, host.now().millis()));
        };
        core.stats.connections_rejected += 1;
        Err(refusal)
    }

    pub fn disconnect(&mut self, client: ClientId, departure: Departure) {
        let core = &mut self.core;
        let peer = core.clients[client].peer;
        if departure == Departure::OutputLimit {
            core.stats.output_limit_disconnections += 1;
            core.log.warning(format_args!("Client {peer} closed for overcoming of output buffer limits."));
        } else {
            core.log.verbose(format_args!("Client closed connection {peer}"));
        }
        core.blocked.forget(client, &mut self.db.journal);
        core.clients.remove(client);
    }

    pub fn run(&mut self, batches: &[Box<Batch>], host: &mut dyn Host) {
        self.context(host).run_batches(batches);
    }

    /// Does a short step of whatever time has brought, and returns when there will be more.
    pub fn do_chores(&mut self, host: &mut dyn Host) -> UnixMillis {
        self.context(host).do_chores()
    }

    pub fn drain_output(&mut self, deliver: impl FnMut(ClientId, Output)) {
        self.core.clients.drain_output(&self.core.config, deliver);
    }

    fn context<'a>(&'a mut self, host: &'a mut dyn Host) -> Context<'a, S> {
        Context {
            db: &mut self.db,
            core: &mut self.core,
            services: &mut self.services,
            host,
            table: &self.table,
        }
    }
}

impl Core {
    pub fn set_config(&mut self, config: Config) {
        let Tuning { hasher, list_new_node_bytes, .. } = self.tuning;
        self.tuning = Tuning { list_new_node_bytes, ..Tuning::new(&config, hasher) };
        self.log = Log::new(&config);
        self.config = config;
    }
}
