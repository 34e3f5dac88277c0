//! The command thread's loop.

use std::io;
use std::time::Duration;

use rand::SeedableRng;
use rand::rand_core::UnwrapErr;
use rand::rngs::{SmallRng, SysRng};

use super::network::{self, Network};
use super::process::{self, Milestone};
use super::{Remote, StartError};
use crate::collections::Hasher;
use crate::commands::{self, Engine};
use crate::config::{self, Config, Permission, ShutdownOptions};
use crate::engine::{Conditions, Guest, Host};
use crate::log::Log;
use crate::persistence;
use crate::sys::UnixMillis;

/// Deadlines are on the wall clock, which may be set forward while the server sleeps.
const SLEEP_MAX: Duration = Duration::from_secs(1);

/// A server that is listening. [`Server::run`] serves its clients on the calling thread.
pub struct Server {
    engine: Engine,
    network: Network,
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

        super::placement::choose_cpus(&config, &log);
        let engine = new_engine(config)?;
        let network = Network::open(&engine)?;
        network.listeners.kinds().next().ok_or(StartError::NoListener)?;
        Ok(Self { engine, network })
    }

    /// Makes SIGTERM and SIGINT stop this server. That affects the whole process.
    pub fn stop_on_signals(&mut self) -> io::Result<()> {
        self.network.stop_on_signals()
    }

    /// Makes this server a guest in another program's process, which stops when the remote is dropped.
    pub fn embed(&mut self) -> Remote {
        self.network.open_line()
    }

    /// Serves clients until a signal or a command stops the server, then closes every socket.
    /// It calls `on_ready` once the data is loaded.
    /// Returns the data, since a process that is about to exit need not spend time freeing it.
    pub fn run(self, on_ready: impl FnOnce()) -> Result<Engine, StartError> {
        let Self { mut engine, mut network } = self;
        process::show_title(&engine.core.config);
        process::warn_if_open(&engine.core);
        engine.core.log.notice("Server initialized");
        process::tell_supervisor(Milestone::Loading, &engine.core);
        engine.core.memory.startup_bytes = crate::sys::allocated_bytes();
        persistence::start(&mut engine.context(&mut network))
            .map_err(|error| StartError::Data(error.to_string()))?;
        #[cfg(target_os = "linux")]
        let mut pages = crate::sys::PageKeeper::default();
        let mut on_ready = Some(on_ready);
        while !network.is_shutting_down() {
            network.obey_remote(&mut engine);
            network.end_due_faults(&engine.core);
            let next_chore = engine.lend().do_chores(&mut network);
            if let Some(error) = engine.core.fatal_error.take() {
                return Err(StartError::Data(error));
            }
            if let Some(on_ready) =
                on_ready.take_if(|_| !engine.core.conditions.contains(Conditions::LOADING))
            {
                network.listeners.kinds().for_each(|kind| {
                    engine.core.log.notice(format_args!("Ready to accept connections {kind}"))
                });
                process::tell_supervisor(Milestone::Ready, &engine.core);
                on_ready();
            }
            network.deliver(&mut engine.lend());
            #[cfg(target_os = "linux")]
            pages.follow_heap();
            let next = next_chore.min(network.next_work());
            let timeout = (next != UnixMillis::NEVER).then(|| next.since(engine.db.now()).min(SLEEP_MAX));
            network.turn(&mut engine.lend(), network.levers.real_sleep(timeout));
        }
        if network.is_abandoned() {
            engine.lend().prepare_to_stop(ShutdownOptions::NOW | ShutdownOptions::FORCE, &mut network);
        }
        process::tell_supervisor(Milestone::Stopping, &engine.core);
        drop(network);
        // Scripts wait for these very words.
        engine.core.log.warning("Redis is now ready to exit, bye bye...");
        Ok(engine)
    }
}

pub(super) fn new_engine(config: Config) -> Result<Engine, config::StartError> {
    let hasher = match config.enable_kermes_command {
        // Clients see what the generator draws, so the hash's secret does not come from it.
        Permission::No => Hasher::new(&mut UnwrapErr(SysRng)),
        // A random pick depends on where the members lie, which a seed could not change later.
        Permission::Yes | Permission::Local => Hasher::new(&mut SmallRng::seed_from_u64(0)),
    };
    commands::engine(config, hasher, commands::unpredictable_rng())
}
