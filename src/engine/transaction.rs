//! The requests between `MULTI` and `EXEC`.

use std::cell::Cell;

use super::Request;
use super::command::{CommandId, Flag, Set};
use crate::collections::KeyHash;
use crate::resp::encoded_len;

/// All requests share a few buffers, so that queueing one allocates nothing.
#[derive(Debug)]
pub struct Transaction {
    bytes: Vec<u8>,
    /// One for each argument.
    lens: Vec<u32>,
    hashes: Vec<Cell<KeyHash>>,
    /// Each with its number of arguments.
    commands: Vec<(Option<CommandId>, u32)>,
    /// What its commands are, taken together.
    flags: Set<Flag>,
    /// A request was refused, so `EXEC` will be.
    pub is_doomed: bool,
}

impl Default for Transaction {
    fn default() -> Self {
        const USUAL_ARGS: usize = 32;
        Self {
            bytes: Vec::with_capacity(16 * USUAL_ARGS),
            lens: Vec::with_capacity(USUAL_ARGS),
            hashes: Vec::with_capacity(USUAL_ARGS),
            commands: Vec::with_capacity(USUAL_ARGS / 4),
            flags: Flag::PERMISSIONS,
            is_doomed: false,
        }
    }
}

impl Transaction {
    pub fn request_count(&self) -> usize {
        self.commands.len()
    }

    /// The memory that its requests take.
    pub fn size(&self) -> usize {
        self.bytes.len()
            + size_of_val(&*self.lens)
            + size_of_val(&*self.hashes)
            + size_of_val(&*self.commands)
    }

    /// How many bytes its requests take as RESP arrays.
    pub fn encoded_bytes(&self) -> usize {
        let counts = self.commands.iter().map(|&(_, count)| count as usize);
        encoded_len(counts, self.lens.iter().map(|&len| len as usize))
    }

    pub fn flags(&self) -> Set<Flag> {
        self.flags
    }

    pub(super) fn queue(&mut self, request: Request, flags: Set<Flag>) {
        for arg in request.args {
            self.bytes.extend_from_slice(arg);
            self.lens.push(arg.len() as u32);
        }
        self.hashes.extend_from_slice(request.hashes);
        self.hashes.resize(self.lens.len(), Cell::new(KeyHash::UNKNOWN));
        self.commands.push((request.command, request.args.len() as u32));
        self.flags = self.flags.joined_with(flags);
    }

    pub fn for_each(&self, mut run: impl FnMut(Request)) {
        let mut bytes = self.bytes.as_slice();
        let all_args: Vec<&[u8]> =
            self.lens.iter().map(|&len| bytes.split_off(..len as usize).unwrap_or_default()).collect();
        let mut start = 0;
        for &(command, count) in &self.commands {
            let range = start..start + count as usize;
            start = range.end;
            run(Request { args: &all_args[range.clone()], command, hashes: &self.hashes[range], large: &[] });
        }
    }
}
