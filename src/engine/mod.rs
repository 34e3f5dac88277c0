//! Clients and the running of their commands. The engine knows no socket, no system clock and no
//! command in particular: requests and the time go in, replies and the next deadline come out.
//! A host drives it through [`Guest`], and serves it through [`Host`].

pub mod acl;
mod backlog;
mod batch;
mod blocking;
mod call;
mod chores;
mod client;
mod clients;
pub mod command;
mod control;
mod defrag;
mod dispatch;
mod effects;
mod errand;
mod error;
mod guest;
mod host;
mod lookahead;
mod memory;
mod messaging;
pub mod observe;
mod own_deadlines;
mod patrol;
mod pause;
mod request;
mod roster;
mod screen;
mod services;
mod stats;
mod strangers;
mod timer;
mod transaction;
mod turn;
mod uplink;
mod watch;
mod write_stream;

use std::sync::Arc;

pub use batch::Batch;
pub use blocking::{Awaited, Blocked, Wait, Wake};
pub use call::{Call, KeyArgs};
pub use client::{Client, ClientId, Ending, Habits, Labels, Modes, Peer, ReplyMode, Serial};
pub use clients::{Clients, Output};
use command::CommandTable;
pub use control::{Clock, Fault, Rig, Symptom};
pub use dispatch::Context;
pub use effects::Cause;
pub use errand::{Breakdown, Errand, Round};
pub use error::{Error, Outcome};
pub use guest::{Departure, Guest, Lent, Pace};
pub use host::{Host, Traffic, Vitals};
pub use messaging::{Caching, PubSub, Topic, Tracker, Tracking, TrackingMode};
pub use pause::{Pause, PauseScope};
use rand::rngs::SmallRng;
pub use request::{OwnedRequest, Request};
pub use screen::Conditions;
pub use services::{Services, Stopping};
pub use stats::{Pipelines, Stats};
pub use transaction::Transaction;
pub use uplink::{Mishap, Uplink};
pub use watch::Watches;
pub use write_stream::{Offset, Position, Reader, Rewrite, WriteStream, Writes};

use crate::collections::Hasher;
use crate::config::{Config, StartError};
use crate::keyspace::Keyspace;
use crate::log::Log;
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
    pub users: acl::Users,
    pub denials: acl::Denials,
    pub observers: observe::Observers,
    pub blocked: Blocked,
    pub watches: Watches,
    pub pubsub: PubSub,
    pub tracking: Tracking,
    pub pause: Pause,
    own_deadlines: own_deadlines::OwnDeadlines,
    faults: control::Faults,
    pub defrag: defrag::Defrag,
    pub memory: memory::MemoryLimit,
    pub conditions: Conditions,
    /// While the server is busy: with whose command, and what other clients are told.
    busy: Option<(ClientId, Error)>,
    /// What writers are told while the disk cannot keep their writes.
    pub disk_error: Option<Error>,
    /// Once this is set, the host stops the server without saving.
    pub fatal_error: Option<String>,
    /// How many commands are running within others.
    nesting: u32,
    pub stream: WriteStream,
    pub stats: Stats,
    pub timer: timer::Timer,
    pub rng: SmallRng,
    pub log: Log,
    pub schedule: chores::Schedule,
    patrol: patrol::Patrol,
}

impl<S> Engine<S> {
    /// `hasher` and `rng` are the only sources of chance.
    pub fn new(
        config: Config,
        table: CommandTable<S>,
        services: S,
        hasher: Hasher,
        mut rng: SmallRng,
    ) -> Result<Self, StartError> {
        let mut engine = Self {
            db: Keyspace::new(&config, hasher, &mut rng),
            core: Core {
                tuning: Tuning::new(&config, hasher),
                clients: Clients::default(),
                users: acl::Users::load(&config, &table)?,
                denials: acl::Denials::default(),
                observers: observe::Observers::default(),
                blocked: Blocked::default(),
                watches: Watches::default(),
                pubsub: PubSub::default(),
                tracking: Tracking::new(hasher),
                pause: Pause::default(),
                own_deadlines: Default::default(),
                faults: control::Faults::default(),
                memory: memory::MemoryLimit::default(),
                defrag: defrag::Defrag::default(),
                conditions: Conditions::empty().under(&config),
                busy: None,
                disk_error: None,
                fatal_error: None,
                nesting: 0,
                stream: WriteStream::default(),
                stats: Stats::new(table.all().len(), Traffic::default()),
                timer: timer::Timer::start(),
                rng,
                log: Log::new(&config),
                schedule: chores::Schedule::default(),
                patrol: patrol::Patrol::default(),
                config,
            },
            services,
            table: Arc::new(table),
        };
        engine.core.update_observers();
        Ok(engine)
    }

    /// For work outside any request, such as loading.
    pub fn context<'a>(&'a mut self, host: &'a mut dyn Host) -> Context<'a, S> {
        let mut context = Context {
            db: &mut self.db,
            core: &mut self.core,
            services: &mut self.services,
            host,
            table: &self.table,
        };
        context.read_clock();
        context
    }

    #[inline]
    pub fn lend(&mut self) -> Lent<'_, S> {
        Lent { db: &mut self.db, core: &mut self.core, services: &mut self.services, table: &self.table }
    }
}

impl Core {
    /// Whether a transaction or a script is under way, so that the data may be half changed.
    pub fn is_mid_command(&self) -> bool {
        self.nesting > 0 || self.conditions.contains(Conditions::BUSY)
    }

    #[inline]
    pub fn pace(&self) -> Pace {
        if self.stream.is_on() { Pace::OncePerTurn } else { Pace::Prompt }
    }

    pub fn busy_error(&self) -> Option<Error> {
        self.busy.as_ref().map(|(_, error)| error.clone())
    }

    pub fn busy_client(&self) -> Option<ClientId> {
        self.busy.as_ref().map(|&(client, _)| client)
    }

    pub fn set_config(&mut self, config: Config) {
        let Tuning { hasher, list_new_node_bytes, .. } = self.tuning;
        self.tuning = Tuning { list_new_node_bytes, ..Tuning::new(&config, hasher) };
        self.log = Log::new(&config);
        self.conditions = self.conditions.under(&config);
        self.config = config;
        self.patrol = patrol::Patrol::default();
        self.update_observers();
    }
}
