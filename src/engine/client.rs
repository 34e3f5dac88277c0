//! What the engine keeps for each client.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::net::SocketAddr;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::acl::User;
use super::command::CommandId;
use super::request::OwnedRequest;
use super::{Pipelines, Position, Transaction, strangers};
use crate::config::{Config, OutputLimit};
use crate::keyspace::DbIndex;
use crate::resp::{Protocol, ProtocolError, Reply};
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

/// A client's number as `CLIENT ID` gives it, which is never used twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Serial(pub u64);

bitflags::bitflags! {
    /// States of a client in which its requests must be screened.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Modes: u32 {
        const IN_TRANSACTION = 1;
        const SUBSCRIBED = 1 << 1;
        const TRACKED = 1 << 2;
        const MUTED = 1 << 3;
        /// It has not logged in, and had to when it connected.
        const ANONYMOUS = 1 << 4;
        /// Its user may not do everything.
        const RESTRICTED = 1 << 5;
        const MONITORING = 1 << 6;
        /// It is fed the write stream.
        const REPLICA = 1 << 8;
        /// Its commands are the write stream of this server's primary.
        const PRIMARY = 1 << 9;
    }

    /// What a client has asked to be spared.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Habits: u8 {
        /// `maxmemory-clients` does not close its connection.
        const NO_EVICT = 1;
        /// Its commands do not count as uses of their keys.
        const NO_TOUCH = 1 << 1;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplyMode {
    On,
    Off,
    SkipNext,
}

#[derive(Clone, Copy, Debug)]
pub enum Peer {
    Tcp(SocketAddr),
    Unix,
    /// The server itself, replaying commands.
    Internal,
}

