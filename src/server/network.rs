//! The command thread's end of all sockets, which is also what the engine sees of its host.

use std::io;
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::Pid;
use rustls::ServerConfig;
use socket2::Socket;

use super::StartError;
use super::endpoint::Endpoint;
use super::lane::{Order, Parser};
use super::lanes::Lanes;
use super::listeners::{Listeners, Security};
use super::metrics::Metrics;
use super::placement::OomScore;
use super::remote::Line;
use super::rig::Levers;
use super::tls::{self, Session};
use super::turn::Agenda;
use super::uplink::Uplink;
use crate::commands::Engine;
use crate::config::{ChangeError, Config};
use crate::engine::{self, Breakdown, ClientId, Errand, Guest, Host, Rig, Traffic, Vitals};
use crate::resp::Limits;
use crate::sys::{self, UnixMicros};

/// Descriptors that are kept back from clients, for listeners, polls and files.
const RESERVED_FILES: usize = 32;
/// A poll, its registry and its waker.
const FILES_PER_IO_THREAD: usize = 3;

pub struct Network {
    pub listeners: Listeners,
    pub lanes: Lanes,
    pub agenda: Agenda,
    pub uplink: Uplink,
    pub oom_score: OomScore,
    pub levers: Levers,
    /// To the handle, if the server is embedded.
    pub line: Option<Line>,
    pub metrics: Option<Metrics>,
    tls: Option<Arc<ServerConfig>>,
    /// By client id.
    endpoints: Vec<Option<Arc<Endpoint>>>,
    is_shutting_down: bool,
}

impl Network {
    pub fn open(engine: &Engine) -> Result<Self, StartError> {
        let (config, hasher) = (&engine.core.config, *engine.db.hasher());
        let parser = Parser { table: Arc::clone(&engine.table), hasher, limits: limits(config) };
        let (agenda, tls) = (Agenda::new()?, tls::server_config(config)?);
        let listeners = Listeners::open(config, agenda.poll.registry())?;
        let lanes = Lanes::start(config.io_threads, parser, agenda.poll.registry())?;
        let uplink = Uplink::new(agenda.poll.registry().try_clone()?);
        let metrics = Metrics::start(config, agenda.poll.registry())?;
        Ok(Self {
            listeners,
            lanes,
            agenda,
            uplink,
            oom_score: OomScore::default(),
            levers: Levers::new(config),
            line: None,
            metrics,
            tls,
            endpoints: Vec::new(),
            is_shutting_down: false,
        })
    }

    pub fn adopt(&mut self, client: ClientId, socket: Socket, security: Security) {
        let session = self.tls.clone().filter(|_| security == Security::Tls).map(Session::new).transpose();
        let session = session.expect("only a fragment size could be wrong, and none is set");
        let endpoint = Arc::new(Endpoint::new(socket));
        if self.endpoints.len() <= client.index() {
            self.endpoints.resize(client.index() + 1, None);
        }
        self.endpoints[client.index()] = Some(Arc::clone(&endpoint));
        self.lanes.order(client, Order::Adopt(client, endpoint, session));
    }

    /// Closes the socket of a client that its lane has reported gone.
    pub fn release(&mut self, client: ClientId) {
        self.endpoints[client.index()] = None;
        self.levers.forget(client);
    }

    fn endpoint(&self, client: ClientId) -> Option<&Endpoint> {
        self.endpoints.get(client.index())?.as_deref()
    }

    fn move_listeners(&mut self, old: &Config, new: &Config) -> Result<(), ChangeError> {
        if self.listeners.reopen_tcp(new, self.agenda.poll.registry()).is_ok() {
            return Ok(());
        }
        let (name, reason) = match (old.port == new.port, old.tls_port == new.tls_port) {
            (true, true) => ("bind", "Failed to bind to specified addresses."),
            (is_tls, _) => (
                if is_tls { "tls-port" } else { "port" },
                "Unable to listen on this port. Check server logs.",
            ),
        };
        Err(match self.listeners.reopen_tcp(old, self.agenda.poll.registry()) {
            Ok(()) => ChangeError::failed(name, reason),
            Err(error) => ChangeError::failed(name, format!("{reason} Going back failed too: {error}")),
        })
    }
}

