//! A set of connections that one thread reads and writes.

use std::collections::VecDeque;
use std::sync::Arc;

use mio::Registry;
use mio::event::Event;

use super::connection::{Buffer, Connection, Readable};
use super::endpoint::{Endpoint, Meter};
use super::tls::Session;
use crate::collections::Hasher;
use crate::commands::CommandTable;
use crate::engine::{Batch, ClientId, Departure, Output};
use crate::resp::Limits;

/// Reading stops for the engine once this many requests wait: enough for their cache misses to
/// overlap, and few enough that the first client is not kept waiting for the last.
const REQUESTS_PER_GROUP: usize = 32;
const SPARE_BATCHES_MAX: usize = 2 * REQUESTS_PER_GROUP;

/// From the command thread to a lane.
pub enum Order {
    Adopt(ClientId, Arc<Endpoint>, Option<Box<Session>>),
    Send(ClientId, Output),
    /// The batch has run, and its connection may be read again.
    TakeBack(Box<Batch>),
    SetLimits(Limits),
}

/// From a lane to the command thread.
pub enum Report {
    Requests(Box<Batch>),
    /// The receipt that an order has asked for.
    Delivered(ClientId),
    /// The last report about this client.
    Gone(ClientId, Departure),
}

/// What a lane needs to turn bytes into batches.
#[derive(Clone)]
pub struct Parser {
    pub table: Arc<CommandTable>,
    pub hasher: Hasher,
    pub limits: Limits,
}

pub struct Lane {
    registry: Registry,
    parser: Parser,
    meter: Arc<Meter>,
    /// By client id.
    connections: Vec<Option<Box<Connection>>>,
    /// Each gets one read, then goes to the back if there is more.
    to_read: VecDeque<ClientId>,
    #[expect(clippy::vec_box, reason = "batches are large and change hands often")]
    spare_batches: Vec<Box<Batch>>,
    /// Where TLS connections read to.
    encrypted: Vec<u8>,
    pub reports: Vec<Report>,
}

impl Lane {
    pub fn new(registry: Registry, parser: Parser, meter: Arc<Meter>) -> Self {
        let (connections, to_read, spare_batches, encrypted, reports) = Default::default();
        Self { registry, parser, meter, connections, to_read, spare_batches, encrypted, reports }
    }

    /// How many connections await a read.
    pub fn waiting(&self) -> usize {
        self.to_read.len()
    }

    pub fn notice(&mut self, id: ClientId, event: &Event) {
        let Some(connection) = connection(&mut self.connections, id) else { return };
        connection.readable.notice(event);
        let outcome =
            if event.is_writable() { connection.flush(&self.registry, &self.meter) } else { Ok(()) };
        self.carry_on(id, outcome);
    }

    /// Reads from up to `turns` waiting connections, and returns how many it read from.
    pub fn read_group(&mut self, turns: usize) -> usize {
        let (mut taken, mut requests) = (0, 0);
        while taken < turns && requests < REQUESTS_PER_GROUP {
            taken += 1;
            requests += self.to_read.pop_front().map_or(0, |id| self.read(id));
        }
        taken
    }

    pub fn obey(&mut self, order: Order) {
        match order {
            Order::Adopt(id, endpoint, tls) => self.adopt(id, endpoint, tls),
            Order::Send(id, output) => {
                if let Some(connection) = connection(&mut self.connections, id) {
                    let outcome = connection.send(output, &self.registry, &self.meter);
                    self.carry_on(id, outcome);
                }
            }
            Order::TakeBack(batch) => self.take_back(batch),
            Order::SetLimits(limits) => self.parser.limits = limits,
        }
    }

    fn adopt(&mut self, id: ClientId, endpoint: Arc<Endpoint>, tls: Option<Box<Session>>) {
        if self.connections.len() <= id.index() {
            self.connections.resize_with(id.index() + 1, || None);
        }
        match Connection::new(id, endpoint, tls, &self.registry) {
            Ok(connection) => self.connections[id.index()] = Some(Box::new(connection)),
            Err(_) => self.reports.push(Report::Gone(id, Departure::Closed)),
        }
    }

    /// Reads once, and returns how many requests that has completed.
    fn read(&mut self, id: ClientId) -> usize {
        let Some(connection) = connection(&mut self.connections, id).filter(|it| it.is_queued) else {
            return 0;
        };
        connection.is_queued = false;
        let mut batch = match std::mem::replace(&mut connection.buffer, Buffer::Lent) {
            Buffer::Here(batch) => batch,
            Buffer::None => self.spare_batches.pop().unwrap_or_default(),
            Buffer::Lent => unreachable!("a connection is not queued while its buffer is lent"),
        };
        batch.client = id;
        batch.is_stranger.set(connection.is_stranger);
        let outcome = connection.read(&mut batch, &mut self.encrypted, &self.registry, &self.meter);
        connection.endpoint.show_input(Some(&batch.input));
        if outcome.is_err() {
            self.carry_on(id, outcome);
        } else {
            batch.prepare(self.parser.limits, &self.parser.table, &self.parser.hasher);
        }
        let requests = batch.input.len();
        if batch.has_work() {
            self.reports.push(Report::Requests(batch))
        } else {
            self.take_back(batch)
        }
        requests
    }

    fn take_back(&mut self, mut batch: Box<Batch>) {
        let (id, is_stranger) = (batch.client, batch.is_stranger.get());
        batch.clear();
        let buffer = if batch.input.has_unfinished() {
            Buffer::Here(batch)
        } else {
            if batch.input.is_lean() && self.spare_batches.len() < SPARE_BATCHES_MAX {
                self.spare_batches.push(batch);
            }
            Buffer::None
        };
        if let Some(connection) = connection(&mut self.connections, id) {
            connection.endpoint.show_input(if let Buffer::Here(batch) = &buffer {
                Some(&batch.input)
            } else {
                None
            });
            (connection.buffer, connection.is_stranger) = (buffer, is_stranger);
            self.carry_on(id, Ok(()));
        }
    }

    /// Closes a connection that is over, and queues one that can be read.
    fn carry_on(&mut self, id: ClientId, outcome: Result<(), Departure>) {
        let slot = &mut self.connections[id.index()];
        if slot.as_mut().is_some_and(|connection| connection.take_receipt()) {
            self.reports.push(Report::Delivered(id));
        }
        if let Err(departure) = outcome {
            slot.take().expect("it was just used").close(&self.registry, &self.meter);
            self.reports.push(Report::Gone(id, departure));
        } else if let Some(connection) = slot
            && connection.readable != Readable::No
            && !matches!(connection.buffer, Buffer::Lent)
            && !std::mem::replace(&mut connection.is_queued, true)
        {
            self.to_read.push_back(id);
        }
    }
}

fn connection(connections: &mut [Option<Box<Connection>>], id: ClientId) -> Option<&mut Connection> {
    connections.get_mut(id.index())?.as_deref_mut()
}