impl Peer {
    pub fn is_local(self) -> bool {
        match self {
            Self::Tcp(address) => address.ip().to_canonical().is_loopback(),
            Self::Unix | Self::Internal => true,
        }
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(formatter),
            Self::Internal => formatter.write_str("the server"),
            Self::Unix => formatter.write_str("the Unix socket"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    /// New requests join the backlog: the client is blocked, or its backlog is yet to run.
    Waiting,
    /// Its backlog is running. What arrives during a long command there must not overtake it.
    CatchingUp,
    /// New requests are ignored.
    Ending(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    AfterReplies,
    /// It gets what its socket takes now, since it may never read the rest.
    AfterOneWrite,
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
    pub serial: Serial,
    pub peer: Peer,
    pub labels: Labels,
    pub db: DbIndex,
    pub connected_at: UnixMillis,
    pub last_active: UnixMillis,
    pub last_command: Option<CommandId>,
    /// How far the write stream must be kept for its writes to be.
    pub last_write: Position,
    /// When the wait that it is in for that ends.
    pub waits_until: Option<UnixMillis>,
    pub habits: Habits,
    pub commands_run: u64,
    pub pipelines: Pipelines,
    pub(super) traffic_at_last_round: u64,
    pub(super) modes: Modes,
    /// `None` for the server itself, and for its primary, whom no rule binds.
    user: Option<Arc<User>>,
    transaction: Option<Box<Transaction>>,
    reply_mode: ReplyMode,
    pub(super) state: State,
    pub(super) backlog: Backlog,
    /// While the client's own requests run, this holds only what others send it meanwhile.
    reply: Reply,
    /// The size of its last replies, which the next ones tend to have too.
    reply_bytes_hint: u32,
    awaits_delivery: bool,
    is_held: bool,
    pub(super) receipt: Receipt,
}

/// Word from the host that all of a client's output has left. It paces what is sent in bulk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Receipt {
    None,
    Wanted,
    Awaited,
}

impl Client {
    pub fn modes(&self) -> Modes {
        self.modes
    }

    pub fn user(&self) -> Option<&Arc<User>> {
        self.user.as_ref()
    }

    /// Its user, unless that may do everything.
    #[inline]
    pub fn restrictions(&self) -> Option<&User> {
        self.modes.contains(Modes::RESTRICTED).then_some(self.user.as_deref())?
    }

    /// `None` frees it of all rules, logging in included.
    pub fn set_user(&mut self, user: Option<Arc<User>>) {
        self.modes.set(Modes::RESTRICTED, user.as_deref().is_some_and(User::is_restricted));
        self.modes.set(Modes::ANONYMOUS, user.is_some() && self.modes.contains(Modes::ANONYMOUS));
        self.user = user;
    }

    pub fn is_internal(&self) -> bool {
        matches!(self.peer, Peer::Internal)
    }

    /// Whether its connection closes in this turn, whatever it does.
    pub fn is_as_good_as_gone(&self) -> bool {
        matches!(self.state, State::Ending(Ending::AfterOneWrite | Ending::AtOnce))
    }

    /// What is yet to be handed to the host.
    pub(super) fn pending_reply(&self) -> &Reply {
        &self.reply
    }

    pub(super) fn last_replies_bytes(&self) -> u32 {
        self.reply_bytes_hint
    }

    pub fn is_waiting(&self) -> bool {
        self.state == State::Waiting
    }

    pub fn is_ending(&self) -> bool {
        matches!(self.state, State::Ending(_))
    }

    pub fn awaits_receipt(&self) -> bool {
        self.receipt != Receipt::None
    }

    pub fn speaks_resp3(&self) -> bool {
        self.reply.is_resp3()
    }

    #[inline]
    pub fn transaction(&self) -> Option<&Transaction> {
        self.transaction.as_deref()
    }

    pub fn begin_transaction(&mut self) {
        self.transaction = Some(Box::default());
        self.modes.insert(Modes::IN_TRANSACTION);
    }

    pub fn take_transaction(&mut self) -> Option<Box<Transaction>> {
        self.modes.remove(Modes::IN_TRANSACTION);
        self.transaction.take()
    }

    #[inline]
    pub fn reply_mode(&self) -> ReplyMode {
        self.reply_mode
    }

    pub fn set_reply_mode(&mut self, mode: ReplyMode) {
        self.reply_mode = mode;
        self.modes.set(Modes::MUTED, mode != ReplyMode::On);
    }

    #[inline]
    pub(super) fn transaction_mut(&mut self) -> Option<&mut Transaction> {
        self.transaction.as_deref_mut()
    }

    pub(super) fn set_protocol(&mut self, protocol: Protocol) {
        self.reply.protocol = protocol;
    }

    #[inline]
    fn reserve_reply(&mut self) {
        if self.reply.is_empty() {
            self.reply.reserve(self.reply_bytes_hint as usize + 64);
        }
    }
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
    /// Nothing may leave until a later output says otherwise. It counts against the limit all the same.
    pub is_held: bool,
    /// The host is to call [`Guest::confirm_delivery`](super::Guest::confirm_delivery) once all has left.
    pub wants_receipt: bool,
}

#[derive(Default)]
pub struct Clients {
    slots: Vec<Option<Box<Client>>>,
    vacant: Vec<ClientId>,
    by_serial: HashMap<Serial, ClientId>,
    last_serial: Serial,
    awaiting_delivery: Vec<ClientId>,
    /// Their replies stay until the writes that they acknowledge are in the log.
    held: Vec<ClientId>,
    holds_next_delivery: bool,
    internal_count: usize,
    /// Clients that wait no longer, and whose backlogs are yet to run.
    resumed: VecDeque<ClientId>,
}

impl Clients {
    const REPLY_BYTES_HINT_MAX: usize = 256 * 1024;

    pub fn count(&self) -> usize {
        self.slots.len() - self.vacant.len() - self.internal_count
    }

    pub fn iter(&self) -> impl Iterator<Item = (ClientId, &Client)> {
        (0..)
            .map(ClientId)
            .zip(&self.slots)
            .filter_map(|(id, slot)| Some((id, slot.as_deref().filter(|client| !client.is_internal())?)))
    }

    pub fn with_serial(&self, serial: Serial) -> Option<ClientId> {
        self.by_serial.get(&serial).copied()
    }

    /// Has the host close the connection. The client stays in the table until it has.
    pub fn end(&mut self, id: ClientId, ending: Ending) {
        (self[id].state, self[id].backlog) = (State::Ending(ending), Backlog::default());
        self.schedule_delivery(id);
    }

    /// Where to write to any client. If its own command is running, this follows that one's reply.
    #[inline]
    pub fn reply_to(&mut self, id: ClientId) -> &mut Reply {
        self.schedule_delivery(id);
        let client = &mut self[id];
        client.reserve_reply();
        &mut client.reply
    }

    /// Asks the host to say when all that the client has been sent so far has left.
    pub fn ask_for_receipt(&mut self, id: ClientId) {
        self[id].receipt = Receipt::Wanted;
        self.schedule_delivery(id);
    }

    /// Whether a client whose reply is lent has been sent something meanwhile.
    #[inline]
    pub(super) fn has_mail(&self, id: ClientId) -> bool {
        !self[id].reply.is_empty()
    }

    /// Keeps back the replies that are about to be sent, and all that those clients get after them.
    pub fn hold_replies(&mut self) {
        self.holds_next_delivery = true;
    }

    pub fn release_replies(&mut self) {
        self.holds_next_delivery = false;
        for id in std::mem::take(&mut self.held) {
            self[id].is_held = false;
            self.schedule_delivery(id);
        }
    }

    pub(super) fn resume(&mut self, id: ClientId) {
        self.resumed.push_back(id);
    }

    pub(super) fn has_resumed(&self) -> bool {
        !self.resumed.is_empty()
    }

    #[inline]
    pub(super) fn next_resumed(&mut self) -> Option<ClientId> {
        self.resumed.pop_front()
    }

    pub(super) fn add(&mut self, peer: Peer, now: UnixMillis) -> ClientId {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            ClientId(self.slots.len() as u32 - 1)
        });
        self.internal_count += usize::from(matches!(peer, Peer::Internal));
        self.last_serial.0 += 1;
        self.by_serial.insert(self.last_serial, id);
        self.slots[id.index()] = Some(Box::new(Client {
            serial: self.last_serial,
            peer,
            labels: Labels::default(),
            db: DbIndex::default(),
            connected_at: now,
            last_active: now,
            last_command: None,
            last_write: Position::default(),
            waits_until: None,
            habits: Habits::empty(),
            commands_run: 0,
            pipelines: Pipelines::default(),
            traffic_at_last_round: 0,
            modes: Modes::empty(),
            user: None,
            transaction: None,
            reply_mode: ReplyMode::On,
            state: State::Ready,
            backlog: Backlog::default(),
            reply: Reply::default(),
            reply_bytes_hint: 0,
            awaits_delivery: false,
            is_held: false,
            receipt: Receipt::None,
        }));
        id
    }

