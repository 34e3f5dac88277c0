//! The command thread's end of all sockets, which is also what the engine sees of its host.

use std::sync::Arc;

use mio::Registry;
use socket2::Socket;

use super::StartError;
use super::connection::Meter;
use super::io_thread::{IoThread, Mailbox};
use super::lane::{Lane, Order, Parser, Report};
use super::listeners::Listeners;
use crate::config::{ChangeError, Config};
use crate::engine::{ClientId, Host, Traffic};
use crate::resp::Limits;
use crate::sys::{self, UnixMicros};

/// Descriptors that are kept back from clients, for listeners, polls and files.
const RESERVED_FILES: usize = 32;
/// A poll, its registry and its waker.
const FILES_PER_IO_THREAD: usize = 3;

enum Lanes {
    Local(Box<Lane>),
    Threads(Vec<IoThread>),
}

pub struct Network {
    pub listeners: Listeners,
    pub is_shutting_down: bool,
    registry: Registry,
    lanes: Lanes,
    mailbox: Arc<Mailbox<Report>>,
    meters: Vec<Arc<Meter>>,
    /// By client id.
    sockets: Vec<Option<Arc<Socket>>>,
}

impl Network {
    pub fn open(config: &Config, registry: &Registry, parser: Parser) -> Result<Self, StartError> {
        let listeners = Listeners::open(config, registry)?;
        let mailbox = Mailbox::new(registry)?;
        // As in Redis, `io-threads` counts the command thread.
        let meters: Vec<Arc<Meter>> = (1..config.io_threads.max(2)).map(|_| Arc::default()).collect();
        let lanes = if config.io_threads == 1 {
            Lanes::Local(Box::new(Lane::new(registry.try_clone()?, parser, Arc::clone(&meters[0]))))
        } else {
            let spawn = |(number, meter)| {
                IoThread::spawn(number, parser.clone(), Arc::clone(meter), Arc::clone(&mailbox))
            };
            Lanes::Threads((1..).zip(&meters).map(spawn).collect::<Result<_, _>>()?)
        };
        let registry = registry.try_clone()?;
        Ok(Self { listeners, is_shutting_down: false, registry, lanes, mailbox, meters, sockets: Vec::new() })
    }

    /// The lane that the command thread drives itself, if there are no I/O threads.
    #[inline]
    pub fn local_lane(&mut self) -> Option<&mut Lane> {
        match &mut self.lanes {
            Lanes::Local(lane) => Some(lane),
            Lanes::Threads(_) => None,
        }
    }

    pub fn adopt(&mut self, client: ClientId, socket: Socket) {
        let socket = Arc::new(socket);
        if self.sockets.len() <= client.index() {
            self.sockets.resize(client.index() + 1, None);
        }
        self.sockets[client.index()] = Some(Arc::clone(&socket));
        self.order(client, Order::Adopt(client, socket));
    }

    /// Closes the socket of a client that its lane has reported gone.
    pub fn release(&mut self, client: ClientId) {
        self.sockets[client.index()] = None;
    }

    /// Gives an order to the lane of `client`. An I/O thread gets it with the next `post_orders`.
    #[inline]
    pub fn order(&mut self, client: ClientId, order: Order) {
        match &mut self.lanes {
            Lanes::Local(lane) => lane.obey(order),
            Lanes::Threads(threads) => {
                let count = threads.len();
                threads[client.index() % count].orders.push(order);
            }
        }
    }

    #[inline]
    pub fn post_orders(&mut self) {
        if let Lanes::Threads(threads) = &mut self.lanes {
            threads.iter_mut().for_each(IoThread::post_orders);
        }
    }

    #[inline]
    pub fn collect_reports(&mut self, reports: &mut Vec<Report>) {
        match &mut self.lanes {
            Lanes::Local(lane) => reports.append(&mut lane.reports),
            Lanes::Threads(_) => {
                assert!(!self.mailbox.is_closed(), "an I/O thread has panicked");
                self.mailbox.collect(reports);
            }
        }
    }

    fn move_listeners(&mut self, old: &Config, new: &Config) -> Result<(), ChangeError> {
        if self.listeners.reopen_tcp(new, &self.registry).is_ok() {
            return Ok(());
        }
        let (name, reason) = if old.port == new.port {
            ("bind", "Failed to bind to specified addresses.")
        } else {
            ("port", "Unable to listen on this port. Check server logs.")
        };
        Err(match self.listeners.reopen_tcp(old, &self.registry) {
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
        for lane in 0..self.meters.len() {
            self.order(ClientId(lane as u32), Order::SetLimits(limits(new)));
        }
        Ok(())
    }

    fn is_connected(&self, client: ClientId) -> bool {
        self.sockets[client.index()].as_ref().is_some_and(|socket| !sys::has_hung_up(socket))
    }

    fn traffic(&self) -> Traffic {
        self.meters.iter().fold(Traffic::default(), |total, meter| meter.add_to(total))
    }

    fn shut_down(&mut self) {
        self.is_shutting_down = true;
    }
}
