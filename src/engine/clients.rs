//! The table of clients, and the way of their replies to the host.

use std::collections::{HashMap, VecDeque};
use std::ops::{Index, IndexMut};

use super::acl::User;
use super::backlog::Backlog;
use super::client::{Receipt, State};
use super::{Client, ClientId, Ending, Modes, Peer, Serial, strangers};
use crate::config::{Config, OutputLimit};
use crate::resp::Reply;
use crate::sys::UnixMillis;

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
        self.slots[id.index()] = Some(Box::new(Client::new(self.last_serial, peer, now)));
        id
    }

    pub(super) fn remove(&mut self, id: ClientId) {
        if self[id].awaits_delivery {
            self.awaiting_delivery.retain(|&other| other != id);
        }
        if self[id].is_held {
            self.held.retain(|&other| other != id);
        }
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
            let limit = output_limit(client.modes, config, default_user);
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

#[inline]
fn output_limit(modes: Modes, config: &Config, default_user: &User) -> OutputLimit {
    if modes.contains(Modes::REPLICA) {
        // What a replica lags by is in the backlog, and is limited there.
        OutputLimit { hard: 0, soft: 0, soft_seconds: 0 }
    } else if modes.contains(Modes::ANONYMOUS) && !default_user.is_open() {
        strangers::OUTPUT_LIMIT
    } else if modes.contains(Modes::SUBSCRIBED) {
        config.client_output_buffer_limit.pubsub
    } else {
        config.client_output_buffer_limit.normal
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
