//! The command thread's end of all sockets, which is also what the engine sees of its host.

use std::sync::Arc;
use std::time::Duration;

use socket2::Socket;

use super::StartError;
use super::lane::{Order, Parser};
use super::lanes::Lanes;
use super::listeners::Listeners;
use super::turn::Agenda;
use crate::config::{ChangeError, Config};
use crate::engine::{ClientId, Guest, Host, Traffic};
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
    /// By client id.
    sockets: Vec<Option<Arc<Socket>>>,
    is_shutting_down: bool,
}

impl Network {
    pub fn open(config: &Config, parser: Parser) -> Result<Self, StartError> {
        let agenda = Agenda::new()?;
        let listeners = Listeners::open(config, agenda.poll.registry())?;
        let lanes = Lanes::start(config.io_threads, parser, agenda.poll.registry())?;
        Ok(Self { listeners, lanes, agenda, sockets: Vec::new(), is_shutting_down: false })
    }

    pub fn adopt(&mut self, client: ClientId, socket: Socket) {
        let socket = Arc::new(socket);
        if self.sockets.len() <= client.index() {
            self.sockets.resize(client.index() + 1, None);
        }
        self.sockets[client.index()] = Some(Arc::clone(&socket));
        self.lanes.order(client, Order::Adopt(client, socket));
    }

    /// Closes the socket of a client that its lane has reported gone.
    pub fn release(&mut self, client: ClientId) {
        self.sockets[client.index()] = None;
    }

    fn move_listeners(&mut self, old: &Config, new: &Config) -> Result<(), ChangeError> {
        if self.listeners.reopen_tcp(new, self.agenda.poll.registry()).is_ok() {
            return Ok(());
        }
        let (name, reason) = if old.port == new.port {
            ("bind", "Failed to bind to specified addresses.")
        } else {
            ("port", "Unable to listen on this port. Check server logs.")
        };
        Err(match self.listeners.reopen_tcp(old, self.agenda.poll.registry()) {
            Ok(()) => ChangeError::failed(name, reason),
            Err(error) => ChangeError::failed(name, format!("{reason} Going back failed too: {error}")),
        })
    }
}

pub fn limits(config: &Config) -> Limits {
    Limits { bulk_bytes_max: config.proto_max_bulk_len, request_bytes_max: config.client_query_buffer_limit }
}

/// Raises the limit on open files to suit `maxclients`, and returns how many clients it allows.
pub fn make_room_for_clients(config: &Config) -> usize {
    let reserved = RESERVED_FILES + FILES_PER_IO_THREAD * (config.io_threads - 1);
    sys::raise_open_files_limit(config.maxclients + reserved).saturating_sub(reserved).min(config.maxclients)
}

impl Host for Network {
    fn now(&self) -> UnixMicros {
        UnixMicros::now()
    }

    fn reconfigure(&mut self, old: &Config, new: &Config) -> Result<(), ChangeError> {
        let clients = make_room_for_clients(new);
        if clients < new.maxclients {
            let reason = format!(
                "The operating system is not able to handle the specified number of clients, try with {clients}"
            );
            return Err(ChangeError::failed("maxclients", reason));
        }
        if (old.port, &old.bind) != (new.port, &new.bind) {
            self.move_listeners(old, new)?;
        }
        if old.jemalloc_bg_thread != new.jemalloc_bg_thread {
            sys::purge_in_background(new.jemalloc_bg_thread);
        }
        self.lanes.order_all(|| Order::SetLimits(limits(new)));
        Ok(())
    }

    fn is_connected(&self, client: ClientId) -> bool {
        self.sockets[client.index()].as_ref().is_some_and(|socket| !sys::has_hung_up(socket))
    }

    fn traffic(&self) -> Traffic {
        self.lanes.traffic()
    }

    fn shut_down(&mut self) {
        self.is_shutting_down = true;
    }

    fn may_fork(&self) -> bool {
        true
    }

    fn is_shutting_down(&self) -> bool {
        self.is_shutting_down
    }

    fn serve_meanwhile(&mut self, guest: &mut dyn Guest) {
        self.turn(guest, Some(Duration::ZERO));
        self.lanes.post_orders();
    }
}
