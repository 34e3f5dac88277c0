//! One request, borrowed from where it was read or kept for later.

use std::cell::Cell;

use super::command::{CommandId, CommandTable};
use crate::collections::{KeyHash, Sds};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Never empty.
    pub args: &'a [&'a [u8]],
    /// `None` if the name is unknown.
    pub command: Option<CommandId>,
    /// The hashes that looking ahead has computed, for as many of `args` as there are here.
    pub(super) hashes: &'a [Cell<KeyHash>],
    /// Allocations that some of `args` may be the whole of.
    pub(super) large: &'a [Sds],
}

impl<'a> Request<'a> {
    /// A request that did not come from a connection.
    pub fn new<S>(args: &'a [&'a [u8]], table: &CommandTable<S>) -> Self {
        Self { args, command: table.lookup_args(args).map(|listed| listed.id), hashes: &[], large: &[] }
    }

    /// A request from a write stream, which `rename-command` does not hold back.
    pub fn replayed<S>(args: &'a [&'a [u8]], table: &CommandTable<S>) -> Self {
        Self { args, command: table.lookup_replayed(args).map(|listed| listed.id), hashes: &[], large: &[] }
    }
}

/// A request that outlives its connection's buffer.
#[derive(Debug)]
pub struct OwnedRequest {
    bytes: Box<[u8]>,
    lens: Box<[u32]>,
    pub command: Option<CommandId>,
}

impl OwnedRequest {
    pub fn new(args: &[&[u8]], command: Option<CommandId>) -> Self {
        Self { bytes: args.concat().into(), lens: args.iter().map(|arg| arg.len() as u32).collect(), command }
    }

    /// The memory that it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.bytes.len() + size_of_val(&*self.lens)
    }

    pub fn lend<R>(&self, borrower: impl FnOnce(Request) -> R) -> R {
        let mut rest = &*self.bytes;
        let args: Vec<&[u8]> = self.lens.iter().filter_map(|&len| rest.split_off(..len as usize)).collect();
        borrower(Request { args: &args, command: self.command, hashes: &[], large: &[] })
    }
}
