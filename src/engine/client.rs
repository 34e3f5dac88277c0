//! What the engine keeps for each client.

use std::collections::VecDeque;
use std::fmt;
use std::net::SocketAddr;
use std::ops::{Index, IndexMut};

use super::request::OwnedRequest;
use crate::config::{Config, OutputLimit};
use crate::keyspace::DbIndex;
use crate::resp::{ProtocolError, Reply};
use crate::sys::UnixMillis;

/// A client's place in the table. It is used again once the host has reported the client gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(pub u32);

impl ClientId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Peer {
    Tcp(SocketAddr),
    Unix,
}

impl Peer {
    pub fn is_local(self) -> bool {
        match self {
            Self::Tcp(address) => address.ip().to_canonical().is_loopback(),
            Self::Unix => true,
        }
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(formatter),
            Self::Unix => formatter.write_str("the Unix socket"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    /// New requests join the backlog: the client is blocked, or its backlog is yet to run.
    Waiting,
    /// New requests are ignored.
    Ending(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    AfterReplies,
    AtOnce,
}

/// What a client has said about itself.
#[derive(Debug, Default)]
pub struct Labels {
    pub name: Box<[u8]>,
    pub library_name: Box<[u8]>,
    pub library_version: Box<[u8]>,
}

pub struct Client {
    /// As `CLIENT ID` gives it: never used twice.
    pub serial: u64,
    pub peer: Peer,
    pub labels: Labels,
    pub db: DbIndex,
    pub last_active: UnixMillis,
    pub(super) state: State,
    pub(super) backlog: Backlog,
    /// While the client's own requests run, this holds only what others send it meanwhile.
    reply: Reply,
    /// The size of its last replies, which the next ones tend to have too.
    reply_bytes_hint: u32,
    awaits_delivery: bool,
}

/// What arrived while a client was blocked.
#[derive(Default)]
pub(super) struct Backlog {
    pub items: VecDeque<Result<OwnedRequest, ProtocolError>>,
    pub bytes: usize,
}

/// What the host is to do on one connection.
#[derive(Debug)]
pub struct Output {
    pub reply: Reply,
    /// How much may stay unsent before the client is cut off.
    pub limit: OutputLimit,
    pub ending: Option<Ending>,
}

#[derive(Default)]
pub struct Clients {
    slots: Vec<Option<Box<Client>>>,
    vacant: Vec<ClientId>,
    last_serial: u64,
    awaiting_delivery: Vec<ClientId>,
}

impl Clients {
    const REPLY_BYTES_HINT_MAX: usize = 256 * 1024;

    pub fn count(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (ClientId, &Client)> {
        (0..).map(ClientId).zip(&self.slots).filter_map(|(id, slot)| Some((id, slot.as_deref()?)))
    }

    /// Has the host close the connection. The client stays in the table until it has.
    pub fn end(&mut self, id: ClientId, ending: Ending) {
        self[id].state = State::Ending(ending);
        self.schedule_delivery(id);
    }

    /// Where to write to a client other than the one whose command is running.
    pub fn reply_to(&mut self, id: ClientId) -> &mut Reply {
        self.schedule_delivery(id);
        &mut self[id].reply
    }

    pub(super) fn add(&mut self, peer: Peer, now: UnixMillis) -> ClientId {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            ClientId(self.slots.len() as u32 - 1)
        });
        self.last_serial += 1;
        self.slots[id.index()] = Some(Box::new(Client {
            serial: self.last_serial,
            peer,
            labels: Labels::default(),
            db: DbIndex::default(),
            last_active: now,
            state: State::Ready,
            backlog: Backlog::default(),
            reply: Reply::default(),
            reply_bytes_hint: 0,
            awaits_delivery: false,
        }));
        id
    }

    pub(super) fn remove(&mut self, id: ClientId) {
        if self[id].awaits_delivery {
            self.awaiting_delivery.retain(|&other| other != id);
        }
        self.slots[id.index()] = None;
        self.vacant.push(id);
    }

    /// Takes a client's reply out of the table, so that a command can borrow both.
    #[inline]
    pub(super) fn lend_reply(&mut self, id: ClientId) -> Reply {
        let client = &mut self[id];
        let mut reply = client.reply.take();
        if reply.is_empty() {
            reply.reserve(client.reply_bytes_hint as usize + 64);
        }
        reply
    }

    /// Adds to a lent reply what has been sent to its client meanwhile.
    pub(super) fn catch_up(&mut self, id: ClientId, lent: &mut Reply) {
        if !self[id].reply.is_empty() {
            lent.append(self[id].reply.take());
        }
    }

    #[inline]
    pub(super) fn return_reply(&mut self, id: ClientId, mut lent: Reply) {
        self.catch_up(id, &mut lent);
        if lent.is_empty() {
            // A client that has nothing to send holds no buffer.
            self[id].reply.protocol = lent.protocol;
        } else {
            self[id].reply_bytes_hint = lent.copied_len().min(Self::REPLY_BYTES_HINT_MAX) as u32;
            *self.reply_to(id) = lent;
        }
    }

    pub(super) fn drain_output(&mut self, config: &Config, mut deliver: impl FnMut(ClientId, Output)) {
        for id in self.awaiting_delivery.drain(..) {
            let client = self.slots[id.index()].as_mut().expect("a removed client awaits nothing");
            client.awaits_delivery = false;
            let ending = if let State::Ending(ending) = client.state { Some(ending) } else { None };
            let limit = config.client_output_buffer_limit.normal;
            deliver(id, Output { reply: client.reply.take(), limit, ending });
        }
    }

    #[inline]
    fn schedule_delivery(&mut self, id: ClientId) {
        if !std::mem::replace(&mut self[id].awaits_delivery, true) {
            self.awaiting_delivery.push(id);
        }
    }
}

impl Index<ClientId> for Clients {
    type Output = Client;

    #[inline]
    fn index(&self, id: ClientId) -> &Client {
        self.slots[id.index()].as_deref().expect("a connected client")
    }
}

impl IndexMut<ClientId> for Clients {
    #[inline]
    fn index_mut(&mut self, id: ClientId) -> &mut Client {
        self.slots[id.index()].as_deref_mut().expect("a connected client")
    }
}