fn limits(config: &Config) -> Limits {
    Limits { bulk_bytes_max: config.proto_max_bulk_len, request_bytes_max: config.client_query_buffer_limit }
}

/// Raises the limit on open files to suit `maxclients`, and returns how many clients it allows.
pub fn make_room_for_clients(config: &Config) -> usize {
    let reserved = RESERVED_FILES + FILES_PER_IO_THREAD * (config.io_threads - 1);
    sys::raise_open_files_limit(config.maxclients + reserved).saturating_sub(reserved).min(config.maxclients)
}

impl Host for Network {
    fn now(&self) -> UnixMicros {
        self.levers.clock.read(UnixMicros::now())
    }

    fn reconfigure(&mut self, old: &Config, new: &Config, names: &[&[u8]]) -> Result<(), ChangeError> {
        if let Some((name, reason)) = self.line.as_ref().and_then(|_| new.obstacle_to_embedding()) {
            return Err(ChangeError::failed(name, reason));
        }
        let clients = make_room_for_clients(new);
        if clients < new.maxclients {
            let reason = format!(
                "The operating system is not able to handle the specified number of clients, try with {clients}"
            );
            return Err(ChangeError::failed("maxclients", reason));
        }
        // Setting a file's name again is how a renewed certificate is read.
        let concerns_tls =
            names.iter().any(|name| name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case(b"tls-")));
        let tls = if concerns_tls { tls::server_config(new) } else { Ok(self.tls.clone()) };
        let tls = tls.map_err(|error| {
            ChangeError::failed(
                error.setting,
                format!("Unable to update TLS configuration: {}", error.reason),
            )
        })?;
        // If this change fails, the next turn puts the old score back.
        self.oom_score.follow(new).map_err(|error| {
            ChangeError::failed("oom-score-adj", format!("Failed to set current oom_score_adj: {error}"))
        })?;
        if (old.port, old.tls_port, &old.bind) != (new.port, new.tls_port, &new.bind) {
            self.move_listeners(old, new)?;
        }
        self.tls = tls;
        if old.jemalloc_bg_thread != new.jemalloc_bg_thread {
            sys::purge_in_background(new.jemalloc_bg_thread);
        }
        super::process::show_title(new);
        self.lanes.order_all(|| Order::SetLimits(limits(new)));
        Ok(())
    }

    fn is_connected(&self, client: ClientId) -> bool {
        self.endpoint(client).is_some_and(|endpoint| !sys::has_hung_up(&endpoint.socket))
    }

    fn vitals(&self, client: ClientId) -> Vitals {
        self.endpoint(client)
            .map(|endpoint| endpoint.vitals(self.lanes.thread_of(client)))
            .unwrap_or_default()
    }

    fn local_address(&self, client: ClientId) -> Option<SocketAddr> {
        self.endpoint(client)?.socket.local_addr().ok()?.as_socket()
    }

    fn run_errand(&mut self, errand: Errand) -> Result<(), Breakdown> {
        super::errand::run(errand)
    }

    fn uplink(&mut self) -> Option<&mut dyn engine::Uplink> {
        Some(&mut self.uplink)
    }

    fn wake_for(&mut self, source: BorrowedFd) -> io::Result<()> {
        self.uplink.wake_for(source)
    }

    fn traffic(&self) -> Traffic {
        self.uplink.meter.add_to(self.lanes.traffic())
    }

    fn shut_down(&mut self) {
        self.is_shutting_down = true;
    }

    fn place_child(&self, child: Pid, cpus: Option<&str>, config: &Config) -> io::Result<()> {
        self.oom_score.place_child(child, cpus, config)
    }

    fn may_fork(&self) -> bool {
        self.line.is_none()
    }

    fn rig(&mut self) -> Option<&mut dyn Rig> {
        Some(self)
    }

    fn is_shutting_down(&self) -> bool {
        self.is_shutting_down || self.is_abandoned()
    }

    fn serve_meanwhile(&mut self, guest: &mut dyn Guest) {
        if let Some((line, error)) = self.line.as_ref().zip(guest.core().busy_error()) {
            line.refuse_all(&error);
        }
        self.turn(guest, Some(Duration::ZERO));
        self.lanes.post_orders();
    }
}
