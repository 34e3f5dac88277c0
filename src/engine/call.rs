//! What a command's handler is given.

use std::cell::Cell;

use super::blocking::{Awaited, Wait};
use super::command::{CommandTable, Listed};
use super::request::OwnedRequest;
use super::{Client, ClientId, Context, Core, Error, Host};
use crate::collections::{Key, KeyHash, Sds};
use crate::keyspace::{DbIndex, Keyspace};
use crate::resp::{LARGE_BYTES_MIN, Protocol, Reply};
use crate::sys::UnixMillis;
use crate::value::string::Source;

/// One command being run. Its fields can be borrowed side by side: a handler reads a value from
/// `db` while it writes to `reply`.
pub struct Call<'a, S: 'static> {
    /// The command's name and its arguments, as many as its arity allows.
    pub args: &'a [&'a [u8]],
    /// The keyspace, with the client's database selected.
    pub db: &'a mut Keyspace,
    pub reply: &'a mut Reply,
    pub core: &'a mut Core,
    pub services: &'a mut S,
    pub host: &'a mut dyn Host,
    pub table: &'a CommandTable<S>,
    pub command: &'a Listed<S>,
    pub client: ClientId,
    pub(super) hashes: &'a [Cell<KeyHash>],
    pub(super) large: &'a [Sds],
    pub(super) wait: Option<Box<Wait>>,
}

/// A request's arguments as keys and members, with the hashes that looking ahead has computed.
#[derive(Clone, Copy)]
pub struct KeyArgs<'a> {
    args: &'a [&'a [u8]],
    hashes: &'a [Cell<KeyHash>],
}

impl<'a> KeyArgs<'a> {
    #[inline(always)]
    pub fn get(self, index: usize) -> Key<'a> {
        Key::with_hash(self.args[index], self.hashes.get(index).map_or(KeyHash::UNKNOWN, Cell::get))
    }
}

impl<'a, S> Call<'a, S> {
    /// Passes on a request that means nothing to the log.
    #[inline]
    pub fn repeat_to_replicas(&mut self) {
        let declared = self.table.as_declared(self.args);
        self.core.stream.repeat_to_replicas(declared.as_deref().unwrap_or(self.args));
    }

    /// Puts the request into the write stream even if it changes no key.
    pub fn record_as_sent(&mut self) {
        let declared = self.table.as_declared(self.args);
        self.core.stream.rewrite(|command| command.args(declared.as_deref().unwrap_or(self.args)));
    }

    /// The argument at `index`, as a key or a member.
    #[inline(always)]
    pub fn key(&self, index: usize) -> Key<'a> {
        self.key_args().get(index)
    }

    /// The arguments from `first` on, as keys or members.
    #[inline(always)]
    pub fn keys_from(&self, first: usize) -> impl ExactSizeIterator<Item = Key<'a>> + Clone + use<'a, S> {
        let args = self.key_args();
        (first..self.args.len()).map(move |index| args.get(index))
    }

    /// For reaching keys by index while `db` is borrowed.
    #[inline(always)]
    pub fn key_args(&self) -> KeyArgs<'a> {
        KeyArgs { args: self.args, hashes: self.hashes }
    }

    /// The argument at `index`, as a string to be stored.
    #[inline(always)]
    pub fn string(&self, index: usize) -> Source<'a> {
        let bytes = self.args[index];
        let candidates = if bytes.len() < LARGE_BYTES_MIN { &[] } else { self.large };
        let shared = candidates.iter().find(|large| std::ptr::eq::<[u8]>(&***large, bytes));
        shared.map_or(Source::Borrowed(bytes), Source::Shared)
    }

    pub fn client(&mut self) -> &mut Client {
        &mut self.core.clients[self.client]
    }

    pub fn select(&mut self, index: DbIndex) {
        self.db.select(index);
        self.client().db = index;
    }

    pub fn set_protocol(&mut self, protocol: Protocol) {
        self.reply.protocol = protocol;
        self.client().set_protocol(protocol);
    }

    /// Call it after changing what the client watches, tracks or subscribes to, or the settings.
    pub fn update_listeners(&mut self) {
        let client = self.client;
        self.nested().0.update_listeners(client);
    }

    /// For a count of arguments that the arity allows but the command does not.
    pub fn arity_error(&self) -> Error {
        Error::arity(&self.command.full_name)
    }

    /// Leaves the request unanswered. It runs again whenever one of the awaited keys changes, until
    /// it does not block or its time is up.
    pub fn block(&mut self, awaited: Awaited) {
        self.block_as(awaited, self.args);
    }

    /// As `block`, for a request that would not mean the same later. `args` runs in its place.
    pub fn block_as(&mut self, awaited: Awaited, args: &[&[u8]]) {
        let request = OwnedRequest::new(args, Some(self.command.id));
        self.wait = Some(Box::new(Wait::new(awaited, self.db.selected(), request)));
    }

    /// After blocking with [`Wake::Always`](super::Wake::Always): also runs the request again at a later time.
    pub fn retry_at(&mut self, time: UnixMillis) {
        self.wait.as_mut().expect("the request has blocked").retry = time;
    }

    /// The engine, for running other commands from within this one, and this one's reply.
    pub fn nested(&mut self) -> (Context<'_, S>, &mut Reply) {
        let Self { db, core, services, host, table, reply, .. } = self;
        (Context { db, core, services, host: *host, table }, reply)
    }
}
