//! The requests from one read of one connection, made ready to run.
//!
//! Everything here can be done on an I/O thread: it needs neither the keys nor the client's state.

use std::cell::Cell;

use super::command::{CommandId, CommandTable};
use super::{ClientId, strangers};
use crate::collections::{Hasher, KeyHash};
use crate::resp::{Input, Limits, ProtocolError};

#[derive(Default)]
pub struct Batch {
    pub client: ClientId,
    pub input: Input,
    /// Whether the client may still have to log in. The engine sees every read of such a one.
    pub is_stranger: Cell<bool>,
    /// The name in the certificate that the client has just shown.
    pub certified_name: Option<Box<[u8]>>,
    /// What follows the last request, if that is malformed.
    pub(super) failure: Option<ProtocolError>,
    /// One for each request.
    pub(super) commands: Vec<Option<CommandId>>,
    /// One for each argument.
    pub(super) hashes: Vec<Cell<KeyHash>>,
    /// Whether any command names members of a collection.
    pub(super) names_members: bool,
}

impl Batch {
    /// Parses what has been read, finds each command and hashes its keys.
    pub fn prepare<S>(&mut self, limits: Limits, table: &CommandTable<S>, hasher: &Hasher) {
        self.failure = self.input.parse(limits).err();
        self.hashes.resize(self.input.args().len(), Cell::new(KeyHash::UNKNOWN));
        let (input, hashes) = (&self.input, &self.hashes);
        self.commands.extend((0..input.len()).map(|index| {
            let args = input.request(index);
            let second = || (args.len() > 1).then(|| input.arg(args.start + 1));
            let listed = table.lookup(input.arg(args.start), second)?;
            if let Some(keys) = listed.fixed_keys {
                keys.for_each(args, |index| hashes[index].set(hasher.hash(input.arg(index))));
            }
            self.names_members |= listed.command.members.is_some();
            Some(listed.id)
        }));
    }

    /// After `prepare`, for a primary's stream, which `rename-command` does not hold back.
    pub fn undo_renames<S>(&mut self, table: &CommandTable<S>) {
        for (index, command) in self.commands.iter_mut().enumerate().filter(|_| table.has_renames()) {
            let args: Vec<_> = self.input.request(index).take(2).map(|arg| self.input.arg(arg)).collect();
            *command = table.lookup_replayed(&args).map(|listed| listed.id);
        }
    }

    pub fn failure(&self) -> Option<ProtocolError> {
        self.failure
    }

    /// Whether the engine has anything to do with it.
    pub fn has_work(&self) -> bool {
        !self.input.is_empty()
            || self.failure.is_some()
            || self.is_stranger.get()
            || self.certified_name.is_some()
    }

    /// Forgets the requests that have run, and keeps the start of the next.
    pub fn clear(&mut self) {
        // What follows malformed input is read only to see the connection close.
        let is_too_long =
            || self.is_stranger.get() && strangers::check_unfinished(self.input.unfinished()).is_err();
        if self.failure.is_some() || is_too_long() {
            self.input = Input::default();
        }
        self.input.discard_finished();
        self.commands.clear();
        self.hashes.clear();
        (self.names_members, self.failure, self.certified_name) = (false, None, None);
        if self.is_stranger.get() && self.input.has_unfinished() {
            self.input.shrink_to_fit();
            (self.commands, self.hashes) = Default::default();
        }
    }
}