    pub(super) fn remove(&mut self, id: ClientId) {
        if self[id].awaits_delivery {
            self.awaiting_delivery.retain(|&other| other != id);
        }
        self.held.retain(|&other| other != id);
        self.resumed.retain(|&other| other != id);
        let client = self.slots[id.index()].take().expect("a connected client");
        self.by_serial.remove(&client.serial);
        self.internal_count -= usize::from(client.is_internal());
        self.vacant.push(id);
    }

    /// Takes a client's reply out of the table, so that a command can borrow both.
    #[inline]
    pub(super) fn lend_reply(&mut self, id: ClientId) -> Reply {
        let client = &mut self[id];
        client.reserve_reply();
        client.reply.take()
    }

    /// Adds to a lent reply what has been sent to its client meanwhile.
    pub(super) fn catch_up(&mut self, id: ClientId, lent: &mut Reply) {
        if self.has_mail(id) {
            lent.append(&self[id].reply.take());
        }
    }

    #[inline]
    pub(super) fn return_reply(&mut self, id: ClientId, mut lent: Reply) {
        self.catch_up(id, &mut lent);
        // A client that has nothing to send holds no buffer.
        if !lent.is_empty() {
            self[id].reply = lent;
            self.schedule_delivery(id);
        }
    }

    pub(super) fn drain_output(
        &mut self,
        config: &Config,
        default_user: &User,
        deliver: &mut dyn FnMut(ClientId, Output),
    ) {
        let holds = std::mem::take(&mut self.holds_next_delivery);
        for id in self.awaiting_delivery.drain(..) {
            let client = self.slots[id.index()].as_mut().expect("a removed client awaits nothing");
            client.awaits_delivery = false;
            if holds && !std::mem::replace(&mut client.is_held, true) {
                self.held.push(id);
            }
            let ending = if let State::Ending(ending) = client.state { Some(ending) } else { None };
            let limits = &config.client_output_buffer_limit;
            let limit = match client.modes {
                // What a replica lags by is in the backlog, and is limited there.
                modes if modes.contains(Modes::REPLICA) => OutputLimit { hard: 0, soft: 0, soft_seconds: 0 },
                modes if modes.contains(Modes::ANONYMOUS) && !default_user.is_open() => {
                    strangers::OUTPUT_LIMIT
                }
                modes if modes.contains(Modes::SUBSCRIBED) => limits.pubsub,
                _ => limits.normal,
            };
            let wants_receipt = client.receipt == Receipt::Wanted;
            if wants_receipt {
                client.receipt = Receipt::Awaited;
            }
            client.reply_bytes_hint = client.reply.copied_len().min(Self::REPLY_BYTES_HINT_MAX) as u32;
            let (reply, is_held) = (client.reply.take(), client.is_held);
            deliver(id, Output { reply, limit, ending, is_held, wants_receipt });
        }
    }

    #[inline]
    pub(super) fn schedule_delivery(&mut self, id: ClientId) {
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
