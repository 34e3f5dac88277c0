//! What the engine keeps for each client.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use super::acl::User;
use super::backlog::Backlog;
use super::command::CommandId;
use super::{Pipelines, Position, Transaction};
use crate::keyspace::DbIndex;
use crate::resp::{Protocol, Reply};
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
        const REPLICA = 1 << 7;
        /// Its commands are the write stream of this server's primary.
        const PRIMARY = 1 << 8;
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
    pub(super) reply: Reply,
    /// The size of its last replies, which the next ones tend to have too.
    pub(super) reply_bytes_hint: u32,
    pub(super) awaits_delivery: bool,
    pub(super) is_held: bool,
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
    pub(super) fn new(serial: Serial, peer: Peer, now: UnixMillis) -> Self {
        Self {
            serial,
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
        }
    }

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
    pub(super) fn reserve_reply(&mut self) {
        if self.reply.is_empty() {
            self.reply.reserve(self.reply_bytes_hint as usize + 64);
        }
    }
}
